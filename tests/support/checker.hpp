// The one judge of a product.
//
// It forms x = alpha A B + beta C in f64 (long double for f64), and s = |alpha| |A| |B| + |beta|
// |C|. A right result holds x within `sum_error * s` before it is rounded, once, to the output
// type. Rounding is monotonic, so each entry must lie between the two ends of that range, rounded.
#pragma once

#include <gtest/gtest.h>
#include <matmill/matmill.hpp>

#include "support/matrix.hpp"

namespace matmill::test {

struct Types {
  Type in;
  Type out;
};

double unit_roundoff(Type type);

// The classical bound for k additions, the two scalings and the last addition. For 16-bit inputs a
// step may err by a whole unit in the last place, since tensor cores truncate.
double classical_error(Type input, Index k);

class Checker {
 public:
  // The BLAS rules apply: C is not read if beta is 0, nor A and B if alpha is 0. A sum_error of 0
  // asks for the correctly rounded result.
  Checker(Types types, double sum_error, double alpha, const Matrix& a, const Matrix& b,
          double beta, const Matrix& c, Index batch = 1);

  // NaN passes only where the exact result is NaN, and nothing else passes there.
  [[nodiscard]] testing::AssertionResult operator()(const Matrix& result) const;

  [[nodiscard]] const Matrix& low() const { return low_; }
  [[nodiscard]] const Matrix& high() const { return high_; }

 private:
  Matrix low_;
  Matrix high_;
};

}  // namespace matmill::test
