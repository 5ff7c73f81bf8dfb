#include "bench/rigs/gpu_sample.hpp"

#include "kernels/common/element.cuh"
#include "runtime/cuda.hpp"

namespace mm::bench {
namespace {

constexpr int threads = 256;
constexpr int lanes = 32;

struct Read {
  __device__ Scalar operator()(const View& view, std::int64_t offset) const {
    if (!is_complex(view.type)) return load<double>(view, offset);
    const View parts{view.data, real_type(view.type)};
    return {load<double>(parts, 2 * offset), load<double>(parts, 2 * offset + 1)};
  }
};

// A warp for each entry, since a deep product has few entries and long sums.
__global__ void __launch_bounds__(threads)
    sum_references(Problem problem, SampleGrid grid, Reference* references) {
  const std::int64_t index = (std::int64_t{blockIdx.x} * threads + threadIdx.x) / lanes;
  if (index >= grid.size()) return;
  const int lane = static_cast<int>(threadIdx.x) % lanes;
  Reference total = grid.sum(problem, index, Read{}, lane, lanes);
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const auto other = [&](double value) { return __shfl_xor_sync(~0U, value, distance); };
    total.add({{other(total.real.high), other(total.real.low)},
               {other(total.imag.high), other(total.imag.low)},
               other(total.size)});
  }
  if (lane == 0) references[index] = total;
}

__global__ void __launch_bounds__(threads)
    take_samples(Problem problem, SampleGrid grid, const Reference* references, Sample* samples) {
  const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (index < grid.size()) samples[index] = grid.compare(problem, index, Read{}, references[index]);
}

unsigned blocks_for(std::int64_t count) { return static_cast<unsigned>(ceil_div(count, threads)); }

}  // namespace

void launch_references(const Problem& problem, const SampleGrid& grid, Reference* references,
                       cudaStream_t stream) {
  sum_references<<<blocks_for(grid.size() * lanes), threads, 0, stream>>>(problem, grid,
                                                                          references);
  check_cuda(cudaGetLastError(), "launch the benchmark's reference");
}

void launch_sampling(const Problem& problem, const SampleGrid& grid, const Reference* references,
                     Sample* samples, cudaStream_t stream) {
  take_samples<<<blocks_for(grid.size()), threads, 0, stream>>>(problem, grid, references, samples);
  check_cuda(cudaGetLastError(), "launch the benchmark's check");
}

}  // namespace mm::bench
