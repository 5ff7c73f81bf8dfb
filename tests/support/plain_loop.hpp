#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "support/trial.hpp"

namespace matmill::test {

// The exact product, and the Frobenius error of a plain loop of multiply-adds in f32 or f64.
struct PlainLoop {
  explicit PlainLoop(const Trial& trial)
      : PlainLoop(trial.a.initial_values(), trial.b.initial_values(), trial.spec.types.in) {}

  PlainLoop(const Matrix& a, const Matrix& b, Type input = Type::f32)
      : exact({input, Type::f64}, 0, 1, a, b, 0, Matrix()) {
    const Matrix sums(exact.low().extent());
    for_each_span(sums.extent(), a.extent().cols, [&](const Span& span) {
      std::array<double, Span::longest> sum{};
      for (Index p = 0; p < a.extent().cols; ++p) {
        for (Index j = span.begin; j < span.end; ++j) {
          const double next = std::fma(a(span.row, p), b(p, j), sum[j - span.begin]);
          sum[j - span.begin] = input == Type::f64 ? next : static_cast<float>(next);
        }
      }
      std::copy_n(sum.begin(), span.end - span.begin, &sums(span.row, span.begin));
    });
    error = error_of(sums);
  }

  [[nodiscard]] double error_of(const Matrix& result) const {
    double norm = 0;
    for (Index i = 0; i < result.extent().rows; ++i) {
      for (Index j = 0; j < result.extent().cols; ++j) {
        norm = std::hypot(norm, result(i, j) - exact.low()(i, j));
      }
    }
    return norm;
  }

  Checker exact;
  double error = 0;
};

}  // namespace matmill::test
