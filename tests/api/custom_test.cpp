// Sources and sinks made of callbacks, through the public interfaces.
#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "stream/scratch.hpp"
#include "stream/thrown.hpp"

namespace matmill {
namespace {

using Index = std::int64_t;
using mm::test::throws;

const MultiplyOptions tight{.device = "cpu", .host_memory = 200'000};

double entry(Index row, Index col) { return static_cast<double>((row * 7 + col * 3) % 11 - 5); }

// Calls visit(entry, row, col) for an f64 block, whose lines must be as promised.
template <class Visit>
auto each_entry(bool column_major, Visit visit) {
  return [=](const ConstView& block, Index row, Index col) {
    ASSERT_EQ(block.type, Type::f64);
    ASSERT_EQ(column_major ? block.row_stride : block.col_stride, 1);
    ASSERT_GT(block.rows * block.cols, 0);
    auto* data = static_cast<double*>(const_cast<void*>(block.data));
    for (Index i = 0; i < block.rows; ++i) {
      for (Index j = 0; j < block.cols; ++j) {
        visit(data[i * block.row_stride + j * block.col_stride], row + i, col + j);
      }
    }
  };
}

CustomSource pattern(Index rows, Index cols, bool column_major = false) {
  const auto fill = [](double& value, Index row, Index col) { value = entry(row, col); };
  return {rows, cols, each_entry(column_major, fill), Type::f64, column_major};
}

TEST(Custom, LabelsThatAreGivenMustAgree) {
  const Source a = custom_source(pattern(1, 2)).with_labels(1, {"x", "y"});
  const Source b = custom_source(pattern(2, 1));
  double c = 0;
  const auto times = [&](const std::vector<std::string>& labels) {
    multiply(a, b.with_labels(0, labels), row_major(&c, 1, 1), tight);
  };
  times({"x", "y"});
  EXPECT_EQ(c, entry(0, 0) * entry(0, 0) + entry(0, 1) * entry(1, 0));
  EXPECT_NO_THROW(times({}));
  EXPECT_THROW(times({"y", "x"}), Error);
  EXPECT_THROW(times({"x"}), Error);
}

TEST(Custom, EveryOrderAndShapeGivesEachEntryOnce) {
  constexpr Index k = 70;
  for (const auto& [m, n] : {std::pair<Index, Index>{150, 90}, {1, 90}, {150, 1}, {0, 5}}) {
    for (unsigned choice = 0; choice < 8; ++choice) {
      const bool sink_columns = (choice & 1U) != 0;
      const bool source_columns = (choice & 2U) != 0;
      std::vector<int> seen(m * n);
      std::string calls;
      const auto check = [&, cols = n](double value, Index row, Index col) {
        double exact = 0;
        for (Index p = 0; p < k; ++p) exact += entry(row, p) * entry(col, p);
        seen.at(row * cols + col) += value == exact && calls == "begin" ? 1 : 2;
      };
      const auto begin = [&, shape = std::pair(m, n)](Index rows, Index cols, Type type) {
        if (std::pair(rows, cols) == shape && type == Type::f64) calls += "begin";
      };
      MultiplyOptions options = tight;
      options.type = (choice & 4U) != 0 ? Type::f32 : Type::f64;
      options.out_type = Type::f64;
      multiply(custom_source(pattern(m, k, source_columns)),
               custom_source(pattern(n, k, source_columns)).transposed(),
               custom_sink({each_entry(sink_columns, check), begin, [&] { calls += " finish"; },
                            sink_columns}),
               options);
      ASSERT_EQ(std::ranges::count(seen, 1), m * n) << m << " x " << n << ", choice " << choice;
      ASSERT_EQ(calls, "begin finish");
    }
  }
}

TEST(Custom, CallsComeOneAtATimeUnlessAllowed) {
  std::atomic<int> inside = 0;
  const auto alone = [&](const ConstView&, Index, Index) {
    EXPECT_EQ(++inside, 1);
    std::this_thread::yield();
    --inside;
  };
  convert(random(2000, 2000, 1), custom_sink({.write = alone}), {.host_memory = 2'000'000});
  const auto zeros = [&](const View& block, Index row, Index col) {
    alone(block, row, col);
    std::fill_n(static_cast<float*>(block.data), block.rows * block.cols, 0.0F);
  };
  convert(custom_source({2000, 2000, zeros}), checksum(nullptr), {.host_memory = 2'000'000});
}

TEST(Custom, AnExceptionComesOutOfTheCallOnce) {
  bool broken = true;
  const auto fragile = [&](auto&&...) {
    if (broken) throw std::range_error("mine");
  };
  CustomSource custom = pattern(9, 9);
  const Source sound = custom_source(custom);
  custom.read = [&, read = custom.read](const View& block, Index row, Index col) {
    fragile();
    read(block, row, col);
  };
  const Source source = custom_source(custom).transposed();
  const auto ignore = [](auto&&...) {};
  const Sink sink = custom_sink({.write = ignore, .finish = [&] { EXPECT_FALSE(broken); }});
  EXPECT_THROW(multiply(source, sound, sink), std::range_error);
  EXPECT_THROW(multiply(sound, source, sink), std::range_error);
  EXPECT_THROW(multiply(sound, sound, sink, {.add = source}), std::range_error);
  EXPECT_THROW(verify(sound, sound, source), std::range_error);
  EXPECT_THROW(convert(source, sink), std::range_error);
  for (const CustomSink& failing :
       {CustomSink{fragile}, CustomSink{ignore, fragile}, CustomSink{ignore, ignore, fragile}}) {
    EXPECT_THROW(multiply(sound, sound, custom_sink(failing)), std::range_error);
  }
  broken = false;
  EXPECT_TRUE(multiply(source, source, sink, {.verify = true}).verified);
}

TEST(Custom, AnIdentityLetsAJobResume) {
  const mm::test::ScratchDirectory scratch;
  const Source b = random(70, 90, 1);
  bool broken = true;
  CustomSource custom = pattern(400, 70);
  custom.read = [&, read = custom.read](const View& block, Index row, Index col) {
    if (broken && row >= 300) throw std::range_error("mine");
    read(block, row, col);
  };
  const auto run = [&](const std::string& identity) {
    custom.identity = identity;
    return multiply(custom_source(custom), b, create(scratch / "c.npy"), tight);
  };
  EXPECT_THROW(run(""), std::range_error);
  EXPECT_TRUE(scratch.empty());
  EXPECT_THROW(run("first\nedition"), std::range_error);
  broken = false;
  EXPECT_TRUE(throws(Status::invalid_argument, "from \"second\"", [&] { run("second"); }));
  EXPECT_GT(run("first\nedition").blocks_resumed, 0);
  EXPECT_TRUE(verify(custom_source(custom), b, open(scratch / "c.npy")).verified);
}

TEST(Custom, BadDescriptionsAndErrorCodesAreNamed) {
  constexpr Status invalid = Status::invalid_argument;
  EXPECT_TRUE(throws(invalid, "-1 x 2", [] { custom_source(pattern(-1, 2)); }));
  EXPECT_TRUE(throws(invalid, "too large", [] { custom_source(pattern(INT64_MAX, 2)); }));
  EXPECT_TRUE(throws(invalid, "read callback is a null", [] { custom_source({1, 1}); }));
  EXPECT_TRUE(throws(invalid, "write callback is a null", [] { custom_sink({}); }));

  auto custom = detail::sized<matmill_custom_source>();
  custom.rows = custom.cols = 2;
  custom.read = [](const matmill_view*, Index, Index, void*) { return 42; };
  matmill_source* handle = nullptr;
  ASSERT_EQ(matmill_source_custom(&custom, &handle), MATMILL_OK);
  EXPECT_TRUE(throws(Status::io_error, "returned 42 for the 2 x 2 block at (0, 0)",
                     [&] { convert(Source(handle), checksum(nullptr)); }));
}

TEST(Custom, SelectedEntriesReachMemoryOrACallback) {
  const std::vector<float> a{1, -1};
  const std::vector<float> b{3, -5, 3};
  const Source left = row_major(a.data(), 2, 1);
  const Source right = row_major(b.data(), 1, 3);
  std::vector<double> values(4);
  std::vector<Index> indices(4);
  const Sink best = top_k_sink(row_major(values.data(), 2, 2), col_major(indices.data(), 2, 2));
  EXPECT_EQ(multiply(left, right, best, {.top_k = 2}).out_type, Type::f64);
  EXPECT_EQ(values, (std::vector<double>{3, 3, 5, -3}));
  EXPECT_EQ(indices, (std::vector<Index>{0, 1, 2, 0}));

  std::vector<float> seen;
  const Sink matches = entry_sink([&, caller = std::this_thread::get_id()](const Entries& some) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    for (std::size_t i = 0; i < some.rows.size(); ++i) {
      seen.insert(seen.end(), {static_cast<float>(some.rows[i]), static_cast<float>(some.cols[i]),
                               static_cast<const float*>(some.values.data)[i]});
    }
  });
  EXPECT_EQ(multiply(left, right, matches, {.threshold = 4, .absolute = true}).selected, 2);
  EXPECT_EQ(seen, (std::vector<float>{0, 1, -5, 1, 1, 5}));
  EXPECT_THROW(multiply(left, right, entry_sink([](const Entries&) { throw std::range_error(""); }),
                        {.top_k = 1}),
               std::range_error);

  const auto refused = [&](std::string_view text, const Sink& sink,
                           const MultiplyOptions& options) {
    return throws(Status::invalid_argument, text, [&] { dry_run(left, right, sink, options); });
  };
  EXPECT_TRUE(refused("cannot hold a matrix", matches, {}));
  EXPECT_TRUE(refused("use a sink for entries", best, {.threshold = 0}));
  EXPECT_TRUE(refused("the result is 2 x 3", best, {.top_k = 3}));
  EXPECT_TRUE(refused("top_k is -1", best, {.top_k = -1}));
  EXPECT_TRUE(refused("is for a whole matrix", row_major(values.data(), 2, 2), {.top_k = 2}));
  EXPECT_TRUE(refused(
      "shares elements with an input",
      top_k_sink(row_major(const_cast<float*>(a.data()), 2, 1), row_major(indices.data(), 2, 1)),
      {.top_k = 1}));
  EXPECT_TRUE(throws(Status::invalid_argument, "must be 2 x 1 i64", [&] {
    top_k_sink(row_major(values.data(), 2, 1), row_major(&values[2], 2, 1));
  }));
}

}  // namespace
}  // namespace matmill
