// What streaming computes before any plug-in has a say: C = alpha * A * B + beta * addend.
#pragma once

#include <cstdint>

#include "core/scalar.hpp"
#include "core/type.hpp"
#include "io/source.hpp"

namespace mm {

// What an addend is rounded to as it is read.
inline Type addend_type(Type input, Type output) {
  return is_integer(output) ? output : finish_type(input, output);
}

struct Product {
  SourcePtr a{};       // m x k.
  SourcePtr b{};       // k x n.
  SourcePtr addend{};  // m x n; null exactly when beta is 0.
  Scalar alpha = 1;
  Scalar beta = 0;
  Type type = Type::f32;      // A and B are rounded to this as they are read.
  Type out_type = Type::f32;  // One that gemm writes, or any of f64 to bf16, or of c64 and c128.
  Precision precision = Precision::automatic;

  [[nodiscard]] std::int64_t m() const { return a->info().rows; }
  [[nodiscard]] std::int64_t n() const { return b->info().cols; }
  [[nodiscard]] std::int64_t k() const { return a->info().cols; }
  [[nodiscard]] Type addend_type() const { return mm::addend_type(type, out_type); }
};

}  // namespace mm
