// The sizes of one variant of the Hopper kernel. Device code and the host's launch both take them
// from here.
#pragma once

#include "core/portable.hpp"

namespace mm::hopper {

inline constexpr int line_bytes = 128;  // The swizzle's width, and so the depth of a k-tile.
inline constexpr int shared_capacity = 227 * 1024;

// A block is one warpgroup that loads, and two that each multiply half of the tile's rows. The
// first gives up most of its registers to the others.
inline constexpr int consumers = 2;
inline constexpr int threads = 128 * (1 + consumers);
inline constexpr int producer_registers = 24;
inline constexpr int consumer_registers = 240;

// A consumer's warp stores its 16 rows of a tile through chunks of shared memory.
inline constexpr int chunk_rows = 16;
inline constexpr int chunk_bytes = chunk_rows * line_bytes;

// Which axis of an operand is contiguous in memory: k, or the other one.
enum class Major { k, mn };

// How one operand's k-tile lies in shared memory, and how a cluster shares the loading of it.
//
// K-major, it is `extent` lines along k. MN-major, it is square strips along the extent, with a
// line for each k. Either way a line is 128 bytes, and 64 of the extent take 8 KB. Each of the
// `sharers` blocks that need the tile loads a slice of the lines, and multicasts it to them all.
struct OperandTile {
  int side;  // The elements in a line.
  int extent;
  int sharers;
  Major major;

  [[nodiscard]] constexpr int strips() const {
    return major == Major::k ? 1 : ceil_div(extent, side);
  }
  [[nodiscard]] constexpr int strip_lines() const { return major == Major::k ? extent : side; }
  [[nodiscard]] constexpr int slice_lines() const { return strip_lines() / sharers; }
  [[nodiscard]] constexpr int bytes() const { return strips() * strip_lines() * line_bytes; }
};

enum class Input {
  half,    // f16 or bf16.
  tf32,    // f32, which TMA rounds as it loads.
  pieces,  // f32 that has been cut into fp16 pieces.
};

struct Shape {
  Input input = Input::half;
  int tile_m;
  int tile_n;
  int stages;
  int cluster_m = 1;     // This many blocks, one above the other, share a tile of B.
  int cluster_n = 1;     // This many, side by side, share a tile of A.
  int chunks = 2;        // For each consumer warp.
  bool drains = false;   // Whether sums can move to a second, ordinary accumulator on the way.
  bool turns_a = false;  // Whether A is MN-major TF32, and goes through registers.

  [[nodiscard]] constexpr int tile_k() const { return input == Input::tf32 ? 32 : 64; }
  [[nodiscard]] constexpr int cluster() const { return cluster_m * cluster_n; }
  [[nodiscard]] constexpr int consumer_rows() const { return tile_m / consumers; }
  [[nodiscard]] constexpr OperandTile a(Major major) const {
    return {tile_k(), tile_m, cluster_n, major};
  }
  [[nodiscard]] constexpr OperandTile b(Major major) const {
    return {tile_k(), tile_n, cluster_m, major};
  }

  // Whether there are registers to hold a rounded tile while the next is being multiplied.
  [[nodiscard]] constexpr bool defers() const {
    const int sums = consumer_rows() * tile_n / 128;
    return input == Input::half && (drains ? 2 * sums : sums) + sums / 2 + 32 <= consumer_registers;
  }
};

}  // namespace mm::hopper
