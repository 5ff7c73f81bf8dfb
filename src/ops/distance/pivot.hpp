// A point among some vectors: in each feature, the median of the finite entries of a few of them.
// An outlier does not move it, and integers stay integers about it.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/portable.hpp"

namespace mm {

inline constexpr int pivot_samples = 9;

MM_HOST_DEVICE std::int64_t pivot_sample(int i, std::int64_t vectors) {
  return (2 * i + 1) * vectors / pivot_samples / 2;
}

// entry_of(i) is that of sample i. With none that is finite, it gives 0.
template <class T, class Entry>
MM_HOST_DEVICE T median_of_finite(const Entry& entry_of) {
  std::array<T, pivot_samples> entries{};
  int finite = 0;
  for (int i = 0; i < pivot_samples; ++i) {
    const T x = entry_of(i);
    entries[i] = std::isfinite(x) ? x : std::numeric_limits<T>::quiet_NaN();
    finite += std::isfinite(x) ? 1 : 0;
  }
  T median = 0;
  for (int i = 0; i < pivot_samples; ++i) {
    int below = 0;
    int up_to = 0;
    for (int j = 0; j < pivot_samples; ++j) {
      below += entries[j] < entries[i] ? 1 : 0;
      up_to += entries[j] <= entries[i] ? 1 : 0;
    }
    if (below <= finite / 2 && finite / 2 < up_to) median = entries[i];
  }
  return median;
}

}  // namespace mm
