// Tensor cores truncate as they add, so their error grows in step with k and always toward zero.
#pragma once

#include <cstdint>

#include "core/problem.hpp"

namespace mm {

// How many 16-bit products they may sum before the sum has to move to an ordinary f32 accumulator,
// if that error is to stay below the error that the result's type has anyway.
constexpr std::int64_t longest_tensor_sum(Type final_type) {
  switch (final_type) {
    case Type::bf16: return 131072;
    case Type::f16: return 16384;
    default: return 128;
  }
}

// The same for TF32 inputs, whose own rounding is that of f16 but which go 8 to a step, not 16.
inline constexpr std::int64_t longest_tf32_sum = longest_tensor_sum(Type::f16) / 2;

// Why they may not stand in for f32 arithmetic, or null. Below a k of 128, plain arithmetic has the
// tighter bound.
inline const char* refusal_to_emulate(const Problem& problem) {
  if (problem.type() != Type::f32) return "it takes f32";
  if (problem.precision == Precision::strict) return "tensor cores are not strict IEEE";
  return problem.precision != Precision::tf32 && problem.k() < 128 ? "it needs k >= 128" : nullptr;
}

}  // namespace mm
