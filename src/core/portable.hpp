// For the few functions that both host and device code call.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define MM_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define MM_HOST_DEVICE inline
#endif

namespace mm {

// For count >= 0 and step > 0. It cannot overflow.
template <class T, class Step>
MM_HOST_DEVICE constexpr T ceil_div(T count, Step step) {
  return count == 0 ? 0 : static_cast<T>((count - 1) / static_cast<T>(step) + 1);
}

template <class T, class Step>
MM_HOST_DEVICE constexpr T round_up(T count, Step step) {
  return ceil_div(count, step) * static_cast<T>(step);
}

}  // namespace mm
