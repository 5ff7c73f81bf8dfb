#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "bench/measure.hpp"
#include "bench/sample.hpp"
#include "bench/suite.hpp"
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

TEST(Measure, TakesMediansAndTheFastestOpponent) {
  const auto steady = [](double seconds) {
    return Contender{"other", seconds, [=](double) { return seconds; }};
  };
  const Contender uneven{"ours", 0,
                         [calls = 0](double) mutable { return ++calls == 2 ? 0.1 : 5.0; }};
  const Results results = measure({uneven}, {steady(4), steady(9), steady(3), steady(7)});
  ASSERT_EQ(results.ours.size(), 1U);
  EXPECT_EQ(results.ours[0].seconds, 5);
  ASSERT_TRUE(results.opponent);
  EXPECT_EQ(results.opponent->seconds, 3);
  EXPECT_EQ(results.opponent->error, 3);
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
    return relative_error(samples);
  };
  EXPECT_DOUBLE_EQ(error(), 0x1p-60);
  c.back() = 2;
  EXPECT_GT(error(), 0.1);
  c.back() = NAN;
  EXPECT_TRUE(std::isnan(error()));
}

}  // namespace
}  // namespace mm::bench
