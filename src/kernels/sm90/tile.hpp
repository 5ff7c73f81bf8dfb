// How the operands of wgmma lie in shared memory. Device code and the host both take it from here.
#pragma once

#include <cstdint>

#include "kernels/passes/operands.hpp"

namespace mm::sm90 {

inline constexpr int line_bytes = 128;  // The swizzle's width, and so the depth of a k-tile.
inline constexpr int shared_capacity = 227 * 1024;  // For one block.

using mm::is_integer;
using operands::Major;

// How long the L2 cache keeps what TMA moves. The codes are createpolicy's, as CUTLASS has them.
enum class Policy : std::uint64_t { normal = 0x1000000000000000, evict_first = 0x12F0000000000000 };

// What wgmma has to know of the operands.
struct Form {
  Type type = Type::f16;
  Major a = Major::k;
  Major b = Major::k;
};

// The element types that one compiled kernel takes.
enum class Input {
  half,   // f16 or bf16.
  tf32,   // f32, which TMA rounds as it loads.
  hi_lo,  // f16 in planes, as common/hi_lo.hpp has them.
  fp8,
  int8,
  uint8,  // The bytes of i8 matrices, taken as unsigned. That takes less energy.
};

constexpr bool is_integer(Input input) { return input == Input::int8 || input == Input::uint8; }

constexpr int tile_k_of(Input input) {
  return input == Input::tf32 ? 32 : input == Input::fp8 || is_integer(input) ? 128 : 64;
}

// Whether wgmma can read these elements from an MN-major tile.
constexpr bool transposes_freely(Input input) { return tile_k_of(input) == 64; }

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

// How a k-tile lies there if its lines are not aligned (unaligned_tile.cuh).
struct UnalignedShape {
  static constexpr int vectors = 128;
  static constexpr int terms = 64;

  int size;                // Of an element.
  Major major = Major::k;  // This one takes the most room.

  [[nodiscard]] constexpr int lines() const { return major == Major::k ? vectors : terms; }
  [[nodiscard]] constexpr int line_bytes() const { return vectors * terms / lines() * size; }
  [[nodiscard]] constexpr int pitch() const { return line_bytes() + 16; }
  [[nodiscard]] constexpr int bytes() const { return lines() * pitch(); }
};

// Where a pipeline lies in a block's shared memory: its stages from the start, each a k-tile of A
// and then one of B, and its barriers further on.
struct Stages {
  static constexpr int barrier_bytes = 16;  // For each.

  int count;
  int bytes;  // Of each.
  int a_bytes;
  int barriers;  // Their offset.
};

}  // namespace mm::sm90
