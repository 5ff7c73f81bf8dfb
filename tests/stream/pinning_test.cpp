// Matrices that the caller has pinned.
#include <cmath>

#include "stream/executor_test.hpp"

#ifdef MATMILL_HAS_CUDA
#include "support/cuda.hpp"
#endif

namespace mm::test {
namespace {

Buffer pin_as_a_caller(Device& device, void* data, std::size_t bytes) {
#ifdef MATMILL_HAS_CUDA
  if (ExecutorTest::GetParam() == "gpu") {
    support::cuda(cudaHostRegister(data, bytes, cudaHostRegisterDefault));
    return {data, cudaHostUnregister};
  }
#endif
  return dynamic_cast<SimulatedDevice&>(device).pin(data, bytes);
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
  const Job job{{.a = memory_source(matrix(0)), .b = memory_source(matrix(1).transposed())}};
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
  execute(plan, {.in = {}, .out = {}}, *device_, sink->info(), writer, Progress());
  EXPECT_EQ(memory, expected);
}

}  // namespace
}  // namespace mm::test
