// Between the cut and the product: turn the tallies into scales, and try the guard on a few spots
// of C. If most have a doubted entry, the emulation would only add to the cost of plain arithmetic.
// The probe affects speed alone; the guard still sees every entry.
#include <algorithm>

#include "kernels/overlapped.cuh"
#include "kernels/split/guard.cuh"
#include "kernels/split/spot.cuh"

namespace mm::split {
namespace {

constexpr int threads = 128;
constexpr int most_failed_spots = 19;

// By one warp.
__device__ void probe_spot(const Cut& cut, std::int64_t batch) {
  const Spot spot(cut.a, cut.b, batch);
  const int entry = static_cast<int>(threadIdx.x) % (spot_side * spot_side);
  const std::int64_t row = cut.a.tally_of(spot.row(entry), spot.matrix);
  const std::int64_t col = cut.b.tally_of(spot.col(entry), spot.matrix);
  const auto sum = static_cast<float>(cut.findings->spot_sums[blockIdx.x][entry] *
                                      scale_of(cut.a.tallies.largest[row]) *
                                      scale_of(cut.b.tallies.largest[col]));
  // In the product, a vector with an Inf is cut into zeros.
  const bool failed = doubted(isnan(sum) ? 0 : sum, scale_from(cut.a.tallies, row, cut.pieces),
                              scale_from(cut.b.tallies, col, cut.pieces));
  if (__any_sync(~0U, failed) && threadIdx.x == 0 &&
      atomicAdd(&cut.findings->failed_spots, 1) == most_failed_spots) {
    cut.findings->verdict.gave_up = 1;
  }
}

__device__ void write_scales(const Side& side, int pieces) {
  const std::int64_t first = std::int64_t{(blockIdx.x - spots) / 2} * threads + threadIdx.x;
  const std::int64_t step = std::int64_t{(gridDim.x - spots) / 2} * threads;
  for (std::int64_t i = first; i < side.vectors.batch * side.scale_pitch; i += step) {
    const std::int64_t vector = i % side.scale_pitch;
    const std::int64_t tally = side.tally_of(vector, i / side.scale_pitch);
    side.scales[i] =
        vector < side.vectors.rows ? scale_from(side.tallies, tally, pieces) : never_doubted(0);
  }
}

__global__ void __launch_bounds__(threads)
    probe(const __grid_constant__ Cut cut, std::int64_t batch) {
  follow_previous_kernel();
  if (blockIdx.x < spots) {
    if (threadIdx.x < 32) probe_spot(cut, batch);
  } else {
    write_scales(blockIdx.x % 2 == 0 ? cut.a : cut.b, cut.pieces);
  }
}

}  // namespace

void launch_probe(const Problem& problem, const Cut& cut, const Launch& launch) {
  const std::int64_t scales = problem.batch() * std::max(cut.a.scale_pitch, cut.b.scale_pitch);
  const auto writers = std::min<std::int64_t>(ceil_div(scales, threads), 2 * launch.gpu.processors);
  launch_overlapped(probe, static_cast<unsigned>(spots + 2 * writers), threads, 0, launch, cut,
                    problem.batch());
}

}  // namespace mm::split
