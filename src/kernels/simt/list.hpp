// The kernels that run on any GPU, and take every type and stride.
#pragma once

#include "kernels/operation.hpp"

namespace mm {

const Operation& naive_kernel();
const Operation& tiled_kernel();
const Operation& grouped_kernel();
const Operation& dots_kernel();   // Only for real types of 16 bits or more.
const Operation& brief_kernel();  // The same.
const Operation& tiny_kernel();   // Only for small matrices.

// The refusal of those two.
inline const char* unless_wide_real(const Problem& problem) {
  const bool takes = !is_8_bit(problem.type()) && !is_complex(problem.type());
  return takes ? nullptr : "it takes f64, f32, f16 and bf16";
}

double tiled_seconds(const Problem& problem, const Gpu& gpu, std::int64_t tiles, bool in_doubles);
double naive_seconds(const Problem& problem, const Gpu& gpu, std::int64_t blocks);

}  // namespace mm
