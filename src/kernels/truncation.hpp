// Tensor cores truncate as they add, so their error grows in step with k and always toward zero.
#pragma once

#include <cstdint>

#include "core/type.hpp"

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

}  // namespace mm
