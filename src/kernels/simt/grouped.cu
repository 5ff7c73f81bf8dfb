// Segmented products in plain arithmetic, for any real floating-point type, strides and GPU. A
// thread has 4 x 4 entries of a tile. Each block of k is summed apart, scaled, and added to a
// total.
#include "kernels/common/cost.hpp"
#include "kernels/common/dependent_launch.cuh"
#include "kernels/common/group_walk.cuh"
#include "kernels/common/store.cuh"
#include "kernels/simt/list.hpp"

namespace mm {
namespace {

constexpr int threads = 256;
constexpr int side = 64;
constexpr int depth = 16;

struct Params {
  Problem problem;  // Without its scales.
  VectorScales scales[2];
  GroupGrid grid;
};

// Four entries of a k-tile of A, or of B's transpose. Neighbouring threads take neighbours in
// memory.
template <class Sum>
__device__ void stage(const View& vectors, int first, int count, int k, int terms, int matrix,
                      Run<Sum, 4> (&to)[depth][side / 4 + 1]) {
  const bool along_k = vectors.runs_along_rows();
#pragma unroll
  for (int i = 0; i < side * depth / threads; ++i) {
    const int place = i * threads + static_cast<int>(threadIdx.x);
    const int vector = along_k ? place / depth : place % side;
    const int term = along_k ? place % depth : place / side;
    Sum entry = 0;
    if (vector < count && term < terms) {
      const std::int64_t at = vectors.offset(first + vector, k + term, matrix);
      if constexpr (std::is_same_v<Sum, double>) {
        entry = element_at<double>(vectors, at);
      } else {
        entry = vectors.type == Type::e4m3   ? float(element_at<__nv_fp8_e4m3>(vectors, at))
                : vectors.type == Type::e5m2 ? float(element_at<__nv_fp8_e5m2>(vectors, at))
                                             : load<float>(vectors, at);
      }
    }
    to[term][vector / 4].at[vector % 4] = entry;
  }
}

template <class Sum>
__device__ __forceinline__ void multiply(const Params& params, const GroupTile& tile, int top,
                                         int left, Sum (&total)[16]) {
  __shared__ Run<Sum, 4> staged[2][depth][side / 4 + 1];
  const int cols = params.grid.n - tile.col;
  for (int k = tile.first_k; k < tile.end_k;) {
    const int block = k / scale_block;
    const int end = min(tile.end_k, (block + 1) * scale_block);
    Sum run[16] = {};
#pragma unroll 1
    for (; k < end; k = min(k + depth, end)) {
      __syncthreads();
      stage(params.problem.a, tile.row, tile.rows, k, end - k, tile.matrix, staged[0]);
      stage(params.problem.b.transposed(), tile.col, cols, k, end - k, tile.matrix, staged[1]);
      __syncthreads();
#pragma unroll 4
      for (int term = 0; term < depth; ++term) {
        const Run<Sum, 4> x = staged[0][term][top / 4];
        const Run<Sum, 4> y = staged[1][term][left / 4];
#pragma unroll
        for (int i = 0; i < 16; ++i) run[i] = multiply_add(x.at[i / 4], y.at[i % 4], run[i]);
      }
    }
    float x[4];
    float y[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      x[i] = params.scales[0].at(tile.row + min(top + i, tile.rows - 1), block, tile.matrix);
      y[i] = params.scales[1].at(tile.col + min(left + i, cols - 1), block, tile.matrix);
    }
#pragma unroll
    for (int i = 0; i < 16; ++i)
      total[i] = multiply_add<Sum>(run[i], x[i / 4] * y[i % 4], total[i]);
  }
}

template <class Sum>
__global__ void __launch_bounds__(threads) grouped(const __grid_constant__ Params params) {
  follow_prerequisite();
  const int top = static_cast<int>(threadIdx.x) / 16 * 4;
  const int left = static_cast<int>(threadIdx.x) % 16 * 4;
  GroupWalk walk(params.grid);
  for (auto index = static_cast<int>(blockIdx.x);; index += static_cast<int>(gridDim.x)) {
    const GroupTile tile = walk.find(index);
    if (tile.rows == 0) return;
    Sum total[16] = {};
    multiply(params, tile, top, left, total);
    // An entry at a time, moving the others up, so that the epilogue is compiled once.
#pragma unroll 1
    for (int i = 0; i < 16; ++i) {
      const int col = tile.col + left + i % 4;
      if (top + i / 4 < tile.rows && col < params.grid.n)
        store_entry(params.problem, tile.row + top + i / 4, col, tile.matrix, total[0]);
#pragma unroll
      for (int next = 1; next < 16; ++next) total[next - 1] = total[next];
    }
  }
}

class Grouped final : public Operation {
 public:
  Grouped()
      : Operation({.name = "grouped",
                   .summary = "groups and block scales in plain arithmetic, for any strides",
                   .fuses = true,
                   .order = Order::scalar}) {}

  [[nodiscard]] std::vector<Tactic> tactics(const Problem& problem, const Gpu&) const override {
    const Tactic tactic{.swapped = swaps_segmented(problem)};
    if (!GroupGrid::holds(arranged(problem, tactic), side, side)) return {};
    return {tactic};
  }

  // It is taken to reach a third of the peak.
  [[nodiscard]] Offer offer(const Problem& given, const Gpu& gpu,
                            const Tactic& tactic) const override {
    const GroupGrid grid(arranged(given, tactic), side, side, gpu.processors);
    const Peaks& peaks = gpu.architecture->peaks;
    const double step =
        3.0 * side * side * depth / (given.type() == Type::f64 ? peaks.f64 : peaks.f32);
    const double cycles =
        std::ceil(grid.likely_tiles() / gpu.processors) * grid.likely_k_tiles(depth) * step;
    return {nullptr, (gpu.rates->block_start + cycles) / gpu.cycles_per_second, 0, tactic};
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Problem problem = arranged(given, launch.tactic);
    const int slots = 16 * launch.gpu.processors;
    const Params params{problem.unscaled(),
                        {problem.scales_of_a(), problem.scales_of_b()},
                        {problem, side, side, slots / 4}};
    launch_dependent(problem.type() == Type::f64 ? grouped<double> : grouped<float>,
                     static_cast<unsigned>(std::min<double>(params.grid.most_tiles(), slots)),
                     threads, 0, launch, params);
  }
};

}  // namespace

const Operation& grouped_kernel() {
  static const Grouped kernel;
  return kernel;
}

}  // namespace mm
