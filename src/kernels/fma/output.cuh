// Which entries a kernel owes, and how one of them is written.
#pragma once

#include "kernels/fma/launch.hpp"

namespace mm::fma {

enum class Duty { none, selected, all };

__device__ inline Duty read_duty(const Selection& selection) {
  if (selection.verdict == nullptr) return Duty::all;
  const Verdict verdict = *selection.verdict;
  if (verdict.gave_up != 0) return Duty::all;
  return verdict.crowded_cells != 0 ? Duty::selected : Duty::none;
}

__device__ inline float* entry(const View& view, std::int64_t row, std::int64_t col,
                               std::int64_t matrix) {
  return static_cast<float*>(view.data) + view.offset(row, col, matrix);
}

__device__ inline bool is_owed(const Selection& selection, std::int64_t row, std::int64_t col,
                               std::int64_t matrix) {
  return selection.in_crowded_cell(row, col, matrix) && selection.has(row, col, matrix);
}

__device__ inline void write_entry(const Output& output, std::int64_t row, std::int64_t col,
                                   std::int64_t matrix, float sum) {
  float value = output.alpha * sum;
  if (output.beta != 0) value = fmaf(output.beta, *entry(output.addend, row, col, matrix), value);
  *entry(output.dst, row, col, matrix) = value;
}

// Four floats that move as one 128-bit access.
struct alignas(16) Quad {
  float at[4];
};

__device__ inline Quad& quad_at(float* address) { return *reinterpret_cast<Quad*>(address); }

__device__ inline Quad quad_at(const float* address) {
  return *reinterpret_cast<const Quad*>(address);
}

// A register's bank is its number's parity, and a quad lies in four registers in order. Storing
// sums with neighbours swapped therefore makes ptxas keep each in the other bank from its value of
// B, so that a multiply-add can read both in one cycle.
__device__ inline Quad swapped_pairs(const float* sums) {
  return {{sums[1], sums[0], sums[3], sums[2]}};
}

}  // namespace mm::fma
