// Between the split and the product: turn the tallies into scales, and try the guard on a few spots
// of C. If much of C would need fixing up, the product would only add to the cost of its fallback.
// The probe affects speed alone; the guard still sees every entry.
#include <algorithm>

#include "algorithms/split/guard.cuh"
#include "algorithms/split/spot.cuh"
#include "kernels/common/dependent_launch.cuh"

namespace mm::split {
namespace {

constexpr int threads = 128;
constexpr int most_failed_spots = 11;

// A flag costs the fallback a row of a cell, which has this many times the entries of a spot. Sums
// near zero are evenly spread, so a spot with limits that much higher fails about as often.
constexpr float margin = Mask::side / (spot_side * spot_side);

// By one warp.
__device__ void probe_spot(const Workspace& work, std::int64_t batch) {
  const Spot spot(work.a, work.b, batch);
  const int entry = static_cast<int>(threadIdx.x) % (spot_side * spot_side);
  const std::int64_t row = work.a.tally_of(spot.row(entry), spot.matrix);
  const std::int64_t col = work.b.tally_of(spot.col(entry), spot.matrix);
  const Scale row_scale = scale_from(work, work.a.tallies, row);
  const Scale col_scale = scale_from(work, work.b.tallies, col);
  const auto sum = static_cast<float>(work.findings->spot_sums[blockIdx.x][entry] /
                                      row_scale.unscale / col_scale.unscale);
  // In the product, a vector with an Inf is split into zeros.
  const bool failed = is_flagged(isfinite(sum) ? sum / margin : 0, row_scale, col_scale);
  if (__any_sync(~0U, failed) && threadIdx.x == 0 &&
      atomicAdd(&work.findings->failed_spots, 1) == most_failed_spots) {
    work.findings->verdict.gave_up = work.findings->idle[0] = work.findings->idle[1] = 1;
  }
}

__device__ void write_scales(const Workspace& work, const Side& side) {
  const std::int64_t first = std::int64_t{(blockIdx.x - spots) / 2} * threads + threadIdx.x;
  const std::int64_t step = std::int64_t{(gridDim.x - spots) / 2} * threads;
  for (std::int64_t i = first; i < side.vectors.batch * side.scale_pitch; i += step) {
    const std::int64_t vector = i % side.scale_pitch;
    const std::int64_t tally = side.tally_of(vector, i / side.scale_pitch);
    const Scale scale =
        vector < side.vectors.rows ? scale_from(work, side.tallies, tally) : never_flagged(0);
    side.scales[i] = scale;
    if (is_short(scale)) work.findings->has_short_vectors = 1;
  }
}

__global__ void __launch_bounds__(threads)
    probe(const __grid_constant__ Workspace work, std::int64_t batch) {
  follow_prerequisite();
  if (blockIdx.x == 0 && threadIdx.x == 0)
    work.findings->idle[work.parts() == Parts::hi_scaled_lo ? 0 : 1] = 1;
  if (blockIdx.x < spots) {
    if (threadIdx.x < 32) probe_spot(work, batch);
  } else {
    write_scales(work, blockIdx.x % 2 == 0 ? work.a : work.b);
  }
}

}  // namespace

void launch_probe(const Problem& problem, const Workspace& work, const Launch& launch) {
  const std::int64_t scales = problem.batch() * std::max(work.a.scale_pitch, work.b.scale_pitch);
  const auto writers = std::min<std::int64_t>(ceil_div(scales, threads), 2 * launch.gpu.processors);
  launch_dependent(probe, static_cast<unsigned>(spots + 2 * writers), threads, 0, launch, work,
                   problem.batch());
}

}  // namespace mm::split
