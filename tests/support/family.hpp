// Operands from the families of bench/data/families.hpp. Link matmill_families to use them.
#pragma once

#include "bench/data/families.hpp"
#include "support/trial.hpp"

namespace matmill::test {

// For a product of this shape in f32 or f64. Each matrix of a batch has its own seed.
inline Fill from_family(const mm::bench::Family& family, mm::bench::Side side, Shape shape,
                        Type type) {
  return [&family, side, shape, stored = static_cast<mm::Type>(type)](Index row, Index col,
                                                                      Index matrix) {
    const auto seed = static_cast<std::uint64_t>(matrix);
    return side == mm::bench::Side::a
               ? family.entry({side, row, col, shape.m, shape.k, seed, stored})
               : family.entry({side, col, row, shape.n, shape.k, seed, stored});
  };
}

}  // namespace matmill::test
