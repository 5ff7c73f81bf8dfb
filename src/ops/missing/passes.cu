#include "ops/missing/passes.hpp"

#include "kernels/passes/entrywise.cuh"

namespace mm {
namespace {

using namespace entrywise;

// Whole warps call it. Atomics are slow, so one has at most two.
__device__ void add_to(Spotted* total, Spotted found) {
  for (int half = 16; half > 0; half /= 2) {
    found.add({__shfl_xor_sync(~0U, found.count, half), __shfl_xor_sync(~0U, found.inverse, half)});
  }
  if (threadIdx.x % 32 != 0 || found.count == 0) return;
  atomicAdd(&total->count, found.count);
  atomicMax(&total->inverse, found.inverse);
}

unsigned spotting_grid(const Tiling& tiling) { return std::min(tiling.grid(), 1U << 14U); }

// Of a matrix in f64 or c128, as all of a pairwise job's are.
template <class Value>
__device__ Value wide_entry(const View& view, std::int64_t row, std::int64_t col) {
  using Element = std::conditional_t<std::is_same_v<Value, Pair>, ComplexOf<double>, double>;
  return widened(element_at<Element>(view, view.offset(row, col)), view.conjugate);
}

template <class Value>
__global__ void __launch_bounds__(threads) spot_entries(Spot spot, Tiling tiling) {
  follow_prerequisite();
  if (!spot.non_genotypes && __any_sync(~0U, __ldcg(&spot.found->count) > 0)) return;
  Spotted found{};
  for_each_stored(spot.reading.panel, tiling, [&](std::int64_t row, std::int64_t col) {
    if (spot.spots(to_pair(read<Value>(spot.reading.panel, row, col)))) {
      found.add(spot.place.number(row, col));
    }
  });
  add_to(spot.found, found);
}

__global__ void __launch_bounds__(threads) mark_calls(MarkCalls mark, Tiling tiling) {
  follow_prerequisite();
  for_each_stored(mark.dst, tiling, [&](std::int64_t row, std::int64_t col) {
    element_at<std::int8_t>(mark.dst, mark.dst.offset(row, col)) =
        mark.reading.is_missing(read<double>(mark.reading.panel, row, col)) ? 0 : 1;
  });
}

// Neighbouring threads read neighbouring entries: of one row, or of one column.
__host__ __device__ int lanes_in_row(const View& panel) {
  return panel.runs_along_rows() ? threads : threads / 8;
}

template <class Value>
__global__ void __launch_bounds__(threads) trace_rows(Trace trace, Tiling tiling) {
  follow_prerequisite();
  __shared__ Outline gathered[threads];
  const View& panel = trace.reading.panel;
  const int lanes = lanes_in_row(panel);
  const int rows = threads / lanes;
  const int thread = static_cast<int>(threadIdx.x);
  const int lane = thread / rows;
  tiling.for_each([&](const TileOrigin& origin) {
    const std::int64_t row = origin.row + thread % rows;
    Outline found{};
    for (std::int64_t col = lane; row < panel.rows && col < panel.cols; col += lanes) {
      const Value x = wide_entry<Value>(panel, row, col);
      if (!trace.reading.is_missing(x))
        found.add(to_pair(x), trace.first_col + col, trace.conjugated);
    }
    // Each round reads the upper half of the lanes that are left, and writes only the lower.
    gathered[thread] = found;
    for (int half = lanes / 2; half > 0; half /= 2) {
      __syncthreads();
      if (lane < half) gathered[thread].add(gathered[thread + half * rows]);
    }
    if (lane == 0 && row < panel.rows) trace.record(row, gathered[thread]);
    __syncthreads();
  });
}

template <class Value>
__global__ void __launch_bounds__(threads)
    expand_entries(const __grid_constant__ Expand expand, Tiling tiling) {
  follow_prerequisite();
  for_each_stored(expand.dst[0], tiling, [&](std::int64_t row, std::int64_t col) {
    const Value x = wide_entry<Value>(expand.reading.panel, row, col);
#pragma unroll 1
    for (int part = 0; part < 3 && expand.dst[part].data != nullptr; ++part) {
      write(expand.dst[part], row, col, expand.entry(part, x, row));
    }
  });
}

__global__ void __launch_bounds__(threads) divide_by_counts(DivideByCounts divide, Tiling tiling) {
  follow_prerequisite();
  const View& sums = divide.block.sums;
  Spotted found{};
  for_each_stored(sums, tiling, [&](std::int64_t i, std::int64_t j) {
    const auto count = static_cast<double>(read<std::int64_t>(divide.counts, i, j));
    write(sums, i, j, divide.entry(read<double>(sums, i, j), count, i, j, found));
  });
  add_to(divide.block.undefined, found);
}

template <class Value>
__global__ void __launch_bounds__(threads)
    finish_pairs(const __grid_constant__ FinishPairs finish, Tiling tiling) {
  follow_prerequisite();
  const View& sums = finish.block.sums;
  Spotted found{};
  for_each_stored(sums, tiling, [&](std::int64_t i, std::int64_t j) {
    const auto other = [&](int kind) { return wide_entry<Value>(finish.sums[kind], i, j); };
    write(sums, i, j, finish.entry(wide_entry<Value>(sums, i, j), other, i, j, found));
  });
  add_to(finish.block.undefined, found);
}

}  // namespace

void Spot::launch(cudaStream_t stream) const {
  const View& panel = reading.panel;
  const Tiling tiling = tiling_for(panel, panel);
  auto* kernel = is_complex(panel.type) ? spot_entries<Pair> : spot_entries<double>;
  launch_dependent(kernel, spotting_grid(tiling), threads, 0, stream, *this, tiling);
}

void MarkCalls::launch(cudaStream_t stream) const {
  const Tiling tiling = tiling_for(dst, reading.panel);
  launch_dependent(mark_calls, tiling.grid(), threads, 0, stream, *this, tiling);
}

void Trace::launch(cudaStream_t stream) const {
  const View& panel = reading.panel;
  const Tiling tiling(View{.rows = panel.rows, .cols = 1}, threads / lanes_in_row(panel), 1);
  auto* kernel = is_complex(panel.type) ? trace_rows<Pair> : trace_rows<double>;
  launch_dependent(kernel, tiling.grid(), threads, 0, stream, *this, tiling);
}

void Expand::launch(cudaStream_t stream) const {
  const Tiling tiling = tiling_for(dst[0], reading.panel);
  auto* kernel = is_complex(reading.panel.type) ? expand_entries<Pair> : expand_entries<double>;
  launch_dependent(kernel, tiling.grid(), threads, 0, stream, *this, tiling);
}

void DivideByCounts::launch(cudaStream_t stream) const {
  const Tiling tiling = tiling_for(block.sums, counts);
  launch_dependent(divide_by_counts, spotting_grid(tiling), threads, 0, stream, *this, tiling);
}

void FinishPairs::launch(cudaStream_t stream) const {
  const Tiling tiling = tiling_for(block.sums, block.sums);
  auto* kernel = is_complex(block.sums.type) ? finish_pairs<Pair> : finish_pairs<double>;
  launch_dependent(kernel, spotting_grid(tiling), threads, 0, stream, *this, tiling);
}

}  // namespace mm
