// GPUs and problems that exist only as descriptions.
#pragma once

#include "kernels/kernel.hpp"

namespace mm::test {

inline constexpr Gpu h100{0, 90, 132, 1.98e9, 3.0e12};
inline constexpr Gpu t4{0, 75, 40, 1.59e9, 0.29e12};

// Row-major and tight, at null pointers.
inline Problem described(Type type, std::int64_t m, std::int64_t n, std::int64_t k) {
  const View c = View::row_major(nullptr, type, m, n, n);
  return normalized(
      {View::row_major(nullptr, type, m, k, k), View::row_major(nullptr, type, k, n, n), c, c});
}

}  // namespace mm::test
