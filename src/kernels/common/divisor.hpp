// Divides by multiplying, as Granlund and Montgomery do, since the tensor cores wait for it.
#pragma once

#include <bit>
#include <cstdint>

#include "core/view.hpp"

namespace mm {

class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int value)
      : value_(value),
        shift_(std::bit_width(static_cast<unsigned>(value) - 1)),
        factor_(static_cast<std::uint32_t>((((1LL << shift_) - value) << 32) / value + 1)) {}

  // Leaves the remainder in x, which is not negative.
  MM_HOST_DEVICE int divide(int& x) const {
    const auto whole = static_cast<std::uint32_t>(x);
    const auto high = static_cast<std::uint32_t>(std::uint64_t{whole} * factor_ >> 32U);
    const auto quotient = static_cast<int>((whole + high) >> shift_);
    x -= quotient * value_;
    return quotient;
  }

 private:
  int value_ = 1;
  int shift_ = 0;
  std::uint32_t factor_ = 1;
};

}  // namespace mm
