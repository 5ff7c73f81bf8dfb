// Matrices that the caller has pinned, and those that a job pins for itself.
#include "stream/pinning.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <utility>

#include "stream/executor_test.hpp"

#ifdef MATMILL_HAS_CUDA
#include "support/cuda.hpp"
#endif

namespace mm::test {
namespace {

// A GPU does not count on what it has pinned for a job.
Buffer pin_as_a_caller(Device& device, void* data, std::size_t bytes) {
#ifdef MATMILL_HAS_CUDA
  if (ExecutorTest::GetParam() == "gpu") {
    EXPECT_NE(device.pin(data, bytes), nullptr);
    EXPECT_FALSE(device.is_pinned(data, bytes));
    support::cuda(cudaHostRegister(data, bytes, cudaHostRegisterDefault));
    EXPECT_EQ(device.pin(data, bytes), nullptr);
    return {data, cudaHostUnregister};
  }
#endif
  return device.pin(data, bytes);
}

TEST_P(ExecutorTest, PinnedMatricesNeedNoStaging) {
  if (GetParam() == "cpu") GTEST_SKIP() << "the CPU pins nothing";
  constexpr Index side = 75;
  std::vector<float> memory(3 * side * side);
  const auto matrix = [&](Index i) {
    return View::row_major(memory.data(), Type::f32, 3 * side, side, side)
        .block(i * side, 0, side, side);
  };
  for (Index i = 0; i < 2 * side * side; ++i) memory[i] = static_cast<float>(i % 7);
  const Job job{
      .a = memory_source(matrix(0)), .b = memory_source(matrix(1).transposed()), .addend = nullptr};
  run(job, matrix(2), {32, 40, 16});
  const std::vector<float> expected = memory;
  std::fill(memory.begin() + 2 * side * side, memory.end(), NAN);

  const auto pinned = pin_as_a_caller(*device_, memory.data(), 4 * memory.size());
  const SinkPtr sink = memory_sink(matrix(2));
  const Plan plan{workload_of(job, sink->info(), device_->info()), 32, 40, 16};
  SpyWriter writer;
  writer.entries = side * side;
  writer.pieces_left = 0;
  ASSERT_TRUE(device_->is_pinned(matrix(1).data, 4 * side * side));
  // With slots of no size, staging could move nothing.
  execute(job, plan, {.in = {}, .out = {}, .watched = false}, *device_, sink->info(), writer,
          Progress());
  EXPECT_EQ(memory, expected);
}

TEST_P(ExecutorTest, SlowStagingGivesWayToPinning) {
  if (GetParam() == "cpu") GTEST_SKIP() << "the CPU pins nothing";
  struct Slow final : Source {
    SourcePtr inner;
    mutable std::atomic<Index> entries = 0;
    [[nodiscard]] const SourceInfo& info() const override { return inner->info(); }
    void read(const View& dst, Index row, Index col) const override {
      usleep(20'000);
      inner->read(dst, row, col);
      entries += dst.rows * dst.cols;
    }
  };
  Trial trial(Where::cpu, {.types = support::f32, .shape = {600, 50, 40}});
  Job job = job_of(trial);
  const auto slow = std::make_shared<Slow>();
  slow->inner = std::exchange(job.b, slow);
  run(job, internal(trial.c.view()), {.rows = 10, .cols = 50, .depth = 10, .slots = {2, 4096}});
  EXPECT_TRUE(trial.check());
  EXPECT_LT(slow->entries, 30 * 50 * 40);  // Half of its 60 passes.
}

TEST(Pinning, APlanLeavesRoomForTheTablesOfALargeOperand) {
  constexpr Index side = 100'000;
  constexpr Index budget = 3'000'000'000;
  float nowhere = 0;
  const SourcePtr large = memory_source(View::row_major(&nowhere, Type::f32, side, side, side));
  SimulatedDevice device;
  device.free = 2 * budget;
  const Schedule schedule = make_schedule({.a = large, .b = large, .addend = nullptr}, {}, device,
                                          {.gpu_memory = budget});
  EXPECT_GE(schedule.staging.pinning_room, 4 * side * side / 512);
  EXPECT_LE(schedule.plan.device_bytes() + schedule.staging.pinning_room, budget);
}

TEST(Pinning, IsForAnOperandThatKeepsTheDeviceWaitingAndOwnsItsPages) {
  constexpr Index side = 2048;
  constexpr std::size_t bytes = 4 * side * side;
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Job job{.a = generated_source({}, side, side),
                .b = memory_source(View::row_major(data, Type::f32, side, side, side)),
                .addend = nullptr};
  SimulatedDevice device;
  const Plan plan{workload_of(job, {}, device.info()), 512, 512, 512};
  const auto pins = [&](double waited, Index blocks_left, Index room = INT64_MAX) {
    return Pinning(job, plan, device, room).after_block(waited, blocks_left) == job.b.get();
  };
  EXPECT_FALSE(pins(1, 15)) << "its pages have never been written";
  std::fill_n(static_cast<float*>(data), side * side, 1);
  EXPECT_TRUE(pins(1, 15));
  EXPECT_FALSE(pins(0, 15));
  EXPECT_FALSE(pins(1, 0));
  EXPECT_FALSE(pins(1, 15, bytes / 1024)) << "its tables would pass the budget";
  EXPECT_EQ(device.pinned.peak, bytes);
  EXPECT_TRUE(device.pinned.live.empty());
  munmap(data, bytes);
}

}  // namespace
}  // namespace mm::test
