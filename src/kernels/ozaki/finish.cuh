// What becomes of the sums of a product of bytes. A warp has 16 rows of a tile, and a lane's sum
// [4 * j + 2 * h + e] is at row 8 * h + lane / 4 and column 8 * j + 2 * (lane % 4) + e of those.
#pragma once

#include "kernels/ozaki/bytes.cuh"
#include "kernels/ozaki/ozaki.hpp"

namespace mm::ozaki {

using LaneSums = std::uint32_t[product_shape.tile_n / 2];

__device__ __forceinline__ void keep_residues(const LaneSums& sums, const Modulus& modulus,
                                              const Cells& cells, int row, int col, int plane) {
  auto* to = reinterpret_cast<uint4*>(cells.at(row / Cells::rows, col / Cells::cols, plane)) +
             threadIdx.x % 32;
#pragma unroll
  for (int cell = 0; cell < product_shape.tile_n / Cells::cols; ++cell) {
    to[32 * cell] = pack_bytes([&](int i) { return modulus.residue_of_sum(sums[16 * cell + i]); });
  }
}

// The sums are lower bounds on |A| |B|. Zero times an infinite weight is NaN, which fminf ignores.
__device__ __forceinline__ void record_exposure(const LaneSums& sums, const Strip& whole, int row,
                                                int col) {
  const auto weights = [](const Side& side, int vector) {
    return vector < static_cast<int>(side.vectors.rows) ? side.weights[vector] : Weights{};
  };
  const int lane = static_cast<int>(threadIdx.x % 32);
  Weights least[2];  // For each row, of a sum times its column's.
#pragma unroll
  for (int j = 0; j < product_shape.tile_n / 4; ++j) {
    const Weights column = weights(whole.b, col + lane % 4 * 2 + j / 2 * 8 + j % 2);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto bound = static_cast<float>(sums[j / 2 * 4 + 2 * half + j % 2]);
      least[half] = {fminf(least[half].rounded, bound * column.rounded),
                     fminf(least[half].met, bound * column.met)};
    }
  }
  float cover[2] = {INFINITY, INFINITY};  // For the rounding of A, and of B.
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const Weights own = weights(whole.a, row + 8 * half + lane / 4);
    cover[0] = fminf(cover[0], own.rounded * least[half].met);
    cover[1] = fminf(cover[1], own.met * least[half].rounded);
  }
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    const std::uint32_t most = __reduce_max_sync(~0U, __float_as_uint(1 / cover[side]));
    if (lane == 0) {
      atomicMax(reinterpret_cast<std::uint32_t*>(&whole.findings->needs[side].exposure), most);
    }
  }
}

}  // namespace mm::ozaki
