#include "ops/normalize/passes.hpp"

#include "kernels/passes/entrywise.cuh"
#include "ops/normalize/narrow_passes.hpp"

namespace mm {
namespace {

using namespace entrywise;

constexpr int run_length = 8;  // Entries that a measuring thread loads at once.

// A block takes threads / lanes rows at a time, and `lanes` of its threads share each. Neighbouring
// threads read neighbouring entries: of one row if the panel runs along them, else of one column.
template <class Value>
__global__ void __launch_bounds__(threads, 2)
    measure_rows(Measure measure, int lanes, Tiling tiling) {
  follow_prerequisite();
  __shared__ Moments gathered[threads];
  __shared__ std::uint64_t prints[threads];
  const View& panel = measure.reading.panel;
  const int thread = static_cast<int>(threadIdx.x);
  const bool along = panel.runs_along_rows();
  const int lane_step = along ? 1 : threads / lanes;
  const int lane = thread / lane_step % lanes;
  tiling.for_each([&](const TileOrigin& origin) {
    const std::int64_t row = origin.row + (along ? thread / lanes : thread % lane_step);
    Moments found{};
    std::uint64_t print = 0;
    for (std::int64_t col = lane; row < panel.rows && col < panel.cols; col += run_length * lanes) {
      std::array<Value, run_length> entries;
#pragma unroll
      for (int i = 0; i < run_length; ++i) {
        entries[i] = read<Value>(panel, row, min(col + i * lanes, panel.cols - 1));
        if (measure.fingerprints && col + i * lanes < panel.cols)
          print += measure.fingerprint_of(entries[i], col + i * lanes);
      }
      found = merged(found, measure.moments_of(entries, row, col, lanes));
    }
    // Each round reads the upper half of the lanes that are left, and writes only the lower.
    gathered[thread] = found;
    prints[thread] = print;
    for (int half = lanes / 2; half > 0; half /= 2) {
      __syncthreads();
      if (lane >= half) continue;
      gathered[thread] = found = merged(found, gathered[thread + half * lane_step]);
      prints[thread] = print += prints[thread + half * lane_step];
    }
    if (lane == 0 && row < panel.rows) {
      measure.record(row, found);
      measure.moments[row].add_to_fingerprint(print);
    }
    __syncthreads();
  });
}

template <class Value>
__global__ void __launch_bounds__(threads) rescale(View dst, Reading reading, Tiling tiling) {
  follow_prerequisite();
  for_each_stored(dst, tiling, [&](std::int64_t row, std::int64_t col) {
    // Seen as invariant, each combination of these would get a copy of the loop, and ptxas would
    // take a quarter of an hour.
    Reading own = reading;
    settle(own.features);
    settle(own.vectors);
    write(dst, row, col, own.entry(read<Value>(own.panel, row, col), row, col));
  });
}

__global__ void __launch_bounds__(threads) keep_scales(KeepScales pass) {
  follow_prerequisite();
  const std::int64_t i = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (i < pass.count) pass.keep(i);
}

__global__ void __launch_bounds__(threads) clamp_entries(ClampCosines clamp, Tiling tiling) {
  follow_prerequisite();
  for_each_stored(clamp.sums, tiling, [&](std::int64_t row, std::int64_t col) {
    write(clamp.sums, row, col, clamp.entry(read<Pair>(clamp.sums, row, col), row, col));
  });
}

// Few rows are shared by more threads each, so that there are blocks for every multiprocessor.
int lanes_for(const View& panel) {
  const bool along = panel.runs_along_rows();
  int lanes = along ? 32 : threads / 32;
  while (lanes < threads && panel.rows * lanes < 1024 * threads &&
         panel.cols >= 4 * lanes * run_length) {
    lanes *= 2;
  }
  return lanes;
}

}  // namespace

void Measure::launch(cudaStream_t stream) const {
  const View& panel = reading.panel;
  if (panel.rows == 0) return;
  if (is_narrow(panel.type) && reading.features == nullptr) return launch_on_narrow(*this, stream);
  const int lanes = lanes_for(panel);
  const Tiling tiling(View{.rows = panel.rows, .cols = 1}, threads / lanes, 1);
  auto* kernel = is_complex(panel.type) ? measure_rows<Pair> : measure_rows<double>;
  launch_dependent(kernel, tiling.grid(), threads, 0, stream, *this, lanes, tiling);
}

void KeepScales::launch(cudaStream_t stream) const {
  launch_dependent(keep_scales, static_cast<unsigned>(ceil_div(count, threads)), threads, 0, stream,
                   *this);
}

void Rescale::launch(cudaStream_t stream) const {
  if (dst.empty()) return;
  if (is_narrow(reading.panel.type)) return launch_on_narrow(*this, stream);
  const Tiling tiling = tiling_for(dst, reading.panel);
  auto* kernel = is_complex(dst.type) ? rescale<Pair> : rescale<double>;
  launch_dependent(kernel, tiling.grid(), threads, 0, stream, dst, reading, tiling);
}

void ClampCosines::launch(cudaStream_t stream) const {
  if (sums.empty()) return;
  const Tiling tiling = tiling_for(sums, sums);
  launch_dependent(clamp_entries, tiling.grid(), threads, 0, stream, *this, tiling);
}

}  // namespace mm
