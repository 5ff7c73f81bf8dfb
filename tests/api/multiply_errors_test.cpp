// What multiply refuses, how it picks a device, and what becomes of a callback's exception.
#include <array>
#include <numeric>

#include "stream/scratch.hpp"
#include "stream/thrown.hpp"

namespace matmill {
namespace {

using mm::test::throws;

class MultiplyCalls : public testing::Test {
 protected:
  MultiplyCalls() { std::iota(data_.begin(), data_.end(), 0.0F); }

  testing::AssertionResult refuses(Status status, std::string_view text,
                                   const MultiplyOptions& options) {
    auto result =
        throws(status, text, [&] { multiply(a_, b_, create(scratch_ / "c.npy"), options); });
    EXPECT_TRUE(scratch_.empty());
    return result;
  }

  mm::test::ScratchDirectory scratch_;
  Source a_ = random(4, 5, 1);
  Source b_ = random(5, 6, 2);
  std::array<float, 64> data_{};
  View whole_ = row_major(data_.data(), 8, 8);
};

TEST_F(MultiplyCalls, BadOptionsAreNamedAndLeaveNoFile) {
  constexpr Status invalid = Status::invalid_argument;
  EXPECT_TRUE(refuses(invalid, "beta is 2, but there is no matrix", {.beta = 2}));
  EXPECT_TRUE(refuses(invalid, "the addend is 4 x 5, but A * B is 4 x 6", {.add = a_}));
  EXPECT_TRUE(refuses(invalid, "alpha is 1+2i", {.alpha = std::complex(1.0, 2.0)}));
  EXPECT_TRUE(refuses(invalid, "tf32", {.type = Type::f64, .precision = Precision::tf32}));
  EXPECT_TRUE(refuses(Status::unsupported, "c64", {.out_type = Type::c64}));
  for (const char* device : {"abc", "", "-1", "0,x", "99999999999"}) {
    EXPECT_TRUE(refuses(invalid, '"' + std::string(device) + '"', {.device = device}));
  }
  EXPECT_TRUE(refuses(Status::no_device, "", {.device = "999"}));
  EXPECT_TRUE(
      refuses(Status::budget_too_small, "host memory budget is 10 bytes", {.host_memory = 10}));
}

TEST_F(MultiplyCalls, OnlyAJobThatNeedsNoHostIsEnqueued) {
  EXPECT_TRUE(refuses(Status::invalid_argument, "not in a GPU's memory", {.stream = Stream{}}));
  EXPECT_TRUE(
      refuses(Status::unsupported, "verify has to wait", {.verify = true, .stream = Stream{}}));
}

TEST_F(MultiplyCalls, BadShapesAreNamedAndLeaveNoFile) {
  b_ = a_;
  EXPECT_TRUE(refuses(Status::invalid_argument, "A is 4 x 5 and B is 4 x 5", {}));
  a_ = random(std::int64_t{1} << 40, 1, 1);
  b_ = a_.transposed();
  EXPECT_TRUE(refuses(Status::invalid_argument, "1099511627776 x 1099511627776", {}));
  EXPECT_TRUE(
      throws(Status::invalid_argument, "batch of 2", [&] { return Source(whole_.batched(2, 0)); }));
}

TEST_F(MultiplyCalls, AnOutputOfTheWrongShapeOrOverAnInputIsLeftAlone) {
  const auto before = data_;
  const View corner = whole_.block(0, 0, 4, 4);
  const View shifted = whole_.block(3, 3, 4, 4);
  const Source other = random(4, 4, 1);
  constexpr Status invalid = Status::invalid_argument;
  EXPECT_TRUE(throws(invalid, "8 x 8", [&] { multiply(a_, b_, whole_, {.beta = 1}); }));
  EXPECT_TRUE(throws(invalid, "shares elements", [&] { multiply(corner, other, shifted); }));
  EXPECT_TRUE(throws(invalid, "shares elements", [&] { multiply(other, corner, shifted); }));
  EXPECT_TRUE(throws(invalid, "shares elements",
                     [&] { multiply(other, other, corner, {.add = corner.transposed()}); }));
  EXPECT_TRUE(throws(invalid, "shares elements", [&] { convert(corner, shifted); }));
  EXPECT_TRUE(throws(Status::unsupported, "overwrites",
                     [&] { multiply(other, other, corner, {.beta = 1, .verify = true}); }));
  EXPECT_EQ(data_, before);
}

TEST_F(MultiplyCalls, DisjointBlocksOfOneArrayAreFineAndTheAddendMayBeTheOutput) {
  const View c = whole_.block(0, 4, 1, 1);
  multiply(whole_.block(0, 1, 1, 2), whole_.block(0, 3, 2, 1), c, {.add = c});
  EXPECT_EQ(data_[4], 1 * 3 + 2 * 11 + 4);
}

TEST_F(MultiplyCalls, AnOutputFileThatIsAnInputIsRefusedThroughALink) {
  convert(random(3, 3, 1), create(scratch_ / "a.npy"));
  std::filesystem::create_symlink(scratch_ / "a.npy", scratch_ / "link.npy");
  const Source a = open(scratch_ / "a.npy");
  EXPECT_TRUE(throws(Status::invalid_argument, "link.npy",
                     [&] { multiply(a, a, create(scratch_ / "link.npy")); }));
}

TEST_F(MultiplyCalls, ADryRunChecksMemoryAndLeavesItAlone) {
  const auto before = data_;
  const Forecast forecast = dry_run(a_, b_, whole_.block(0, 0, 4, 6));
  EXPECT_EQ(forecast.blocks, 1);
  EXPECT_EQ(forecast.panel_depth, 5);
  EXPECT_EQ(forecast.downloaded_bytes, 0);  // The CPU forms it in place.
  EXPECT_EQ(dry_run(a_, b_, whole_.block(0, 0, 4, 6), {.verify = true}).downloaded_bytes,
            4 * 6 * 4);
  EXPECT_EQ(forecast.disk_bytes, 0);
  EXPECT_TRUE(throws(Status::invalid_argument, "8 x 8", [&] { dry_run(a_, b_, whole_); }));
  EXPECT_EQ(data_, before);
}

TEST_F(MultiplyCalls, AutoGivesItsReason) {
  const Report tiny = multiply(a_, b_, checksum(nullptr));
  EXPECT_EQ(tiny.device, "cpu");
  EXPECT_EQ(tiny.kernel, "openblas");
  EXPECT_EQ(tiny.device_reason, "the job takes less time than starting a GPU");

  const bool none = gpu_count() == 0;
  const std::string cause(last_error());
  const Report budgeted = multiply(a_, b_, checksum(nullptr), {.gpu_memory = 1'000'000});
  if (none) {
    EXPECT_EQ(budgeted.device, "cpu");
    EXPECT_EQ(budgeted.device_reason, cause);
    EXPECT_EQ(budgeted.gpu_bytes_peak, 0);
  } else {
    EXPECT_NE(budgeted.device_reason, tiny.device_reason);
  }
}

TEST_F(MultiplyCalls, ACallbacksExceptionComesOutOfTheCall) {
  const ProgressCallback broken = [](const Progress&) -> bool { throw std::range_error("mine"); };
  EXPECT_THROW(multiply(a_, b_, create(scratch_ / "c.npy"), {.progress = broken}),
               std::range_error);
  EXPECT_THROW(convert(a_, create(scratch_ / "c.npy"), {.progress = broken}), std::range_error);
  EXPECT_TRUE(scratch_.empty());

  int calls = 0;
  const Sink sink = checksum([&](const BlockSum&) {
    if (++calls == 1) throw std::range_error("mine");
  });
  const Source big = random(300, 300, 1);
  const MultiplyOptions tight{.device = "cpu", .host_memory = 200'000};
  EXPECT_THROW(multiply(big, big, sink, tight), std::range_error);
  EXPECT_EQ(calls, 1);
  const Report report = multiply(big, big, sink, tight);
  EXPECT_EQ(calls, 1 + report.blocks);
}

TEST_F(MultiplyCalls, TheCInterfaceTakesNullsWhereItSaysSo) {
  const Sink c = whole_.block(0, 0, 4, 6);
  matmill_report unsized{};
  EXPECT_EQ(matmill_multiply(a_.handle(), b_.handle(), c.handle(), nullptr, &unsized),
            MATMILL_INVALID_ARGUMENT);
  EXPECT_EQ(matmill_multiply(nullptr, b_.handle(), c.handle(), nullptr, nullptr),
            MATMILL_INVALID_ARGUMENT);
  EXPECT_EQ(data_[0], 0);
  EXPECT_EQ(matmill_multiply(a_.handle(), b_.handle(), c.handle(), nullptr, nullptr), MATMILL_OK);
  EXPECT_GT(data_[0], 0);

  matmill_source* source = a_.handle();
  EXPECT_EQ(matmill_source_generate(7, 1, 1, 1, &source), MATMILL_INVALID_ARGUMENT);
  EXPECT_EQ(source, nullptr);
  matmill_sink* sink = nullptr;
  EXPECT_EQ(matmill_sink_checksum(nullptr, nullptr, &sink), MATMILL_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace matmill
