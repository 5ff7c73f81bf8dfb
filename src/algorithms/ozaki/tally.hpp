// What is measured of a vector: a row of A or a column of B. It needs no CUDA header.
//
// A complex vector is tallied as the real one of all its parts.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "core/portable.hpp"

namespace mm::ozaki {

// What stands for an entry in the lower bound on |A| |B|. Each part of a complex product has a
// bound of its own, in which both parts of one factor meet one part each of the other. So it is at
// least the smaller part of one times both parts of the other, and `both` may only meet `smaller`.
enum class Measure {
  only,  // For a vector that is all real, or all imaginary.
  smaller,
  both,
};

MM_HOST_DEVICE double measured(Measure measure, double real, double imag) {
  return measure == Measure::smaller ? fmin(fabs(real), fabs(imag)) : fabs(real) + fabs(imag);
}

// What is known of a vector, or of some of its entries.
struct Tally {
  double largest = 0;
  double finest = INFINITY;  // The lowest bit that is set in any entry.
  double sum = 0;            // Of magnitudes.
  double squares = 0;
  int nonzeros = 0;
  unsigned parts = 0;  // Bit 0 for a nonzero real part, and bit 1 for an imaginary one.

  MM_HOST_DEVICE void add(const Tally& other) {
    // A GPU takes twice the instructions for fmax, and neither of these is ever NaN.
    largest = other.largest > largest ? other.largest : largest;
    finest = other.finest < finest ? other.finest : finest;
    sum += other.sum;
    squares += other.squares;
    nonzeros += other.nonzeros;
    parts |= other.parts;
  }

  MM_HOST_DEVICE void add(double entry, unsigned part = 0) {
    const double size = fabs(entry);
    const auto bits = std::bit_cast<std::uint64_t>(size);
    const double lowest = bits << 12U == 0 ? size : size - std::bit_cast<double>(bits & (bits - 1));
    add({size, bits == 0 ? INFINITY : lowest, size, size * size, bits != 0 ? 1 : 0,
         bits != 0 ? 1U << part : 0});
  }

  [[nodiscard]] MM_HOST_DEVICE bool has_one_part() const { return parts == 1 || parts == 2; }

  // Whether it is finite, and no square or product of two scales can leave the range of f64.
  [[nodiscard]] MM_HOST_DEVICE bool in_range() const {
    return sum <= 0x1p400 && (largest >= 0x1p-400 || largest == 0);
  }

  [[nodiscard]] MM_HOST_DEVICE double norm() const { return sqrt(squares); }

  // The squared sine of the angle between the magnitudes of all its `terms` and a constant vector.
  [[nodiscard]] MM_HOST_DEVICE double unevenness(std::int64_t terms) const {
    return squares > 0 ? fmax(1 - sum * sum / (static_cast<double>(terms) * squares), 0.0) : 0;
  }

  // With this reach, no entry is rounded.
  [[nodiscard]] MM_HOST_DEVICE double exact_reach() const { return norm() / finest; }

  // Measures are multiplied by this and rounded down to e5m2. The product of those bytes bounds
  // |A| |B| from below.
  [[nodiscard]] MM_HOST_DEVICE double byte_factor() const {
    return in_range() && largest > 0 ? 28673 / largest : 0;
  }
};

// An entry times its power of two. If that would lose bits, it becomes one that is sure to be
// rounded.
MM_HOST_DEVICE double balanced(double entry, double factor) {
  const double product = entry * factor;
  return entry != 0 && fabs(product) < 0x1p-1022 ? 0x1p-1074 : product;
}

}  // namespace mm::ozaki
