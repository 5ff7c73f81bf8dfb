// Between the cut and the product: turn the tallies into scales, and try the guard on a few spots
// of C. If most have a doubted entry, the emulation would only add to the cost of plain arithmetic.
// The probe affects speed alone; the guard still sees every entry.
#include <algorithm>

#include "kernels/overlapped.cuh"
#include "kernels/split/guard.cuh"

namespace mm::split {
namespace {

constexpr int threads = 512;
constexpr int spots = 32;
constexpr int most_failed_spots = 19;
constexpr int spot_side = 4;
constexpr int longest_probe = 8192;  // Of a longer k, the rest is taken to be like this much.

// A spot's place along an axis. The multipliers are 2^32 over powers of the plastic number, which
// spread points evenly over a square.
__device__ int spread(std::uint32_t multiplier, std::int64_t length) {
  return static_cast<int>(
      __umulhi(0x80000000U + blockIdx.x * multiplier, static_cast<unsigned>(length)));
}

// The few neighbouring vectors of one side that meet in a spot.
struct Group {
  __device__ Group(const Side& side, std::uint32_t multiplier, int matrix)
      : step(side.vectors.col_stride) {
    const View& vectors = side.vectors;
    const int first = spread(multiplier, vectors.rows) / spot_side * spot_side;
#pragma unroll
    for (int i = 0; i < spot_side; ++i) {
      const int vector = min(first + i, static_cast<int>(vectors.rows) - 1);
      start[i] = static_cast<const float*>(vectors.address(vector, 0, side.own_matrix(matrix)));
      tally[i] = side.tally_of(vector, matrix);
      scale[i] = scale_of(side.tallies.largest[tally[i]]);
    }
  }

  __device__ void read(int k, float* scaled) const {
#pragma unroll
    for (int i = 0; i < spot_side; ++i) scaled[i] = start[i][k * step];
  }

  std::int64_t step;
  const float* start[spot_side];
  std::int64_t tally[spot_side];
  float scale[spot_side];
};

__device__ void probe_spot(const Cut& cut, std::int64_t batch) {
  const int matrix = spread(0x9e3779b9, batch);
  const Group a(cut.a, 0xc13fa9a9, matrix);
  const Group b(cut.b, 0x91e10da5, matrix);
  const int depth = static_cast<int>(min(cut.a.vectors.cols, std::int64_t{longest_probe}));
  float sums[spot_side * spot_side] = {};
#pragma unroll 4
  for (int k = static_cast<int>(threadIdx.x); k < depth; k += threads) {
    float x[spot_side];
    float y[spot_side];
    a.read(k, x);
    b.read(k, y);
#pragma unroll
    for (int i = 0; i < spot_side * spot_side; ++i) {
      sums[i] +=
          x[i / spot_side] * a.scale[i / spot_side] * (y[i % spot_side] * b.scale[i % spot_side]);
    }
  }

  __shared__ float warp_sums[threads / 32][spot_side * spot_side];
  __shared__ Scale scales[2][spot_side];
#pragma unroll
  for (int i = 0; i < spot_side * spot_side; ++i) {
    for (int lanes = 16; lanes > 0; lanes /= 2) sums[i] += __shfl_xor_sync(~0U, sums[i], lanes);
    if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32][i] = sums[i];
  }
#pragma unroll
  for (int i = 0; i < spot_side; ++i) {
    if (threadIdx.x != 32 * i) continue;
    scales[0][i] = scale_from(cut.a.tallies, a.tally[i], cut.pieces);
    scales[1][i] = scale_from(cut.b.tallies, b.tally[i], cut.pieces);
  }
  __syncthreads();
  if (threadIdx.x >= 32) return;

  const unsigned entry = threadIdx.x % (spot_side * spot_side);
  float sum = 0;
  for (const auto& of_warp : warp_sums) sum += of_warp[entry];
  sum *= sqrtf(static_cast<float>(cut.a.vectors.cols) / static_cast<float>(depth));
  // In the product, a vector with an Inf is cut into zeros.
  const bool failed =
      doubted(isnan(sum) ? 0 : sum, scales[0][entry / spot_side], scales[1][entry % spot_side]);
  if (__any_sync(~0U, failed) && threadIdx.x == 0 &&
      atomicAdd(&cut.findings->failed_spots, 1) == most_failed_spots) {
    cut.findings->verdict.gave_up = 1;
  }
}

__device__ void write_scales(const Side& side, int pieces) {
  const std::int64_t first = std::int64_t{blockIdx.x - spots} * threads + threadIdx.x;
  const std::int64_t step = std::int64_t{gridDim.x - spots} * threads;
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
    probe_spot(cut, batch);
  } else {
    write_scales(cut.a, cut.pieces);
    write_scales(cut.b, cut.pieces);
  }
}

}  // namespace

void launch_probe(const Problem& problem, const Cut& cut, const Launch& launch) {
  const std::int64_t scales = problem.batch() * std::max(cut.a.scale_pitch, cut.b.scale_pitch);
  const auto writers = std::min<std::int64_t>(ceil_div(scales, threads), launch.gpu.processors);
  launch_overlapped(probe, static_cast<unsigned>(spots + writers), threads, 0, launch, cut,
                    problem.batch());
}

}  // namespace mm::split
