// The 16-bit formats on the host, and the step from a Type back to a C++ type. Conversions round to
// nearest even, once, and give the same bits as the GPU's for every value but NaN.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/type.hpp"

namespace mm {

struct Half {
  std::uint16_t bits;
};

struct BFloat16 {
  std::uint16_t bits;
};

// The exact value, as float or double.
inline double widen(double x) { return x; }
inline float widen(float x) { return x; }
inline float widen(BFloat16 x) { return std::bit_cast<float>(std::uint32_t{x.bits} << 16U); }

inline float widen(Half x) {
  // Written with masks, not branches, so that loops over it vectorise.
  const std::uint32_t shifted = (x.bits & 0x7fffU) << 13U;
  const std::uint32_t special = -static_cast<std::uint32_t>(shifted >= (0x1fU << 23U));
  const std::uint32_t subnormal = -static_cast<std::uint32_t>(shifted < (1U << 23U));
  const std::uint32_t rebiased =
      shifted + (112U << 23U) + (special & (112U << 23U)) + (subnormal & (1U << 23U));
  const auto implied_one = std::bit_cast<float>(subnormal & (113U << 23U));
  const auto magnitude = std::bit_cast<std::uint32_t>(std::bit_cast<float>(rebiased) - implied_one);
  return std::bit_cast<float>(magnitude | (x.bits & 0x8000U) << 16U);
}

inline BFloat16 to_bfloat16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  const std::uint32_t rounded = bits + 0x7fffU + (bits >> 16U & 1U);
  const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
  return {static_cast<std::uint16_t>((nan ? bits | 0x400000U : rounded) >> 16U)};
}

inline Half to_half(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  // Adding 0.5 lets the adder round a subnormal result into the low bits.
  const std::uint32_t small =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - (126U << 23U);
  const std::uint32_t normal =
      (magnitude - (112U << 23U) + 0xfffU + (magnitude >> 13U & 1U)) >> 13U;
  const std::uint32_t huge = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const std::uint32_t is_small = -static_cast<std::uint32_t>(magnitude < (113U << 23U));
  const std::uint32_t is_huge = -static_cast<std::uint32_t>(magnitude >= (143U << 23U));
  const std::uint32_t result =
      (small & is_small) | (huge & is_huge) | (normal & ~(is_small | is_huge));
  return {static_cast<std::uint16_t>(result | (bits >> 16U & 0x8000U))};
}

// Rounds an inexact value to the neighbour with an odd last bit. Rounding that again, to a format
// at least two bits narrower, is the same as rounding once.
inline float round_to_odd(double x) {
  const auto nearest = static_cast<float>(x);
  if (nearest == x || std::isnan(x)) return nearest;
  const std::uint32_t overshoot = std::abs(nearest) > std::abs(x) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

// Any element type to any other.
template <class To, class From>
To round_to(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_floating_point_v<To>) {
    return static_cast<To>(widen(x));
  } else if constexpr (std::is_same_v<From, double>) {
    return round_to<To>(round_to_odd(x));
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(widen(x));
  } else {
    return to_bfloat16(widen(x));
  }
}

// Calls function(T{}) with the host's C++ type for a supported element type.
template <class Function>
decltype(auto) with_element(Type type, Function&& function) {
  switch (type) {
    case Type::f64: return function(double{});
    case Type::f16: return function(Half{});
    case Type::bf16: return function(BFloat16{});
    default: return function(float{});
  }
}

}  // namespace mm
