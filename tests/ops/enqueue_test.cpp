// A job that is only enqueued, on the simulated device. Python's tests capture such jobs on a GPU.
#include "ops/enqueue.hpp"

#include "stream/resident.hpp"
#include "stream/simulated_device.hpp"
#include "stream/thrown.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

constexpr Index rows = 150;
constexpr Index length = 90;

double entry(Index i, Index l) { return static_cast<double>((i * 7 + l * l + i * l) % 5) - 2; }

class OnDevice final : public Sink {
 public:
  explicit OnDevice(const View& view) : plain_(memory_sink(view)), info_(plain_->info()) {
    info_.gpu = 0;
  }

  [[nodiscard]] const SinkInfo& info() const override { return info_; }
  void check_distinct_from(const Source& /*input*/) const override {}
  [[nodiscard]] std::unique_ptr<Writer> begin(Index m, Index n, Type type) const override {
    return plain_->begin(m, n, type);
  }

 private:
  SinkPtr plain_;
  SinkInfo info_;
};

class EnqueueTest : public testing::Test {
 protected:
  EnqueueTest() {
    std::vector<double> values(rows * length);
    for (Index at = 0; at < rows * length; ++at) values[at] = entry(at / length, at % length);
    job_.a = std::make_shared<Resident>(device_, Type::f32, rows, length, values);
    job_.b = transposed_source(job_.a);
    job_.gram = job_.enqueued = true;
  }

  Outcome run(std::size_t limit) {
    return enqueue_job(job_, OnDevice(c_.view), device_, {.workspace_limit = limit});
  }

  template <class Term>
  void expect_sums_of(const Term& term) const {
    for (Index at = 0; at < rows * rows; ++at) {
      double sum = 0;
      for (Index l = 0; l < length; ++l) sum += term(entry(at / rows, l), entry(at % rows, l));
      ASSERT_EQ(static_cast<const float*>(c_.view.data)[at], sum) << at;
    }
  }

  SimulatedDevice device_;
  Resident c_{device_, Type::f32, rows, rows, std::vector<double>(rows* rows, NAN)};
  Job job_;
};

// The simulated device takes only the executor's own products, but its memory is the CPU's.
TEST_F(EnqueueTest, ASmallGramMatrixTakesNoPlan) {
  EXPECT_EQ(enqueue_job(job_, OnDevice(c_.view), *open_cpu(), {.workspace_limit = 0}).blocks, 1);
  expect_sums_of(std::multiplies());
}

TEST_F(EnqueueTest, LessWorkspaceMeansMoreBlocks) {
  job_.metric = Metric::sqeuclidean;
  const Outcome outcome = run(200'000);
  expect_sums_of([](double x, double y) { return (x - y) * (x - y); });
  EXPECT_GT(outcome.blocks, 1);
  EXPECT_LE(outcome.gpu_bytes_peak, 200'000);
  EXPECT_EQ(run(SIZE_MAX).blocks, 1);
  EXPECT_TRUE(throws(MATMILL_BUDGET_TOO_SMALL, "can have only 100", [&] { run(100); }));
}

}  // namespace
}  // namespace mm::test
