// A call of gemm, syrk or herk, whatever its spelling, in Fortran's column-major terms.
#pragma once

#include <matmill/matmill.h>

#include <cstdint>

namespace mm::blas {

enum class Routine { gemm, syrk, herk };

// `conjugate`, without a transpose, is an extension of OpenBLAS's.
enum class Op { none, transpose, adjoint, conjugate, invalid };

enum class Part { whole, lower, upper, invalid };

enum class Order { fortran, by_columns, by_rows, invalid };

struct Factor {
  Op op;
  const void* data;
  std::int64_t ld;

  [[nodiscard]] bool transposed() const { return op == Op::transpose || op == Op::adjoint; }
  [[nodiscard]] bool conjugated() const { return op == Op::adjoint || op == Op::conjugate; }
};

// C = alpha * op(A) * op(B) + beta * C, in one part of C. For syrk and herk, B is A again.
struct Call {
  Routine routine;
  matmill_type type;
  Order order;  // The caller's. A call by rows is held as its transpose.
  Part part;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  matmill_scalar alpha;
  Factor a;
  Factor b;
  matmill_scalar beta;
  void* c;
  std::int64_t ldc;

  [[nodiscard]] bool is_complex() const { return type == MATMILL_C64 || type == MATMILL_C128; }
  [[nodiscard]] bool is_double() const { return type == MATMILL_F64 || type == MATMILL_C128; }
  [[nodiscard]] std::int64_t entry_bytes() const {
    return std::int64_t{is_double() ? 8 : 4} * (is_complex() ? 2 : 1);
  }
};

constexpr bool equals(matmill_scalar scalar, double value) {
  return scalar.real == value && scalar.imag == 0;
}

}  // namespace mm::blas
