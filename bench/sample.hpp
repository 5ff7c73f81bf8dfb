// Measures a result's error on a grid of its entries, against sums kept in double-double. The grid
// is finer than any kernel's tile, and includes the last row and column.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/problem.hpp"

namespace mm::bench {

struct Sample {
  double error;
  double exact;
  double size;  // The entry of |A| |B|.
};

class SampleGrid {
 public:
  explicit SampleGrid(const Problem& problem)
      : down_(points_on(problem.m())), across_(points_on(problem.n())) {}

  [[nodiscard]] MM_HOST_DEVICE std::int64_t size() const { return down_ * across_; }

  // read(view, offset) gives an element as a double.
  template <class Read>
  MM_HOST_DEVICE Sample take(const Problem& problem, std::int64_t index, Read read) const {
    const std::int64_t row = spread(index % down_, down_, problem.m());
    const std::int64_t col = spread(index / down_, across_, problem.n());
    const std::int64_t matrix = spread(index, size(), problem.batch());
    double sum = 0;
    double lost = 0;
    double magnitudes = 0;
    // Rounding a subnormal to TF32 errs as much as rounding the least normal number does.
    const double least = problem.precision == Precision::tf32 ? 0x1p-126 : 0;
    for (std::int64_t i = 0; i < problem.k(); ++i) {
      const double a = read(problem.a, problem.a.offset(row, i, matrix));
      const double b = read(problem.b, problem.b.offset(i, col, matrix));
      const double term = fma(a, b, 0.0);  // Not a * b, which could be fused with the next line.
      const double next = sum + term;
      const double moved = next - sum;
      lost += (sum - (next - moved)) + (term - moved) + fma(a, b, -term);
      sum = next;
      if (term != 0) magnitudes += fmax(fabs(a), least) * fmax(fabs(b), least);
    }
    return {read(problem.dst, problem.dst.offset(row, col, matrix)) - sum - lost, sum, magnitudes};
  }

 private:
  static std::int64_t points_on(std::int64_t length) {
    return length <= 64 ? length : 64 + length / 60;
  }

  MM_HOST_DEVICE static std::int64_t spread(std::int64_t point, std::int64_t points,
                                            std::int64_t length) {
    return points == 1 ? 0 : point * (length - 1) / (points - 1);
  }

  std::int64_t down_;
  std::int64_t across_;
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
    errors += sample.error * sample.error;
    values += sample.exact * sample.exact;
    if (sample.error != 0) worst = std::max(worst, std::abs(sample.error) / sample.size);
  }
  return {errors == 0 ? 0 : std::sqrt(errors / values), worst};
}

}  // namespace mm::bench
