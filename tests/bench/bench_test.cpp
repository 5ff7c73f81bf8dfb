#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <complex>
#include <cstdio>
#include <fstream>
#include <map>

#include "bench/data/families.hpp"
#include "bench/gemm/measure.hpp"
#include "bench/gemm/random_shapes.hpp"
#include "bench/gemm/suite.hpp"
#include "bench/gemm/summary.hpp"
#include "bench/rigs/sample.hpp"
#include "core/error.hpp"

namespace mm::bench {
namespace {

// The cases as text, or the error.
std::string parse(const std::string& text) {
  const std::string path = fmt::format("{}suite-{}.csv", testing::TempDir(), getpid());
  std::ofstream(path, std::ios::binary) << text;
  std::string result;
  try {
    for (const Case& c : read_suite(path)) {
      result += fmt::format("{} {} {} {} {} {} {};", c.group, c.type, c.op, c.m, c.n, c.k, c.batch);
    }
  } catch (const Error& error) {
    result = std::string(error.what()).substr(path.size());
  }
  std::remove(path.c_str());
  return result;
}

TEST(Suite, TheShippedOneIsRead) {
  const std::vector<Case> cases = read_suite(SUITE);
  ASSERT_GT(cases.size(), 80U);
  EXPECT_EQ(cases.front().group, "square");
  EXPECT_EQ(cases.back().batch, 2048);
}

TEST(Suite, IsReadAsSpreadsheetsSaveIt) {
  for (const char* text : {
           "group,type,op,m,n,k,batch\ng,f16,NT,1,2,3,4",
           "\xEF\xBB\xBFgroup,type,op,m,n,k,batch\r\n\r\ng,f16,NT,1,2,3,4\r\n,,,,,,\r\n",
           "group,type,op,m,n,k,batch\rg,f16,NT,1,2,3,4\r",
           "My shapes\nBatch;K;N;M;Op;Type;Group;rate\n4;3;2;1;NT;F16;g;1,5\n",
           "note,group,type,op,m,n,k,batch\n\"a,\nb\", \"g\",f16,nt,\"1\", 2,3 ,4\n",
       }) {
    EXPECT_EQ(parse(text), "g f16 nt 1 2 3 4;") << text;
  }
}

TEST(Suite, MistakesAreNamedWithTheirLine) {
  const std::string header = "group,type,op,m,n,k,batch\n";
  EXPECT_TRUE(parse(header + "g,f16,NT,abc,2,3,4").starts_with(", line 2: m is \"abc\""));
  EXPECT_TRUE(parse(header + "\ng,f16,NT,1,2").starts_with(", line 3: it has 5 cells"));
  EXPECT_TRUE(parse(header + "g,f17,NT,1,2,3,4").ends_with("no type \"f17\""));
  EXPECT_TRUE(parse(header + "g,f16,NX,1,2,3,4").starts_with(", line 2: op is"));
  EXPECT_TRUE(parse("m,n,k\n1,2,3").starts_with(" has no header"));
  EXPECT_TRUE(parse(std::string(2'000'000, 'x')).starts_with(" is longer than"));
}

// Contenders that take no time, but count what they were asked for.
class Measure : public testing::Test {
 protected:
  // Its blocks take these times in turn, and then the last one for good.
  Contender fake(const std::string& name, double alone, std::vector<double> blocks) {
    return {name,
            [this, name, blocks, next = std::size_t{0}](double seconds) mutable {
              spent[name] += seconds;
              return blocks[std::min(next++, blocks.size() - 1)];
            },
            [this, name, alone] {
              checked += name;
              return Errors{alone};
            },
            [=] { return alone; }};
  }

  std::map<std::string, double> spent;
  std::string checked;
};

TEST_F(Measure, TakesMediansAndSpendsLittleOnSlowOpponents) {
  const Results results =
      measure({fake("m", 0, {5, 0.1, 6})},
              {fake("a", 3e-3, {4}), fake("b", 9e-3, {9}), fake("c", 4e-3, {3})}, 3);
  ASSERT_EQ(results.ours.size(), 1U);
  EXPECT_EQ(results.ours[0].seconds, 5);
  ASSERT_TRUE(results.opponent);
  EXPECT_EQ(results.opponent->seconds, 3);
  EXPECT_EQ(results.opponent->error.frobenius, 4e-3);
  EXPECT_EQ(checked, "mc");
  EXPECT_DOUBLE_EQ(spent["m"], 0.6);
  EXPECT_DOUBLE_EQ(spent["a"], 0.22);  // The warm-up and the screening.
  EXPECT_EQ(spent["b"], 0);
  EXPECT_DOUBLE_EQ(spent["c"], 0.62);
}

TEST_F(Measure, ACloseRunnerUpStaysWhileItLeads) {
  const Contender first = fake("a", 1e-3, {100});
  EXPECT_EQ(measure({}, {first, fake("b", 1.1e-3, {102, 99})}).opponent->seconds, 99);
  EXPECT_DOUBLE_EQ(spent["b"], 1.02);
  EXPECT_EQ(measure({}, {first, fake("c", 1.1e-3, {102})}).opponent->seconds, 100);
  EXPECT_DOUBLE_EQ(spent["c"], 0.22);
}

TEST_F(Measure, OneProductRulesOutNoTinyOneAndScreensLongOnes) {
  EXPECT_EQ(measure({}, {fake("a", 5e-6, {3}), fake("b", 15e-6, {2})}).opponent->kernel, "b");
  EXPECT_EQ(measure({}, {fake("c", 0.22, {3}), fake("d", 0.2, {2})}).opponent->kernel, "d");
  EXPECT_EQ(spent["c"], 0);
}

TEST_F(Measure, NeedsNoOpponent) {
  const Results results = measure({fake("m", 0, {9, 1, 2})}, {}, 2);
  EXPECT_EQ(results.ours.at(0).seconds, 1.5);
  EXPECT_FALSE(results.opponent);
}

TEST_F(Measure, HostTimeIsTheMedianOfBurstsThatShortenForLongProducts) {
  std::map<std::string, std::vector<int>> bursts;
  const auto calling = [&](const std::string& name, double alone) {
    Contender contender = fake(name, alone, {1});
    contender.enqueue = [&bursts, name](int calls) {
      bursts[name].push_back(calls);
      return bursts[name].size() == 1 ? 1 : 3e-6;  // The first is cold.
    };
    return contender;
  };
  const Results results =
      measure_host_time({calling("m", 1e-5)}, {calling("a", 1), calling("b", 1)}, 3);
  EXPECT_EQ(results.ours.at(0).seconds, 3e-6);
  EXPECT_EQ(results.opponent->kernel, "a");
  EXPECT_EQ(bursts["m"], std::vector(60, 32));
  EXPECT_EQ(bursts["a"], std::vector(3, 2));
  EXPECT_TRUE(spent.empty());
}

std::string drawn(std::int64_t count, std::uint64_t seed, const std::string& type) {
  std::string text;
  for (const Case& shape : random_shapes(count, seed, type)) {
    text += fmt::format("{} {};", shape.op, sizes_of(shape));
  }
  return text;
}

TEST(RandomShapes, ASeedsShapesNeverChange) {
  EXPECT_EQ(drawn(4, 1, "f16"),
            "NT 8 x 88 x 8;NT 3775 x 309 x 7;NT 38488 x 24 x 328;NN 34 x 45549 x 208;");
  EXPECT_EQ(drawn(2, ~std::uint64_t{0}, "f64"), "TT 26 x 4 x 2;TT 3 x 1673 x 61;");
  EXPECT_TRUE(drawn(9, 1, "f16").starts_with(drawn(4, 1, "f16")));
}

TEST(RandomShapes, AreLogUniformAndHalfAlignedWithinTheCap) {
  constexpr int count = 20'000;
  std::map<std::string, int> ops;
  std::vector<std::int64_t> sizes;
  for (const Case& shape : random_shapes(count, 7, "f16")) {
    ++ops[shape.op];
    ASSERT_LE(2 * (shape.m * shape.k + shape.k * shape.n + shape.m * shape.n), most_random_bytes);
    ASSERT_LE(std::max({shape.m, shape.n, shape.k}), 50'000);
    if (shape.group == "drawn") {
      sizes.insert(sizes.end(), {shape.m, shape.n, shape.k});
    } else {
      ASSERT_EQ((shape.m | shape.n | shape.k) % 8, 0);
    }
  }
  ASSERT_EQ(std::ssize(sizes), 3 * count / 2);
  for (const std::int64_t limit : {1, 2, 3, 5, 23, 100, 1500, 12'000, 40'000}) {
    const auto below = std::ranges::count_if(sizes, [&](auto size) { return size <= limit; });
    EXPECT_NEAR(1.0 * below / std::ssize(sizes), std::log(limit + 1) / std::log(50'001), 0.01);
  }
  for (const char* op : {"NN", "NT", "TN", "TT"}) EXPECT_NEAR(ops[op], count / 4.0, 250) << op;
}

TEST(Summary, GivesMeansForEachGroupTheShareAndTheWorst) {
  std::vector<Ratio> ratios;
  for (const double value : {4.0, 1.0, 0.9, 0.5, 2.0, 8.0}) {
    const std::int64_t row = std::ssize(ratios) + 1;
    ratios.push_back({{row <= 2 ? "wave" : "odd", "f16", "nt", row, 2, 3}, value});
  }
  EXPECT_EQ(summary(ratios),
            "odd     f16  ratio over 4 rows: geometric mean 1.638, worst 0.500\n"
            "wave    f16  ratio over 2 rows: geometric mean 2.000, worst 1.000\n"
            "ratio over 6 rows: geometric mean 1.751, worst 0.500\n"
            "5 of them (83.3%) are at 0.90 or more; the worst are:\n"
            "  0.500  f16 NT 4 x 2 x 3\n"
            "  0.900  f16 NT 3 x 2 x 3\n"
            "  1.000  f16 NT 2 x 2 x 3\n"
            "  2.000  f16 NT 5 x 2 x 3\n"
            "  4.000  f16 NT 1 x 2 x 3\n");
  EXPECT_EQ(summary(std::span(ratios).first(1)), "");
}

TEST(Sample, SeesAWrongOrNanLastEntryAndErrorsBelowF64) {
  std::vector<double> a(200, 1);
  std::vector<double> b{1, 0x1p-60};
  std::vector<double> c(100, 1);
  const View dst = View::row_major(c.data(), Type::f64, 100, 1, 1);
  const Problem problem{View::row_major(a.data(), Type::f64, 100, 2, 2),
                        View::row_major(b.data(), Type::f64, 2, 1, 1), dst, dst};
  const auto error = [&] {
    const SampleGrid grid(problem);
    std::vector<Sample> samples(static_cast<std::size_t>(grid.size()));
    for (std::size_t i = 0; i < samples.size(); ++i) {
      samples[i] = grid.take(problem, static_cast<std::int64_t>(i), [](const View& view, auto at) {
        return static_cast<const double*>(view.data)[at];
      });
    }
    return errors_of(samples).frobenius;
  };
  EXPECT_DOUBLE_EQ(error(), 0x1p-60);
  c.back() = 2;
  EXPECT_GT(error(), 0.1);
  c.back() = NAN;
  EXPECT_TRUE(std::isnan(error()));
}

TEST(Sample, ConjugatesAndSeesAWrongImaginaryPart) {
  using Number = std::complex<double>;
  Number a{1, 2};
  Number b{3, 4};
  Number c = std::conj(a) * b;
  Problem problem = describe({"", "c128", "CT", 1, 1, 1});
  problem.a.data = &a;
  problem.b.data = &b;
  problem.dst.data = &c;
  const auto error = [&] {
    return SampleGrid(problem)
        .take(problem, 0,
              [](const View& view, auto) {
                const Number value = *static_cast<const Number*>(view.data);
                return Scalar{value.real(), value.imag()};
              })
        .error;
  };
  EXPECT_EQ(error(), 0);
  c = std::conj(c);
  EXPECT_EQ(error(), 4);
}

TEST(Case, HasItsOutputTypeAndCountsRealOperations) {
  EXPECT_EQ(describe({"", "e5m2", "TN", 2, 3, 4}).dst.type, Type::bf16);
  EXPECT_EQ(describe({"", "i8", "TN", 2, 3, 200'000}).dst.type, Type::i32);
  EXPECT_THROW(describe({"", "i32", "TN", 2, 3, 4}), Error);
  EXPECT_EQ(operations({"", "f64", "NN", 2, 3, 4, 5}), 240);
  EXPECT_EQ(operations({"", "c64", "NN", 2, 3, 4, 5}), 960);
}

TEST(Sample, TheWorstEntryIsJudgedByItsOwnTerms) {
  const auto worst = [](Sample last) {
    return errors_of(std::array{Sample{1, 8, 16}, last}).worst;
  };
  EXPECT_EQ(worst({0, 0, 0}), 0x1p-4);
  EXPECT_EQ(worst({-0x1p-31, 0, 0x1p-30}), 0.5);
  EXPECT_EQ(worst({0x1p-100, 0, 0}), INFINITY);
  EXPECT_TRUE(std::isnan(worst({NAN, 1, 1})));
  EXPECT_EQ(errors_of(std::array{Sample{0, 0, 0}}).frobenius, 0);
}

TEST(Families, GiveTheSameFiniteEntriesInEveryLayout) {
  constexpr std::int64_t lines = 30;
  constexpr std::int64_t k = 45;
  std::vector<float> values(2 * lines * k);
  const View along{values.data(), Type::f32, lines, k, k, 1, 2, lines * k};
  const View across{values.data(), Type::f32, lines, k, 1, lines, 2, lines * k};
  for (const Family& data : families()) {
    for (const Side side : {Side::a, Side::b}) {
      for (const View& view : {along, across}) {
        std::ranges::fill(values, NAN);
        data.fill(side, side == Side::a ? view : view.transposed(), 7);
        EXPECT_LT(std::ranges::count(values, 0.0F), std::ssize(values)) << data.name;
        for (std::int64_t i = 0; i < lines * k; ++i) {
          const float value = values[view.offset(i / k, i % k, 1)];
          ASSERT_TRUE(std::isfinite(value)) << data.name;
          ASSERT_EQ(value, data.entry({side, i / k, i % k, lines, k, 8})) << data.name;
        }
      }
    }
  }
}

TEST(Families, AreNamedRightlyAndOnlyForF32AndF64) {
  Case shape{.group = "", .type = "tf32", .m = 1, .n = 1, .k = 1, .data = "sparse"};
  EXPECT_EQ(describe(shape).type(), Type::f32);
  shape.type = "f64";
  EXPECT_EQ(describe(shape).type(), Type::f64);
  shape.type = "f16";
  EXPECT_THROW(describe(shape), Error);
  EXPECT_THROW(family("spars"), Error);
}

}  // namespace
}  // namespace mm::bench
