// The sizes of a register-tiled kernel, its shared memory, and each thread's place in the tile.
#pragma once

#include "kernels/simt/fma/output.cuh"

namespace mm::fma {

// The lanes of a warp form a 4 x 8 grid, and each holds quads_m x quads_n blocks of 4 x 4 sums. One
// block from every lane makes a 16 x 32 span of C.
inline constexpr int span_m = 16;
inline constexpr int span_n = 32;

// Loads cover a step in slabs of this much k: one 32-byte sector of a line that runs along k.
inline constexpr int slab = 8;

// One step of one operand. The padding spreads a warp's transposing stores over all the banks.
template <int lines, int depth>
using Panel = float[depth][lines + 4];

template <int warps_m_, int warps_n_, int quads_m_, int quads_n_, int depth_, int resident_>
struct Config {
  static constexpr int quads_m = quads_m_;
  static constexpr int quads_n = quads_n_;
  static constexpr int depth = depth_;
  static constexpr int resident = resident_;
  static constexpr int warps = warps_m_ * warps_n_;
  static constexpr int threads = 32 * warps;
  static constexpr int warp_m = quads_m * span_m;
  static constexpr int warp_n = quads_n * span_n;
  static constexpr int tile_m = warps_m_ * warp_m;
  static constexpr int tile_n = warps_n_ * warp_n;
  // Whether a thread has few registers beside its sums.
  static constexpr bool is_crowded = threads * resident >= 512;

  struct Stage {
    Panel<tile_m, depth> a;
    Panel<tile_n, depth> b;
  };
  using Strip = float[span_m][warp_n + 4];  // A row of a warp's spans, on its way to C.
  union alignas(16) Storage {
    Stage stages[2];
    Strip strips[warps];
  };

  static_assert(depth % slab == 0);
  static_assert(sizeof(Storage) <= 48 << 10, "every GPU gives a block this much");

  static __device__ int warp() { return static_cast<int>(threadIdx.x) / 32; }
  static __device__ int lane() { return static_cast<int>(threadIdx.x) % 32; }
  static __device__ int warp_row() { return warp() / warps_n_ * warp_m; }
  static __device__ int warp_col() { return warp() % warps_n_ * warp_n; }

  // A 128-bit shared load serves half a warp at once, instead of a quarter, if lanes that differ
  // only in bit 0, or only in bit 1, read the same address. This order gives both operands that.
  static __device__ int lane_row() { return 4 * (lane() % 2 + lane() / 16 * 2); }
  static __device__ int lane_col() { return 4 * (lane() / 2 % 8); }
};

template <class C>
using Accumulators = float[4 * C::quads_m][4 * C::quads_n];

}  // namespace mm::fma
