// Arithmetic in f64 that host and device code share. A template's `Value` is double, or Pair if the
// entries are complex.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/scalar.hpp"

namespace mm {

// It has no constructor, so that it can lie in a GPU's shared memory.
struct Pair {
  double real;
  double imag;
};

MM_HOST_DEVICE Pair operator+(Pair x, Pair y) { return {x.real + y.real, x.imag + y.imag}; }
MM_HOST_DEVICE Pair operator-(Pair x, Pair y) { return {x.real - y.real, x.imag - y.imag}; }
MM_HOST_DEVICE Pair operator*(Pair x, double y) { return {x.real * y, x.imag * y}; }

MM_HOST_DEVICE double times(double x, double y) { return x * y; }
MM_HOST_DEVICE Pair times(Pair x, Pair y) { return x * y.real + Pair{-x.imag, x.real} * y.imag; }

MM_HOST_DEVICE double squared(double x) { return x * x; }
MM_HOST_DEVICE double squared(Pair x) { return x.real * x.real + x.imag * x.imag; }

MM_HOST_DEVICE double largest_part(double x) { return std::fabs(x); }
MM_HOST_DEVICE double largest_part(Pair x) {
  return std::fabs(std::fabs(x.imag) > std::fabs(x.real) ? x.imag : x.real);
}

// A real factor leaves the parts apart, so an infinite one does not make the other NaN.
MM_HOST_DEVICE double scaled_by(Scalar factor, double x) { return factor.real * x; }
MM_HOST_DEVICE Pair scaled_by(Scalar factor, Pair x) {
  const Pair straight = x * factor.real;
  return factor.imag == 0 ? straight : straight + Pair{-x.imag, x.real} * factor.imag;
}

MM_HOST_DEVICE Pair to_pair(double x) { return {x, 0}; }
MM_HOST_DEVICE Pair to_pair(Pair x) { return x; }

template <class Value>
MM_HOST_DEVICE Value from_pair(Pair x) {
  if constexpr (std::is_same_v<Value, Pair>) {
    return x;
  } else {
    return x.real;
  }
}

}  // namespace mm
