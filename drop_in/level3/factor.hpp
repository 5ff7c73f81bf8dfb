// LU with partial pivoting, Cholesky, and their solves, by the same recursion: that of
// LAPACK's getrf2 and potrf2. The backend also has, with LAPACK's meanings:
//
//   std::int64_t getrf(const Factored&, m, n, first_pivot)   returns `info`, as potrf does
//   std::int64_t potrf(const Factored&, Part, order)
//   void swap_rows(const Corner&, cols, first, end, bool backwards)   by those pivots, which count
//   from the corner void shift_pivots(first, end, by)
#pragma once

#include <algorithm>

#include "drop_in/level3/recursion.hpp"

namespace mm::blas {

// A matrix that is factored in place, or has been.
struct Factored {
  matmill_type type;
  Corner a;

  [[nodiscard]] Factored from(std::int64_t index) const { return {type, a.at(index, index)}; }

  // Of rows x cols entries, by one of its triangles.
  [[nodiscard]] Structured solve(Side side, Part part, Op op, Diagonal diagonal, const Corner& c,
                                 std::int64_t rows, std::int64_t cols) const {
    return {.kind = Structured::trsm,
            .type = type,
            .side = side,
            .part = part,
            .op = op,
            .diagonal = diagonal,
            .m = rows,
            .n = cols,
            .alpha = one,
            .a = a,
            .c = c};
  }
};

// What the first half of the columns takes from the rest.
inline Call lu_update(const Factored& matrix, std::int64_t m, std::int64_t n) {
  const std::int64_t half = half_of(std::min(m, n));
  return gemm_call(matrix.type, m - half, n - half, half, minus_one,
                   matrix.a.at(half, 0).as(Op::none), matrix.a.at(0, half).as(Op::none), one,
                   matrix.a.at(half, half));
}

inline Call cholesky_update(const Factored& matrix, Part part, std::int64_t order) {
  const std::int64_t half = half_of(order);
  const bool lower = part == Part::lower;
  const Corner block = lower ? matrix.a.at(half, 0) : matrix.a.at(0, half);
  Call call = gemm_call(matrix.type, order - half, order - half, half, minus_one,
                        block.as(lower ? Op::none : Op::adjoint),
                        block.as(lower ? Op::adjoint : Op::none), one, matrix.a.at(half, half));
  call.routine = call.is_complex() ? Routine::herk : Routine::syrk;
  call.part = part;
  return call;
}

template <class Backend>
bool is_worth(const Call& update, const Backend& backend) {
  return update.k > 0 && backend.gains(update);
}

// Its pivots are the backend's from `first_pivot` on, and count from its own first row.
template <class Backend>
std::int64_t factor_lu(const Factored& matrix, std::int64_t m, std::int64_t n,
                       std::int64_t first_pivot, const Backend& backend) {
  const Call update = lu_update(matrix, m, n);
  if (!is_worth(update, backend)) return backend.getrf(matrix, m, n, first_pivot);
  const std::int64_t half = update.k;
  const std::int64_t middle = first_pivot + half;
  const std::int64_t end = first_pivot + std::min(m, n);
  const std::int64_t early = factor_lu(matrix, m, half, first_pivot, backend);
  const Corner right = matrix.a.at(0, half);
  backend.swap_rows(right, n - half, first_pivot, middle, false);
  recurse(matrix.solve(Side::left, Part::lower, Op::none, Diagonal::unit, right, half, n - half),
          backend);
  backend.multiply(update);
  const std::int64_t late = factor_lu(matrix.from(half), m - half, n - half, middle, backend);
  backend.swap_rows(matrix.a.at(half, 0), half, middle, end, false);
  backend.shift_pivots(middle, end, half);
  return early != 0 || late == 0 ? early : half + late;
}

template <class Backend>
std::int64_t factor_cholesky(const Factored& matrix, Part part, std::int64_t order,
                             const Backend& backend) {
  const Call update = cholesky_update(matrix, part, order);
  if (!is_worth(update, backend)) return backend.potrf(matrix, part, order);
  const std::int64_t half = update.k;
  const std::int64_t rest = order - half;
  if (const std::int64_t early = factor_cholesky(matrix, part, half, backend)) return early;
  recurse(part == Part::lower ? matrix.solve(Side::right, part, Op::adjoint, Diagonal::stored,
                                             matrix.a.at(half, 0), rest, half)
                              : matrix.solve(Side::left, part, Op::adjoint, Diagonal::stored,
                                             matrix.a.at(0, half), half, rest),
          backend);
  backend.multiply(update);
  const std::int64_t late = factor_cholesky(matrix.from(half), part, rest, backend);
  return late == 0 ? 0 : half + late;
}

template <class Backend>
void solve_lu(const Factored& matrix, Op op, const Corner& b, std::int64_t order, std::int64_t cols,
              const Backend& backend) {
  const Structured lower =
      matrix.solve(Side::left, Part::lower, op, Diagonal::unit, b, order, cols);
  const Structured upper =
      matrix.solve(Side::left, Part::upper, op, Diagonal::stored, b, order, cols);
  if (op == Op::none) backend.swap_rows(b, cols, 0, order, false);
  recurse(op == Op::none ? lower : upper, backend);
  recurse(op == Op::none ? upper : lower, backend);
  if (op != Op::none) backend.swap_rows(b, cols, 0, order, true);
}

template <class Backend>
void solve_cholesky(const Factored& matrix, Part part, const Corner& b, std::int64_t order,
                    std::int64_t cols, const Backend& backend) {
  for (const bool first : {true, false}) {
    const Op op = first == (part == Part::lower) ? Op::none : Op::adjoint;
    recurse(matrix.solve(Side::left, part, op, Diagonal::stored, b, order, cols), backend);
  }
}

}  // namespace mm::blas
