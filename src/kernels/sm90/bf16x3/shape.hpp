// The sizes of the bf16x3 kernel, which multiplies f32 as three bf16 pieces of each entry and
// splits the entries itself. docs/internals/emulation.md has the mathematics.
//
// A block is four warpgroups. The loader brings k-tiles of f32 into the stages of one pipeline. The
// splitter turns their B into pieces, in the stages of a second. Each of two consumers splits its
// own rows of A in registers, since shared memory has no bandwidth left for that.
//
// A vector is a row of A or a column of B.
#pragma once

#include "kernels/sm90/tile.hpp"

namespace mm::sm90::bf16x3 {

inline constexpr int pieces = 3;
inline constexpr int products = 6;
inline constexpr int tile_m = 128;
inline constexpr int tile_k = 64;

// The f32 in a line. A K-major k-tile is two boxes, each with a line for every vector. An MN-major
// one is strips of this many vectors, each with a line for every k.
inline constexpr int line_entries = line_bytes / 4;
inline constexpr int strip_bytes = tile_k * line_bytes;

struct Shape {
  int tile_n;
  int stages;                // Of f32.
  bool unaligned_a = false;  // Whether a stage has room for an UnalignedShape of A.

  // Both pipelines' barriers follow all the stages.
  [[nodiscard]] constexpr Stages loaded() const {
    return {stages, loaded_bytes(), a_bytes(), split_offset() + 2 * split_bytes()};
  }

  // From split_offset() on. A stage is a K-major tile of each piece, the largest first.
  [[nodiscard]] constexpr Stages split() const {
    return {2, split_bytes(), 0, 2 * split_bytes() + stages * Stages::barrier_bytes};
  }
  [[nodiscard]] constexpr int split_offset() const { return stages * loaded_bytes(); }
  [[nodiscard]] constexpr int shared_bytes() const {
    return loaded().barriers + (stages + 2) * Stages::barrier_bytes;
  }

 private:
  [[nodiscard]] constexpr int a_bytes() const {
    return unaligned_a ? UnalignedShape{4}.bytes() : 4 * tile_m * tile_k;
  }
  [[nodiscard]] constexpr int loaded_bytes() const { return a_bytes() + 4 * tile_n * tile_k; }
  [[nodiscard]] constexpr int split_bytes() const { return pieces * tile_n * line_bytes; }
};

inline constexpr Shape narrow{64, 3, true};
inline constexpr Shape square{128, 2};

}  // namespace mm::sm90::bf16x3
