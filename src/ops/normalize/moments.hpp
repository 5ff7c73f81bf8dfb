// The statistics that normalise a panel, and how its entries are read through them. A panel's rows
// are vectors, and its columns features. All is plain data, so a kernel can take it.
//
// A mean is kept as the distance from one of the line's own entries. So a large mean costs the
// spread no digits, and a constant line's spread is exactly 0. Very large and very small
// distances are scaled by a power of two, as in Blue's algorithm for norms, so that their squares
// neither overflow nor underflow.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/pair.hpp"
#include "core/view.hpp"

namespace mm {

// The size of a distance: -1 for very small, 1 for very large, and 0 for any between.
template <class Value>
MM_HOST_DEVICE int range_of(Value distance) {
  const double size = largest_part(distance);
  return size < 0x1p-400 ? -1 : size > 0x1p400 ? 1 : 0;
}

MM_HOST_DEVICE double scale_of(int range) { return range < 0 ? 0x1p600 : range > 0 ? 0x1p-600 : 1; }

// x - y in a range's scale. Large values are scaled first, since their difference can overflow.
template <class Value>
MM_HOST_DEVICE Value scaled_difference(Value x, Value y, int range) {
  return range > 0 ? x * scale_of(1) - y * scale_of(1) : (x - y) * scale_of(range);
}

// Of the entries of one line that have been seen. All zeros stands for none.
struct Moments {
  std::int64_t count : 62;
  std::int64_t range : 2;  // The mean and the spread are in its scale.
  Pair pivot;
  Pair mean;      // Less the pivot.
  double spread;  // The sum of squared distances from the mean; once settled, the factor to apply.

  template <class Value>
  [[nodiscard]] MM_HOST_DEVICE Value applied_to(Value x) const {
    const Value distance = scaled_difference(x, from_pair<Value>(pivot), static_cast<int>(range));
    return (distance - from_pair<Value>(mean)) * spread;
  }

  // Between passes, a vector that has a fingerprint (equals.hpp) keeps it in place of its count.
  [[nodiscard]] MM_HOST_DEVICE std::int64_t fingerprint() const { return count; }
  MM_HOST_DEVICE void add_to_fingerprint(std::uint64_t part) {
    count = static_cast<std::int64_t>(static_cast<std::uint64_t>(count) + part);
  }

  // The mean itself.
  [[nodiscard]] MM_HOST_DEVICE Pair center() const {
    return range > 0 ? (pivot * scale_of(1) + mean) * scale_of(-1)
                     : pivot + mean * scale_of(-static_cast<int>(range));
  }

  // The same moments, in the scale of a range that is no lower.
  [[nodiscard]] MM_HOST_DEVICE Moments in_range(int other) const {
    if (other == range) return *this;
    const double ratio = other - range > 1 ? 0 : scale_of(1);
    return {count, other, pivot, mean * ratio, spread * ratio * ratio};
  }
};

// The plans in journals were fitted to their budgets with this size.
static_assert(sizeof(Moments) == 48);

// Of both sets of entries, by the formula of Chan, Golub and LeVeque.
MM_HOST_DEVICE Moments merged(const Moments& some, const Moments& others) {
  if (some.count == 0 || others.count == 0) return some.count == 0 ? others : some;
  const int range =
      std::max(static_cast<int>(some.range > others.range ? some.range : others.range),
               range_of(others.pivot - some.pivot));
  const Moments x = some.in_range(range);
  const Moments y = others.in_range(range);
  const std::int64_t count = x.count + y.count;
  const double share = static_cast<double>(y.count) / static_cast<double>(count);
  const Pair gap = scaled_difference(y.pivot, x.pivot, range) + (y.mean - x.mean);
  return {count, range, x.pivot, x.mean + gap * share,
          x.spread + y.spread + squared(gap) * (static_cast<double>(x.count) * share)};
}

// Rounding moves the mean of this many entries by less than this share of their size.
inline double noise_of_mean(std::int64_t count) {
  return 0x1p-49 * (8 + std::sqrt(static_cast<double>(count)));
}

// A panel in a device's memory, with what is known of it so far.
struct Reading {
  View panel;                         // One matrix, of any input type and any strides.
  const Moments* features = nullptr;  // Settled, one for each column; or null.
  const Moments* vectors = nullptr;   // Likewise, for each row.
  bool standardizes = false;          // Otherwise `features` only fill in what is missing.
  bool has_missing = false;
  double missing = 0;

  template <class Value>
  [[nodiscard]] MM_HOST_DEVICE bool is_missing(Value x) const {
    if (!has_missing) return false;
    const Pair parts = to_pair(x);
    return std::isnan(missing) ? std::isnan(parts.real) || std::isnan(parts.imag)
                               : parts.real == missing && parts.imag == 0;
  }

  // What the entry at (row, col) becomes, given its value.
  template <class Value>
  [[nodiscard]] MM_HOST_DEVICE Value entry(Value x, std::int64_t row, std::int64_t col) const {
    if (features != nullptr && is_missing(x)) {
      x = standardizes ? Value{} : from_pair<Value>(features[col].center());
    } else if (features != nullptr && standardizes) {
      x = features[col].applied_to(x);
    }
    return vectors != nullptr ? vectors[row].applied_to(x) : x;
  }
};

}  // namespace mm
