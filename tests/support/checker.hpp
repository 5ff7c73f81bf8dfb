// The one judge of a product.
//
// It forms x = alpha A B + beta C + bias in f64 (double-double for f64), with the scales in alpha,
// and s = |alpha| |A| |B| + |beta| |C| + |bias|. A right result holds x within `sum_error * s`
// before it is activated and then rounded, once, to the output type. Rounding is monotonic, so each
// entry must lie between the two ends of that range, rounded. Each part of a complex entry is held
// to that bound, with |z| taken as the sum of its parts' sizes. An integer result wraps.
#pragma once

#include <gtest/gtest.h>
#include <matmill/matmill.hpp>

#include <complex>

#include "support/matrix.hpp"

namespace matmill::test {

struct Types {
  Type in;
  Type out;
};

double unit_roundoff(Type type);

// The classical bound for k additions, the two scalings and the last addition. For 16-bit inputs a
// step may err by a whole unit in the last place, since tensor cores truncate. Sums of i8 are
// exact, and only their way to a floating-point result counts.
double classical_error(Type input, Index k);

// What tensor cores add to that for fp8. They keep 13 bits below the leading one of a sum, and a
// run of 128 products takes four steps before it moves to f32.
inline constexpr double fp8_tensor_error = 4 * 0x1p-13;

// An empty matrix is absent, and an axis of length one is repeated.
struct Epilogue {
  Matrix bias = Matrix();
  Matrix scale_a = Matrix();
  Matrix scale_b = Matrix();
  Activation activation = Activation::none;
  Triangle triangle = Triangle::both;
};

inline bool is_inside(Triangle triangle, Index row, Index col) {
  return triangle == Triangle::both || (triangle == Triangle::lower ? col <= row : col >= row);
}

class Checker {
 public:
  // The BLAS rules apply: C is not read if beta is 0, nor A and B if alpha is 0. A sum_error of 0
  // asks for the correctly rounded result. Complex matrices are laid out as in Operand.
  Checker(Types types, double sum_error, std::complex<double> alpha, const Matrix& a,
          const Matrix& b, std::complex<double> beta, const Matrix& c, Index batch = 1,
          const Epilogue& epilogue = {});

  // NaN passes only where the exact result is NaN, and nothing else passes there.
  [[nodiscard]] testing::AssertionResult operator()(const Matrix& result) const;

  [[nodiscard]] const Matrix& low() const { return low_; }
  [[nodiscard]] const Matrix& high() const { return high_; }

 private:
  Matrix low_;
  Matrix high_;
};

}  // namespace matmill::test
