// What a pairwise job must know of a vector before it forms any sums. All is plain data.
//
// A pair's spread is found as a difference, which cancels if the places that the pair shares lie
// far from the origin. So the origin is moved to a pivot. A mean would not do, since one outlier in
// a place that is not shared could drag it anywhere. The median of a few entries is not moved by
// that, and keeps integers whole.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/pair.hpp"
#include "ops/normalize/equals.hpp"

namespace mm {

struct Origin {
  Pair pivot;
  double scale;  // A power of two that keeps squares in range, or NaN if the vector has no results.
  std::uint64_t fingerprint;

  template <class Value>
  [[nodiscard]] MM_HOST_DEVICE Value distance_to(Value x) const {
    return x * scale - from_pair<Value>(pivot) * scale;
  }
};

// Of the entries that have been seen, in any order. All zeros stands for none.
struct Outline {
  static constexpr int samples = 5;

  std::array<Pair, samples> values;
  std::array<std::uint64_t, samples> ranks;  // Of their places, and 0 where there is none.
  double largest;                            // Infinite if any entry is not finite.
  Pair one;                                  // Any entry.
  std::uint64_t fingerprint;
  int kinds;  // Of entries: 0, 1, or 2 for more.

  MM_HOST_DEVICE void add(Pair x, std::int64_t place, bool conjugated = false) {
    const bool finite = std::isfinite(x.real) && std::isfinite(x.imag);
    note(finite ? largest_part(x) : INFINITY, x, 1);
    fingerprint += fingerprint_term(x, place, conjugated);
    const std::uint64_t rank = static_cast<std::uint64_t>(place + 1) * 0x9e3779b97f4a7c15;
    for (int i = 0; i < samples; ++i) {
      if (place % samples == i) offer(i, x, rank);
    }
  }

  MM_HOST_DEVICE void add(const Outline& other) {
    if (other.kinds > 0) note(other.largest, other.one, other.kinds);
    fingerprint += other.fingerprint;
    for (int i = 0; i < samples; ++i) offer(i, other.values[i], other.ranks[i]);
  }

  // Whether it is zero, or constant if it is to be centred.
  [[nodiscard]] MM_HOST_DEVICE bool is_flat(bool centers) const {
    return std::isfinite(largest) && (centers ? kinds < 2 : largest == 0);
  }

  [[nodiscard]] MM_HOST_DEVICE Origin origin(bool centers) const {
    if (!std::isfinite(largest)) return {{}, NAN, fingerprint};
    const int exponent = largest == 0 ? 0 : 256 - std::ilogb(largest);
    return {centers ? median() : Pair{}, std::ldexp(1.0, exponent < 1000 ? exponent : 1000),
            fingerprint};
  }

 private:
  MM_HOST_DEVICE void note(double size, Pair x, int more) {
    largest = size > largest ? size : largest;
    const bool differs = kinds > 0 && (x.real != one.real || x.imag != one.imag);
    kinds = differs || kinds > 1 ? 2 : more;
    one = x;
  }

  MM_HOST_DEVICE void offer(int i, Pair x, std::uint64_t rank) {
    if (rank <= ranks[i]) return;
    ranks[i] = rank;
    values[i] = x;
  }

  // The sample with the others most evenly on either side.
  [[nodiscard]] MM_HOST_DEVICE Pair median() const {
    Pair best{};
    int least = 4 * samples;
    for (int i = 0; i < samples; ++i) {
      int real = 0;
      int imag = 0;
      for (int j = 0; j < samples; ++j) {
        if (ranks[j] == 0) continue;
        real += int{values[j].real > values[i].real} - int{values[j].real < values[i].real};
        imag += int{values[j].imag > values[i].imag} - int{values[j].imag < values[i].imag};
      }
      const int lopsided = (real < 0 ? -real : real) + (imag < 0 ? -imag : imag);
      const bool nearer_zero = lopsided == least && largest_part(values[i]) < largest_part(best);
      if (ranks[i] == 0 || !(lopsided < least || nearer_zero)) continue;
      least = lopsided;
      best = values[i];
    }
    return best;
  }
};

// A spread below this share of the squares about the pivot cannot be told from rounding.
inline double least_spread(std::int64_t length) {
  return std::max(0x1p-36, 0x1p-50 * static_cast<double>(length));
}

}  // namespace mm
