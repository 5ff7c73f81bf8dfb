// The pass that sums the parts of a split k, and finishes the product.
#include "kernels/hopper/sums.hpp"
#include "kernels/overlapped.cuh"
#include "kernels/passes.hpp"
#include "kernels/runs.cuh"

namespace mm::hopper {
namespace {

constexpr int summing_threads = 256;
constexpr int in_flight = 8;

// A block takes 2^shift runs of four entries. Its other threads form teams that each sum every
// so-manieth part, so that all of the loads are in flight at once. The order is always the same.
__global__ void __launch_bounds__(summing_threads)
    sum_parts(const __grid_constant__ Problem problem, View sums, int parts, int shift,
              Finishing finishing) {
  __shared__ Run<float, 4> subtotals[summing_threads];
  const int teams = summing_threads >> shift;
  const auto quads = static_cast<unsigned>(ceil_div(sums.cols, 4));
  const unsigned place = (blockIdx.x << shift) + (threadIdx.x & ((1U << shift) - 1));
  const auto row = static_cast<int>(place / quads);
  const auto col = static_cast<int>(place % quads * 4);
  const auto matrix = static_cast<int>(blockIdx.y);
  const auto team = static_cast<int>(threadIdx.x >> shift);
  const float* first = static_cast<const float*>(sums.data) + sums.offset(row, col, matrix * parts);
  const int wanted = row < sums.rows ? parts : 0;
  admit_next_kernel();
  touch_parameters(problem);
  await_previous_kernel();

  Run<float, 4> total{};
  for (int part = team; part < wanted; part += in_flight * teams) {
    Run<float, 4> loaded[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (part + i * teams < wanted)
        loaded[i] =
            *reinterpret_cast<const Run<float, 4>*>(first + (part + i * teams) * sums.batch_stride);
    }
#pragma unroll
    for (const auto& more : loaded) total += more;
  }
  if (teams > 1) {
    subtotals[threadIdx.x] = total;
    __syncthreads();
    if (team > 0) return;
#pragma unroll 4
    for (int other = 1; other < teams; ++other) total += subtotals[threadIdx.x + (other << shift)];
  }
  if (wanted == 0) return;
  with_writer<float>(problem, finishing, matrix, [&](auto length, auto, const auto& write) {
    if constexpr (length == 4) {
      write(row, col, total);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (col + i < sums.cols) write(row, col + i, Run<float, 1>{total.at[i]});
      }
    }
  });
}

}  // namespace

void launch_sum(const Problem& problem, const View& sums, int parts, cudaStream_t stream) {
  if (sums.type != Type::f32 || problem.batch() > 65535)
    return launch_finish(problem, sums, parts, stream);
  int shift = 8;
  while (shift > 3 && (summing_threads >> shift) * in_flight < parts) --shift;
  const std::int64_t runs = sums.rows * ceil_div(sums.cols, 4);
  const dim3 grid(static_cast<unsigned>(ceil_div(runs, 1 << shift)),
                  static_cast<unsigned>(problem.batch()));
  launch_overlapped(sum_parts, grid, summing_threads, 0, stream, problem, sums, parts, shift,
                    finishing_of(problem));
}

}  // namespace mm::hopper
