// How entries are written.
#pragma once

#include "kernels/common/epilogue.cuh"
#include "kernels/simt/fma/launch.hpp"

namespace mm::fma {

__device__ inline float* entry(const View& view, std::int64_t row, std::int64_t col,
                               std::int64_t matrix) {
  return static_cast<float*>(view.data) + view.offset(row, col, matrix);
}

__device__ inline void write_entry(const Problem& problem, std::int64_t row, std::int64_t col,
                                   std::int64_t matrix, float sum) {
  float values[]{sum};
  apply_epilogue<Scope::linear>(problem, values, [&](const View& view, float(&found)[1]) {
    found[0] = *entry(view, row, col, matrix);
  });
  *entry(problem.dst, row, col, matrix) = values[0];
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
