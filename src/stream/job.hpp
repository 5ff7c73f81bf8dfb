// One validated call of multiply or verify: C = alpha * A * B + beta * addend.
#pragma once

#include <cstdint>

#include "core/type.hpp"
#include "io/source.hpp"

namespace mm {

struct Job {
  SourcePtr a;       // m x k.
  SourcePtr b;       // k x n.
  SourcePtr addend;  // m x n; null exactly when beta is 0.
  double alpha = 1;
  double beta = 0;
  Type type = Type::f32;      // A and B are rounded to this as they are read.
  Type out_type = Type::f32;  // Any supported type. The addend is read as sum_type(type).
  Precision precision = Precision::automatic;

  [[nodiscard]] std::int64_t m() const { return a->info().rows; }
  [[nodiscard]] std::int64_t n() const { return b->info().cols; }
  [[nodiscard]] std::int64_t k() const { return a->info().cols; }
};

}  // namespace mm
