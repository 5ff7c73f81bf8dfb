// What the host knows of the kernels on mma.sync, and what it passes them.
#pragma once

#include <span>

#include "kernels/common/reducer.hpp"
#include "kernels/common/store_path.hpp"
#include "kernels/common/tile_plan.hpp"

namespace mm::mma {

// Turing has no cp.async, smaller instructions, no bf16, and 64 KB of shared memory.
enum class Form { turing, ampere };

inline constexpr int threads = 256;
inline constexpr int line_bytes = 128;  // Of each vector in a stage.

// The operands that one compiled kernel takes.
enum class Input {
  half,   // f16 or bf16.
  hi_lo,  // f16 in planes, as common/hi_lo.hpp has them. A line has as much of each.
  int8,
  magnitudes,  // e5m2, which is widened to f16 in registers.
};

struct Shape {
  Form form;
  Input input;
  int tile_m;
  int tile_n;
  bool promotes;  // Whether each stage's sum moves to an ordinary accumulator.

  [[nodiscard]] constexpr int stages() const { return form == Form::turing ? 2 : 3; }
  [[nodiscard]] constexpr int stage_bytes() const { return (tile_m + tile_n) * line_bytes; }
  [[nodiscard]] constexpr int shared_bytes() const { return stages() * stage_bytes(); }
  [[nodiscard]] constexpr bool transposes() const {
    return input == Input::half || input == Input::hi_lo;
  }

  // The k of a stage.
  [[nodiscard]] constexpr int depth() const {
    return input == Input::hi_lo ? 32 : input == Input::half ? 64 : 128;
  }
};

// An operand with aligned lines. Pitches are in bytes.
struct Source {
  const char* data;
  std::int64_t pitch;
  std::int64_t matrix_pitch;
  std::int64_t plane_pitch;  // From hi to lo.
  int vectors;
  bool along_k;
  // A kernel would keep these in registers, if it worked them out.
  std::int64_t stage_pitch;
  std::int64_t copy_offsets[8];  // Of a thread's copies in a stage, from its first.
};

// A thread's copy i is so many vectors and terms from its first. With hi and lo, the odd copies of
// an MN-major operand are in lo's plane instead.
MM_HOST_DEVICE int vector_of_copy(int i, bool along_k) { return along_k ? 32 * i : i / 2 * 64; }
MM_HOST_DEVICE int term_of_copy(int i, bool along_k, bool planes) {
  return along_k || planes ? 0 : i % 2 * 32;
}

struct Params {
  Source a;
  Source b;
  Problem problem;  // If k is split, its dst is the partial sums.
  tile_plan::Schedule schedule;
  StorePath path;
};

struct Setup {
  const Params& params;
  const Launch& launch;
  bool reduces;
};

using Reduce = void (*)(const Problem&, const SplitK&, const Launch&);

struct Variant {
  const char* name;
  const char* summary;
  Shape shape;
  bool stores;  // Whether it writes dst. If not, k is never split.
  void (*launch)(const Setup&);
  Reduce reduce;  // Null for the usual one.
};

// Those for ordinary products.
template <Form>
std::span<const Variant> variants();

// The most that the current GPU's tensor cores lose of a sum of HiLo's, in units of f32's roundoff
// times the terms' magnitudes, over sums that are built to lose the most. It waits for a stream of
// its own.
template <Form>
float worst_loss();

}  // namespace mm::mma
