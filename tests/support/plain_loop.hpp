#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "support/trial.hpp"

namespace matmill::test {

// The exact product, and the Frobenius error of a plain loop of f32 multiply-adds.
struct PlainLoop {
  explicit PlainLoop(const Trial& trial)
      : PlainLoop(trial.a.initial_values(), trial.b.initial_values()) {}

  PlainLoop(const Matrix& a, const Matrix& b)
      : exact({Type::f32, Type::f64}, 0, 1, a, b, 0, Matrix()) {
    const Matrix sums(exact.low().extent());
    for_each_span(sums.extent(), a.extent().cols, [&](const Span& span) {
      std::array<float, Span::longest> sum{};
      for (Index p = 0; p < a.extent().cols; ++p) {
        for (Index j = span.begin; j < span.end; ++j) {
          // The product is exact in f64, as it is inside a fused multiply-add.
          sum[j - span.begin] = static_cast<float>(sum[j - span.begin] + a(span.row, p) * b(p, j));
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
