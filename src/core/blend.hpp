// What turns a block's whole sums into its result, where the products could not do that:
//
//   dst = alpha * sums + beta * addend
//
// The arithmetic is in f64, and is rounded once. If dst is an integer, so is all else, and the
// arithmetic wraps. Plain data, so a kernel can take it.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/pair.hpp"
#include "core/view.hpp"

namespace mm {

struct Blend {
  View dst;     // One matrix, of no 8-bit type. It is `sums` or `addend`, or is apart from both.
  View sums;    // Complex if dst is. Any strides.
  View addend;  // Likewise. Not read when beta is 0.
  Scalar alpha = 1;
  Scalar beta = 0;

  // The sums are products of unit vectors, so any that rounding took past 1 in size are put back.
  bool bounded = false;

  // Sum (i, j) is that of a unit vector with itself if j - i is this. It is then 1, unless NaN.
  std::int64_t unit_diagonal = INT64_MAX;

  template <class Value>
  [[nodiscard]] MM_HOST_DEVICE Value entry(Value sum, Value added, std::int64_t row,
                                           std::int64_t col) const {
    if constexpr (std::is_integral_v<Value>) {
      const auto whole = [](Scalar x) -> std::uint64_t { return static_cast<Value>(x.real); };
      const std::uint64_t wrapped = whole(alpha) * sum + whole(beta) * added;
      return dst.type == Type::i32 ? static_cast<std::int32_t>(wrapped)
                                   : static_cast<Value>(wrapped);
    } else {
      if (bounded && col - row == unit_diagonal && squared(sum) >= 0)
        sum = from_pair<Value>({1, 0});
      if (bounded && squared(sum) > 1) sum = direction_of(sum);
      return beta == 0 ? scaled_by(alpha, sum) : scaled_by(alpha, sum) + scaled_by(beta, added);
    }
  }

 private:
  static MM_HOST_DEVICE double direction_of(double x) { return x < 0 ? -1 : 1; }
  static MM_HOST_DEVICE Pair direction_of(Pair x) {
    const double size = ::sqrt(squared(x));
    return {x.real / size, x.imag / size};
  }
};

}  // namespace mm
