// The pass that turns a block's whole sums into its result, where the products could not do that:
//
//   dst = alpha * sums + beta * addend
//
// The arithmetic is in f64, and is rounded once. If dst is an integer, so is all else, and the
// arithmetic wraps.
#pragma once

#include <cstdint>

#include "core/pair.hpp"
#include "stream/execute/pass.hpp"

namespace mm {

struct Blend {
  View dst;     // One matrix, of no 8-bit type. It is `sums` or `addend`, or is apart from both.
  View sums;    // Complex if dst is. Any strides.
  View addend;  // Likewise. Not read when beta is 0.
  Scalar alpha = 1;
  Scalar beta = 0;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const { return {dst, sums, addend}; }

  template <class Value>
  [[nodiscard]] MM_HOST_DEVICE Value entry(Value sum, Value added) const {
    if constexpr (std::is_integral_v<Value>) {
      const auto whole = [](Scalar x) -> std::uint64_t { return static_cast<Value>(x.real); };
      const std::uint64_t wrapped = whole(alpha) * sum + whole(beta) * added;
      return dst.type == Type::i32 ? static_cast<std::int32_t>(wrapped)
                                   : static_cast<Value>(wrapped);
    } else {
      return beta == 0 ? scaled_by(alpha, sum) : scaled_by(alpha, sum) + scaled_by(beta, added);
    }
  }
};

// Sets a row of bytes to zero, up to the next multiple of 4.
inline void clear(Queue& queue, const View& bytes) {
  const View words = View::row_major(bytes.data, Type::i32, 1, ceil_div(bytes.cols, 4), 0);
  enqueue(queue, Blend{.dst = words, .sums = words, .addend = {}, .alpha = 0});
}

}  // namespace mm
