// Size arithmetic that reports overflow instead of wrapping.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

namespace mm {

inline std::optional<std::int64_t> checked_product(std::initializer_list<std::int64_t> factors) {
  std::int64_t product = 1;
  bool overflowed = false;
  for (const std::int64_t factor : factors) {
    if (factor == 0) return 0;
    overflowed |= __builtin_mul_overflow(product, factor, &product);
  }
  return overflowed ? std::nullopt : std::optional(product);
}

inline std::optional<std::int64_t> checked_sum(std::optional<std::int64_t> a,
                                               std::optional<std::int64_t> b) {
  std::int64_t sum = 0;
  if (!a || !b || __builtin_add_overflow(*a, *b, &sum)) return std::nullopt;
  return sum;
}

}  // namespace mm
