#include "bench/gpu_sample.hpp"

#include "kernels/cuda.hpp"
#include "kernels/element.cuh"

namespace mm::bench {
namespace {

constexpr int threads = 64;

struct Read {
  __device__ double operator()(const View& view, std::int64_t offset) const {
    return load<double>(view, offset);
  }
};

__global__ void take_samples(Problem problem, SampleGrid grid, Sample* samples) {
  const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (index < grid.size()) samples[index] = grid.take(problem, index, Read{});
}

}  // namespace

void launch_sampling(const Problem& problem, const SampleGrid& grid, Sample* samples,
                     cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(ceil_div(grid.size(), threads));
  take_samples<<<blocks, threads, 0, stream>>>(problem, grid, samples);
  check_cuda(cudaGetLastError(), "launch the benchmark's check");
}

}  // namespace mm::bench
