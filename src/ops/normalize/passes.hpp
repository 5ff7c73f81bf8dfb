// The passes that measure and rescale a panel, and that clamp a block of cosines.
#pragma once

#include <array>

#include "ops/normalize/equals.hpp"
#include "stream/execute/pass.hpp"

namespace mm {

// What settled moments do to a line.
enum class Goal { center, cosine, correlation, unit_variance, hardy_weinberg, fill };

// Adds each row of a reading to its moments. Missing entries that it cannot fill in are skipped.
struct Measure {
  Reading reading;
  Moments* moments;  // One for each row.
  bool first;        // They start from nothing.
  bool last;         // They are then whole, and are settled.
  Goal goal;
  std::int64_t length;  // Of a whole line, over all panels.
  std::int8_t* zero_norm =
      nullptr;                // If not null, gets 1 for each row that cannot have a length of 1.
  double noise = 0;           // noise_of_mean() for a feature.
  bool fingerprints = false;  // Whether it takes those too, of vectors that lack no entry.
  bool conjugated = false;    // For that, whether they are B's own columns,
  std::int64_t seen = 0;      // and the entries of a line before this panel's.
  View scratch{};             // A row of bytes that it may overwrite.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    const std::int64_t rows = reading.panel.rows;
    return {reading.panel, bytes_of(moments, rows), bytes_of(zero_norm, rows), scratch};
  }

  // Of up to `most` entries of a row, which are `step` apart from column `col` on. They are gone
  // over twice, so that even an outlier costs the spread no digits.
  template <class Value, std::size_t most>
  [[nodiscard]] MM_HOST_DEVICE Moments moments_of(std::array<Value, most> entries, std::int64_t row,
                                                  std::int64_t col, std::int64_t step) const {
    std::array<bool, most> counts{};
    int count = 0;
    Value pivot{};
    double farthest = 0;
    for (std::size_t i = 0; i < most; ++i, col += step) {
      const bool missing = reading.is_missing(entries[i]);
      counts[i] = col < reading.panel.cols && (reading.features != nullptr || !missing);
      if (!counts[i]) continue;
      entries[i] = reading.entry(entries[i], row, col);
      if (count++ == 0) pivot = entries[i];
      const double distance = largest_part(entries[i] - pivot);
      farthest = distance > farthest ? distance : farthest;
    }
    if (count == 0) return {};
    const int range = range_of(farthest);
    Value sum{};
    for (std::size_t i = 0; i < most; ++i) {
      entries[i] = counts[i] ? scaled_difference(entries[i], pivot, range) : Value{};
      sum = sum + entries[i];
    }
    const Value mean = sum * (1.0 / count);
    double spread = 0;
    for (std::size_t i = 0; i < most; ++i) spread += counts[i] ? squared(entries[i] - mean) : 0;
    return {count, range, to_pair(pivot), to_pair(mean), spread};
  }

  [[nodiscard]] MM_HOST_DEVICE std::uint64_t fingerprint_of(double entry, std::int64_t col) const {
    return fingerprint_term(entry, seen + col);
  }
  [[nodiscard]] MM_HOST_DEVICE std::uint64_t fingerprint_of(Pair entry, std::int64_t col) const {
    return fingerprint_term(entry, seen + col, conjugated);
  }

  // Takes all that this panel has of a row.
  MM_HOST_DEVICE void record(std::int64_t row, const Moments& found) const {
    Moments earlier = first ? Moments{} : moments[row];
    const std::int64_t fingerprint = earlier.fingerprint();
    if (fingerprints) earlier.count = seen;
    Moments all = merged(earlier, found);
    if (last && goal == Goal::cosine) all = about_zero(all);
    if (last && is_only_noise(all)) all.spread = 0;
    if (last && zero_norm != nullptr && all.spread == 0) zero_norm[row] = 1;
    if (last) all.spread = factor_for(all);
    if (fingerprints) all.count = fingerprint;
    moments[row] = all;
  }

 private:
  static MM_HOST_DEVICE Moments about_zero(const Moments& given) {
    const int range = std::max(static_cast<int>(given.range), range_of(given.pivot));
    const Moments all = given.in_range(range);
    const double squares = squared(all.pivot * scale_of(range) + all.mean);
    return {all.count, range, {}, {}, all.spread + static_cast<double>(all.count) * squares};
  }

  // Whether a vector would be zero or constant, but for the rounding of its features' means.
  [[nodiscard]] MM_HOST_DEVICE bool is_only_noise(const Moments& all) const {
    return reading.features != nullptr && ::sqrt(all.spread / static_cast<double>(length)) <=
                                              noise * scale_of(static_cast<int>(all.range));
  }

  [[nodiscard]] MM_HOST_DEVICE double factor_for(const Moments& all) const {
    if (goal == Goal::center || goal == Goal::fill) return scale_of(-static_cast<int>(all.range));
    if (goal == Goal::hardy_weinberg) {
      const double mean = all.center().real;
      const double variance = mean * (1 - mean / 2);
      return variance > 0 ? scale_of(-static_cast<int>(all.range)) / ::sqrt(variance) : 0;
    }
    if (all.spread == 0 && goal == Goal::unit_variance) return 0;
    if (all.spread == 0 || std::isinf(all.spread)) return NAN;
    return (goal == Goal::unit_variance ? ::sqrt(static_cast<double>(length)) : 1) /
           ::sqrt(all.spread);
  }
};

// The part of a vector's factor that takes its length to between 2^13 and 2^14. Entries of 8 or 16
// bits are then exact in f16, but for those too small to matter.
MM_HOST_DEVICE double power_of_two_in(double factor) {
  return factor > 0 ? ::ldexp(1.0, ::ilogb(factor) + 14) : 1;
}

// What is left of the factors of some vectors of cosines, for a product's epilogue.
struct KeepScales {
  const Moments* vectors;
  float* scales;
  std::int64_t count;
  bool rescaled;  // Whether their panel has had the powers of two.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {bytes_of(vectors, count), bytes_of(scales, count)};
  }

  MM_HOST_DEVICE void keep(std::int64_t i) const {
    const double factor = vectors[i].spread * scale_of(static_cast<int>(vectors[i].range));
    scales[i] = static_cast<float>(rescaled ? factor / power_of_two_in(factor) : factor);
  }
};

// dst = what the reading's entries become.
struct Rescale {
  View dst;  // f32, f64 or, like the panel, complex.
  Reading reading;
  bool exactly =
      false;  // Then dst has 16 bits, and vectors of cosines get only their powers of two.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {dst, reading.panel, bytes_of(reading.features, dst.cols),
            bytes_of(reading.vectors, dst.rows)};
  }
};

// MatchEquals, for complex vectors.
struct ClampCosines {
  View sums;
  const Moments* rows;
  const Moments* cols;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {sums, bytes_of(rows, sums.rows), bytes_of(cols, sums.cols)};
  }

  [[nodiscard]] MM_HOST_DEVICE Pair entry(Pair sum, std::int64_t i, std::int64_t j) const {
    const bool equal = sum.real > nearly_one && rows[i].fingerprint() == cols[j].fingerprint();
    return equal ? Pair{1, 0} : clamped(sum);
  }
};

}  // namespace mm
