// The sizes of one variant of the Hopper kernel. Device code and the host's launch both take them
// from here.
#pragma once

#include <algorithm>

#include "core/type.hpp"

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

// How many k-tiles apart blocks may be, where they keep pace with each other.
inline constexpr int pace_slack = 8;

// Which axis of an operand is contiguous in memory: k, or the other one.
enum class Major { k, mn };

// How long the L2 cache keeps what TMA moves. The codes are createpolicy's, as CUTLASS has them.
enum class Policy : std::uint64_t { normal = 0x1000000000000000, evict_first = 0x12F0000000000000 };

// What wgmma has to know of the operands.
struct Form {
  Type type = Type::f16;
  Major a = Major::k;
  Major b = Major::k;
};

// How one operand's k-tile lies in shared memory.
//
// K-major, it is `extent` lines along k. MN-major, it is square strips along the extent, with a
// line for each k. Either way a line is 128 bytes, and 64 of the extent take 8 KB.
struct OperandTile {
  int side;  // The elements in a line.
  int extent;
  Major major;

  [[nodiscard]] constexpr int strips() const {
    return major == Major::k ? 1 : ceil_div(extent, side);
  }
  [[nodiscard]] constexpr int strip_lines() const { return major == Major::k ? extent : side; }
  [[nodiscard]] constexpr int lines() const { return strips() * strip_lines(); }
  [[nodiscard]] constexpr int bytes() const { return lines() * line_bytes; }
};

// Blocks that share their loads. Each of those that need an operand's tile loads a slice of its
// lines, and multicasts it to them all.
struct Cluster {
  int m = 1;  // This many, one above the other, share a tile of B. 1 or 2, like n.
  int n = 1;  // This many, side by side, share a tile of A.

  [[nodiscard]] constexpr int size() const { return m * n; }
};

enum class Input {
  half,    // f16 or bf16.
  tf32,    // f32, which TMA rounds as it loads.
  pieces,  // f32 that has been cut into fp16 pieces.
  fp8,
  int8,
};

constexpr int tile_k_of(Input input) {
  return input == Input::tf32 ? 32 : input == Input::fp8 || input == Input::int8 ? 128 : 64;
}

// Whether wgmma can read these elements from an MN-major tile.
constexpr bool turns_freely(Input input) { return tile_k_of(input) == 64; }

struct Shape {
  Input input = Input::half;
  int tile_m;
  int tile_n;
  int stages;
  int chunks = 2;           // For each consumer warp.
  bool drains = false;      // Whether sums can move to a second, ordinary accumulator on the way.
  bool turns_a = false;     // Whether A is MN-major TF32, and goes through registers.
  bool whole_rows = false;  // Whether tiles leave through RowStorer.
  bool parks = false;       // Whether sums can wait in the workspace during another run of k.
  bool screens = false;     // Whether it has a second instance, for problems with a screen.
  bool alternates = false;  // Whether consumers take whole tiles in turn, and so store unhurried.

  [[nodiscard]] constexpr int tile_k() const { return tile_k_of(input); }
  [[nodiscard]] constexpr int consumer_rows() const {
    return alternates ? tile_m : tile_m / consumers;
  }
  [[nodiscard]] constexpr OperandTile a(Major major) const { return {tile_k(), tile_m, major}; }
  [[nodiscard]] constexpr OperandTile b(Major major) const { return {tile_k(), tile_n, major}; }

  // The layouts that take the most shared memory.
  [[nodiscard]] constexpr Major widest_a() const {
    return turns_freely(input) || turns_a ? Major::mn : Major::k;
  }
  [[nodiscard]] constexpr Major widest_b() const {
    return turns_freely(input) ? Major::mn : Major::k;
  }

  // Whether a k-tile is so quickly multiplied that the instructions around it set the pace.
  [[nodiscard]] constexpr bool is_small() const {
    return input == Input::half && tile_m * tile_n <= 128 * 128;
  }

  // Whether tiles can leave through store_swapped().
  [[nodiscard]] constexpr bool swaps() const {
    return input == Input::half && !whole_rows && !drains;
  }

  [[nodiscard]] constexpr bool only_f32() const {
    return input == Input::tf32 || input == Input::pieces;
  }

  // How many chunks of a finished tile fit in a warp's spare registers, 16 a thread for each,
  // while the next tile is being multiplied.
  [[nodiscard]] constexpr int held_chunks() const {
    const int sums = consumer_rows() * tile_n / 128;
    const int spare = (consumer_registers - 48 - (drains ? 2 * sums : sums)) / 16;
    return turns_a || alternates ? 0 : std::clamp(spare, 0, std::min(4, tile_n / 32));
  }
};

}  // namespace mm::hopper
