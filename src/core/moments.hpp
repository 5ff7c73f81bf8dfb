// The statistics that normalise a panel, and how its entries are read through them. A panel's rows
// are vectors, and its columns features. All is plain data, so a kernel can take it.
//
// A mean is kept as the distance from one of the line's own entries. So a large mean costs the
// spread no digits, and a constant line's spread is exactly 0.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "core/pair.hpp"
#include "core/view.hpp"

namespace mm {

// Of the entries of one line that have been seen. All zeros stands for none.
struct Moments {
  double count;
  Pair pivot;
  Pair mean;      // Less the pivot.
  double spread;  // The sum of squared distances from the mean; once settled, the factor to apply.

  template <class Value>
  [[nodiscard]] MM_HOST_DEVICE Value applied_to(Value x) const {
    return (x - from_pair<Value>(pivot) - from_pair<Value>(mean)) * spread;
  }
};

// Of both sets of entries, by the formula of Chan, Golub and LeVeque.
MM_HOST_DEVICE Moments merged(const Moments& x, const Moments& y) {
  if (x.count == 0 || y.count == 0) return x.count == 0 ? y : x;
  const double count = x.count + y.count;
  const double share = y.count / count;
  const Pair gap = (y.pivot - x.pivot) + (y.mean - x.mean);
  return {count, x.pivot, x.mean + gap * share,
          x.spread + y.spread + squared(gap) * (x.count * share)};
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
      x = standardizes ? Value{} : from_pair<Value>(features[col].pivot + features[col].mean);
    } else if (features != nullptr && standardizes) {
      x = features[col].applied_to(x);
    }
    return vectors != nullptr ? vectors[row].applied_to(x) : x;
  }
};

// What settled moments do to a line.
enum class Goal { center, cosine, correlation, unit_variance };

// Adds each row of a reading to its moments. Missing entries that it cannot fill in are skipped.
struct Survey {
  Reading reading;
  Moments* moments;  // One for each row.
  bool first;        // They start from nothing.
  bool last;         // They are then whole, and are settled.
  Goal goal;
  std::int64_t length;          // Of a whole line, over all panels.
  std::int8_t* flat = nullptr;  // If not null, gets 1 for each row that cannot have a length of 1.

  // Of up to `most` entries of a row, which are `step` apart from column `col` on. They are gone
  // over twice, so that even an outlier costs the spread no digits.
  template <class Value, std::size_t most>
  [[nodiscard]] MM_HOST_DEVICE Moments run(std::array<Value, most> entries, std::int64_t row,
                                           std::int64_t col, std::int64_t step) const {
    std::array<bool, most> counts{};
    int count = 0;
    Value pivot{};
    Value sum{};
    for (std::size_t i = 0; i < most; ++i, col += step) {
      counts[i] = col < reading.panel.cols &&
                  (reading.features != nullptr || !reading.is_missing(entries[i]));
      if (!counts[i]) continue;
      const Value x = reading.entry(entries[i], row, col);
      if (count++ == 0) pivot = x;
      entries[i] = x - pivot;
      sum = sum + entries[i];
    }
    if (count == 0) return {};
    const Value mean = sum * (1.0 / count);
    double spread = 0;
    for (std::size_t i = 0; i < most; ++i) spread += counts[i] ? squared(entries[i] - mean) : 0;
    return {static_cast<double>(count), to_pair(pivot), to_pair(mean), spread};
  }

  // Takes all that this panel has of a row.
  MM_HOST_DEVICE void record(std::int64_t row, const Moments& found) const {
    Moments all = first ? found : merged(moments[row], found);
    if (last && goal == Goal::cosine) {
      all = {all.count, {}, {}, all.spread + all.count * squared(all.pivot + all.mean)};
    }
    if (last && flat != nullptr && all.spread == 0) flat[row] = 1;
    if (last) all.spread = factor_for(all.spread);
    moments[row] = all;
  }

 private:
  [[nodiscard]] MM_HOST_DEVICE double factor_for(double squares) const {
    if (goal == Goal::center) return 1;
    if (squares == 0 && goal == Goal::unit_variance) return 0;
    if (squares == 0 || std::isinf(squares)) return NAN;
    return (goal == Goal::unit_variance ? ::sqrt(static_cast<double>(length)) : 1) /
           ::sqrt(squares);
  }
};

}  // namespace mm
