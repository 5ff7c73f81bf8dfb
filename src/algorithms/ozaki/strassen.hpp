// One level of Strassen's recursion, on planes of residues: seven products of quadrants in place of
// eight. Sums modulo p are exact and are still bytes, so C gets the same residues, and the same
// bits. It needs no CUDA header.
#pragma once

#include "algorithms/ozaki/moduli.hpp"

namespace mm::ozaki::strassen {

inline constexpr int quadrants = 4;
inline constexpr int products = 7;

MM_HOST_DEVICE Pair plus(Pair x, Pair y, std::uint32_t p) { return wrapped(x + y, p); }
MM_HOST_DEVICE Pair minus(Pair x, Pair y, std::uint32_t p) {
  return wrapped(x + p * 0x10001 - y, p);
}

// An operand's factor in each product. `which` is 0 for A and 1 for B, and quadrant 2v + t has half
// v of the vectors and half t of the terms.
MM_HOST_DEVICE std::array<Pair, products> factors(int which, const Pair (&x)[quadrants],
                                                  std::uint32_t p) {
  if (which == 0) {
    return {plus(x[0], x[3], p),  plus(x[2], x[3], p), x[0], x[3], plus(x[0], x[1], p),
            minus(x[2], x[0], p), minus(x[1], x[3], p)};
  }
  return {plus(x[0], x[3], p),  x[0], minus(x[2], x[3], p),
          minus(x[1], x[0], p), x[3], plus(x[0], x[2], p),
          plus(x[1], x[3], p)};
}

// Quadrant 2r + c of C has half r of its rows and half c of its columns.
MM_HOST_DEVICE std::array<Pair, quadrants> results(const Pair (&m)[products], std::uint32_t p) {
  return {plus(plus(m[0], m[3], p), minus(m[6], m[4], p), p), plus(m[2], m[4], p),
          plus(m[1], m[3], p), plus(plus(m[0], m[2], p), minus(m[5], m[1], p), p)};
}

}  // namespace mm::ozaki::strassen
