// GPUs and problems that exist only as descriptions.
#pragma once

#include "kernels/operation.hpp"

namespace mm::test {

inline constexpr Gpu h100{0, &architecture_of(90), 132, 1.98e9, 3.352e12, 50 << 20, 228 << 10, 8};
inline constexpr Gpu a100{0, &architecture_of(80), 108, 1.41e9, 2.039e12, 40 << 20, 164 << 10};
inline constexpr Gpu t4{0, &architecture_of(75), 40, 1.59e9, 0.32e12, 4 << 20, 64 << 10};

// Row-major and tight, at a made-up address.
inline Problem described(Type type, std::int64_t m, std::int64_t n, std::int64_t k) {
  void* const nowhere = reinterpret_cast<void*>(256);  // NOLINT(performance-no-int-to-ptr)
  const View c = View::row_major(nowhere, type, m, n, n);
  return normalized(
      {View::row_major(nowhere, type, m, k, k), View::row_major(nowhere, type, k, n, n), c, c});
}

}  // namespace mm::test
