// The one split-K reducer. What becomes of the totals is up to a sink, which has:
//
//   Sum, Partial                     the types of a total and of a partial sum
//   length                           how many neighbours in a row it takes at once
//   problem
//   begin()                          false if there is nothing to do; it may read global memory
//   wants(row, col, matrix)
//   store(row, col, matrix, totals)
#pragma once

#include <algorithm>

#include "kernels/common/dependent_launch.cuh"
#include "kernels/common/reducer.hpp"
#include "kernels/common/store.cuh"

namespace mm {
namespace reducer {

inline constexpr int threads = 256;
inline constexpr int in_flight = 8;

// Runs are taken down bands of 2^shift rows, so that stores fill sectors whichever way dst runs.
struct Walk {
  Walk(const View& dst, int length)
      : shift(dst.row_stride == 1 && dst.col_stride != 1 && dst.rows >= 16 ? 4 : 0),
        bands(ceil_div(dst.rows, 1 << shift)),
        across(ceil_div(dst.cols, length)),
        runs((dst.batch * bands * across) << shift) {}

  int shift;
  std::int64_t bands;
  std::int64_t across;
  std::int64_t runs;
};

// A block takes 2^shift runs at a time. Its other threads form teams that each add every
// so-manieth slice, so that all of the loads are in flight at once.
template <class Sink>
__global__ void __launch_bounds__(threads)
    reduce(const __grid_constant__ Sink sink, const View partials, const Walk walk, int slices,
           int shift) {
  using Total = Run<typename Sink::Sum, Sink::length>;
  using Partial = Run<typename Sink::Partial, Sink::length>;
  __shared__ Total subtotals[threads];
  const View& dst = sink.problem.dst;
  const int teams = threads >> shift;
  const auto team = static_cast<int>(threadIdx.x >> shift);
  const auto& [band, bands, across, runs] = walk;
  launch_dependents();
  touch_parameters(sink);
  for (std::int64_t start = std::int64_t{blockIdx.x} << shift; start < runs;
       start += std::int64_t{gridDim.x} << shift) {
    const std::int64_t run = start + (threadIdx.x & ((1U << shift) - 1));
    const std::int64_t line = (run >> band) / across;
    const std::int64_t matrix = line / bands;
    const std::int64_t row = ((line - matrix * bands) << band) + (run & ((1 << band) - 1));
    const std::int64_t col = ((run >> band) - line * across) * Sink::length;
    const auto* first = static_cast<const typename Sink::Partial*>(partials.data) +
                        partials.offset(row, col, matrix * slices);
    settle(first);
    wait_for_prerequisite();
    if (!sink.begin()) return;
    const bool wanted = run < runs && row < dst.rows && sink.wants(row, col, matrix);

    Total total{};
    for (int slice = team; wanted && slice < slices; slice += in_flight * teams) {
      Partial loaded[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (const int own = slice + i * teams; own < slices)
          loaded[i] = *reinterpret_cast<const Partial*>(first + own * partials.batch_stride);
      }
#pragma unroll
      for (const Partial& more : loaded) total += more;
    }
    if (teams > 1) {
      subtotals[threadIdx.x] = total;
      __syncthreads();
#pragma unroll 4
      for (int other = 1; team == 0 && other < teams; ++other)
        total += subtotals[threadIdx.x + (other << shift)];
      __syncthreads();
    }
    if (wanted && team == 0) sink.store(row, col, matrix, total);
  }
}

}  // namespace reducer

template <class Sink>
void launch_reducer_into(const Sink& sink, const View& partials, int slices, cudaStream_t stream,
                         std::int64_t most_blocks = 1 << 30) {
  const View& dst = sink.problem.dst;
  int shift = 8;
  while (shift > 3 && (reducer::threads >> shift) * reducer::in_flight < slices) --shift;
  const reducer::Walk walk(dst, Sink::length);
  launch_dependent(reducer::reduce<Sink>,
                   static_cast<unsigned>(std::min(ceil_div(walk.runs, 1 << shift), most_blocks)),
                   reducer::threads, 0, stream, sink, partials, walk, slices, shift);
}

}  // namespace mm
