// Measures a result's error on a grid of its entries, against sums kept in double-double. The grid
// is finer than any kernel's tile, and includes the last row and column.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "bench/data/double_double.hpp"
#include "core/problem.hpp"

namespace mm::bench {

// C is filled with this before a check: NaN in every floating type.
inline constexpr std::byte spoilt{0xff};

// Of a complex entry, `error` and `exact` are magnitudes.
struct Sample {
  double error;
  double exact;
  double size;  // The entry of |A| |B|, and the least normal number.
};

// An entry of A * B, or a part of its sum.
struct Reference {
  DoubleDouble real;
  DoubleDouble imag;
  double size = 0;

  MM_HOST_DEVICE void add(const Reference& part) {
    real.add(part.real);
    imag.add(part.imag);
    size += part.size;
  }
};

// In its methods, read(view, offset) gives a stored element as a Scalar.
class SampleGrid {
 public:
  explicit SampleGrid(const Problem& problem)
      : down_(points_on(problem.m())),
        across_(points_on(problem.n())),
        complex_(is_complex(problem.type())) {}

  [[nodiscard]] MM_HOST_DEVICE std::int64_t size() const { return down_ * across_; }

  // The sum of an entry's terms `first`, `first + step` and so on.
  template <class Read>
  MM_HOST_DEVICE Reference sum(const Problem& problem, std::int64_t index, Read read, int first = 0,
                               int step = 1) const {
    const Place at = place(problem, index);
    // Rounding a subnormal to TF32 errs as much as rounding the least normal number does.
    const double least = problem.precision == Precision::tf32 ? 0x1p-126 : 0;
    Reference total;
    for (std::int64_t i = first; i < problem.k(); i += step) {
      Scalar a = read(problem.a, problem.a.offset(at.row, i, at.matrix));
      Scalar b = read(problem.b, problem.b.offset(i, at.col, at.matrix));
      total.real.add_product(a.real, b.real);
      if (complex_) {
        if (problem.a.conjugate) a.imag = -a.imag;
        if (problem.b.conjugate) b.imag = -b.imag;
        total.real.add_product(-a.imag, b.imag);
        total.imag.add_product(a.real, b.imag);
        total.imag.add_product(a.imag, b.real);
        total.size += hypot(a.real, a.imag) * hypot(b.real, b.imag);
      } else if (a.real * b.real != 0) {
        total.size += fmax(fabs(a.real), least) * fmax(fabs(b.real), least);
      }
    }
    return total;
  }

  template <class Read>
  MM_HOST_DEVICE Sample compare(const Problem& problem, std::int64_t index, Read read,
                                const Reference& exact) const {
    const Place at = place(problem, index);
    const Scalar found = read(problem.dst, problem.dst.offset(at.row, at.col, at.matrix));
    const double error = found.real - exact.real.high - exact.real.low;
    if (!complex_ && !std::isfinite(exact.real.high)) {
      const bool same =
          std::isnan(exact.real.high) ? std::isnan(found.real) : found.real == exact.real.high;
      return {same ? 0 : NAN, 0, 0};
    }
    // A term that underflows errs as much as rounding the least normal number does.
    const double least = problem.type() == Type::f64 ? 0x1p-1022 : 0x1p-126;
    if (!complex_) return {error, exact.real.high, exact.size + least};
    return {hypot(error, found.imag - exact.imag.high - exact.imag.low),
            hypot(exact.real.high, exact.imag.high), exact.size};
  }

  template <class Read>
  [[nodiscard]] Sample take(const Problem& problem, std::int64_t index, Read read) const {
    return compare(problem, index, read, sum(problem, index, read));
  }

 private:
  struct Place {
    std::int64_t row, col, matrix;
  };

  [[nodiscard]] MM_HOST_DEVICE Place place(const Problem& problem, std::int64_t index) const {
    return {spread(index % down_, down_, problem.m()), spread(index / down_, across_, problem.n()),
            spread(index, size(), problem.batch())};
  }

  static std::int64_t points_on(std::int64_t length) {
    return length <= 64 ? length : 64 + length / 60;
  }

  MM_HOST_DEVICE static std::int64_t spread(std::int64_t point, std::int64_t points,
                                            std::int64_t length) {
    return points == 1 ? 0 : point * (length - 1) / (points - 1);
  }

  std::int64_t down_;
  std::int64_t across_;
  bool complex_;
};

// Both are NaN if any entry is. No error at all counts as 0, even where there is nothing to divide
// by.
struct Errors {
  double frobenius = 0;  // The norm of the errors over that of the exact values.
  double worst = 0;      // The largest error of an entry, over its |A| |B|.
};

inline Errors errors_of(std::span<const Sample> samples) {
  double errors = 0;
  double values = 0;
  double worst = 0;
  for (const Sample& sample : samples) {
    if (std::isnan(sample.error)) return {NAN, NAN};
    errors = std::hypot(errors, sample.error);
    values = std::hypot(values, sample.exact);
    if (sample.error != 0) worst = std::max(worst, std::abs(sample.error) / sample.size);
  }
  return {errors == 0 ? 0 : errors / values, worst};
}

}  // namespace mm::bench
