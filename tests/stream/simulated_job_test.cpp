// Whole jobs on the simulated device, which counts allocations and can be made to fail.
#include <utility>

#include "core/nonfinite.hpp"
#include "stream/executor_test.hpp"
#include "stream/thrown.hpp"

namespace mm::test {
namespace {

class SimulatedJob : public testing::Test {
 protected:
  Outcome run(const Settings& settings) {
    return multiply(job_of(trial_), *memory_sink(internal(trial_.c.view())), device_, settings,
                    Progress());
  }

  SimulatedDevice device_;
  Trial trial_{Where::cpu, {.types = support::f16, .shape = {300, 270, 900}}};
};

TEST_F(SimulatedJob, MeasuredAllocationsAreThoseReportedAndWithinBudget) {
  for (const std::uint64_t budget : {60'000, 300'000, 1'000'000, 5'000'000}) {
    trial_.c.restore();
    const Outcome outcome = run({.gpu_memory = budget, .host_memory = budget / 4});
    EXPECT_TRUE(trial_.check());
    EXPECT_EQ(std::exchange(device_.memory.peak, 0), outcome.gpu_bytes_peak + sizeof(NonFinite));
    EXPECT_EQ(std::exchange(device_.staging.peak, 0), outcome.host_bytes_peak);
    EXPECT_LE(outcome.gpu_bytes_peak, budget);
    EXPECT_LE(outcome.host_bytes_peak, budget / 4);
    EXPECT_EQ(device_.memory.bytes + device_.staging.bytes, 0);
  }
}

TEST_F(SimulatedJob, OnlyPartialSumsAreMarkedAsRoundedLater) {
  run({.gpu_memory = 100'000});
  const auto partial = std::ranges::count(device_.products, true, &Problem::rounded_later);
  EXPECT_GT(partial, 0);
  for (const Problem& problem : device_.products) {
    EXPECT_EQ(problem.dst.type, problem.rounded_later ? Type::f32 : Type::f16);
  }
}

TEST_F(SimulatedJob, ACrowdedGpuGetsASmallerPlanOrAnError) {
  device_.free = 200'000;
  EXPECT_LT(run({.gpu_memory = 1'000'000'000}).gpu_bytes_peak, device_.free);
  EXPECT_TRUE(trial_.check());
  device_.free = 1000;
  EXPECT_TRUE(throws(MATMILL_OUT_OF_MEMORY, "needs at least 57344 bytes", [&] { run({}); }));
}

TEST_F(SimulatedJob, ADeviceFailureIsReportedAndFreesEverything) {
  for (const std::size_t survivors : {0, 5, 40}) {
    device_.products.clear();
    device_.products_before_failure = survivors;
    EXPECT_TRUE(
        throws(MATMILL_DEVICE_ERROR, "the device failed", [&] { run({.gpu_memory = 60'000}); }));
    EXPECT_EQ(device_.memory.bytes + device_.staging.bytes, 0);
  }
}

}  // namespace
}  // namespace mm::test
