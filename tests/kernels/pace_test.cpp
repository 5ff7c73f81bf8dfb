// Products long enough for their blocks to keep pace with each other. Sums of i8 are exact, so all
// ways must give the same bytes.
#include <gtest/gtest.h>

#include "gpu/gpu.hpp"
#include "kernels/on_gpu.hpp"

namespace mm::test {
namespace {

TEST(Pace, gpu_ChangesNoBitAloneOrBesideAnotherProduct) {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) GTEST_SKIP() << "there is no GPU";
  const std::shared_ptr<Device> gpu = open_gpu(0);
  if (gpu->info().capability != 90) GTEST_SKIP() << "it needs Hopper";
  constexpr std::int64_t side = 7000;  // Enough for the larger cache of an H200 too.
  constexpr std::int64_t k = 128'000;
  const Buffer input = gpu->allocate(side * k);
  const View a = View::row_major(input.get(), Type::i8, side, k, k);
  const std::array queues{gpu->make_queue(), gpu->make_queue()};
  queues[0]->generate(a, {}, 0, 0);
  queues[0]->record()->synchronize();

  const std::vector<std::int32_t> zeros(side * side);
  const std::array<OnGpu<std::int32_t>, 3> results{OnGpu(zeros), OnGpu(zeros), OnGpu(zeros)};
  const auto workspace_of = [&](int index, std::size_t limit) {
    const View c = View::row_major(results.at(index).data(), Type::i32, side, side, side);
    return queues.at(index % 2)
        ->product(normalized({a, a.transposed(), c, c}),
                  {.kernel = "int8-128x256", .workspace_limit = limit})
        .workspace_bytes;
  };
  // The count is all of their workspace.
  EXPECT_GT(workspace_of(0, 1024), 0);
  EXPECT_GT(workspace_of(1, 1024), 0);
  EXPECT_EQ(workspace_of(2, 0), 0);
  cuda(cudaDeviceSynchronize());
  const std::vector<std::int32_t> expected = results[2].read();
  EXPECT_TRUE(expected != zeros && results[0].read() == expected && results[1].read() == expected);
}

}  // namespace
}  // namespace mm::test
