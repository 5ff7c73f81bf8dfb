// A sum with about twice the precision of f64.
#pragma once

#include <cmath>

#include "core/portable.hpp"

namespace mm::bench {

struct DoubleDouble {
  double high = 0;
  double low = 0;

  MM_HOST_DEVICE void add(const DoubleDouble& term) {
    const double next = high + term.high;
    const double moved = next - high;
    low += (high - (next - moved)) + (term.high - moved) + term.low;
    high = next;
  }

  MM_HOST_DEVICE void add_product(double a, double b) {
    const double term = fma(a, b, 0.0);  // Not a * b, which could be fused with a later sum.
    add({term, fma(a, b, -term)});
  }
};

}  // namespace mm::bench
