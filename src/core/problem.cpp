#include "core/problem.hpp"

namespace mm {
namespace {

// Applies `change` to each view that has dst's shape.
template <class Change>
void change_outputs(Problem& problem, const Change& change) {
  problem.addend = change(problem.addend);
  problem.dst = change(problem.dst);
  Epilogue& epilogue = problem.epilogue;
  for (View* view : {&epilogue.scale_a, &epilogue.scale_b, &epilogue.bias}) {
    if (view->data != nullptr) *view = change(*view);
  }
}

// Not inlined: g++ 12's vectoriser drops a pair of round trips through float.
[[gnu::noinline]] float to_float(double x) { return static_cast<float>(x); }

}  // namespace

Problem Problem::block(std::int64_t row, std::int64_t col, std::int64_t height,
                       std::int64_t width) const {
  Problem part = *this;
  part.a = a.block(k() > 0 ? row : 0, 0, height, k());  // With no k, a and b may be null.
  part.b = b.block(0, k() > 0 ? col : 0, k(), width);
  change_outputs(part, [&](const View& view) { return view.block(row, col, height, width); });
  part.epilogue.diagonal += row - col;
  part.needed.diagonal += row - col;
  if (height != m() || width != n()) part.epilogue.filter = nullptr;
  return part;
}

Problem Problem::matrices(std::int64_t first, std::int64_t count) const {
  Problem part = *this;
  part.a = a.matrices(k() > 0 ? first : 0, count);
  part.b = b.matrices(k() > 0 ? first : 0, count);
  change_outputs(part, [&](const View& view) { return view.matrices(first, count); });
  return part;
}

Scalar rounded_for(Scalar scalar, Type input, Type output) {
  if (real_type(finish_type(input, output)) != Type::f32) return scalar;
  return {to_float(scalar.real), to_float(scalar.imag)};
}

Problem normalized(Problem problem) {
  Epilogue& epilogue = problem.epilogue;
  for (Scalar* scalar : {&problem.alpha, &problem.beta}) {
    *scalar = rounded_for(*scalar, problem.type(), problem.dst.type);
  }
  if (problem.alpha == 0 || problem.k() == 0) {
    problem.alpha = 0;
    problem.a.cols = problem.b.rows = 0;
    problem = problem.unscaled();
  }
  if (epilogue.triangle != Triangle::both) problem.needed = {epilogue.triangle, epilogue.diagonal};
  if (problem.beta == 0) problem.addend = problem.dst;
  for (View* view : {&problem.a, &problem.b, &problem.addend, &problem.dst, &epilogue.scale_a,
                     &epilogue.scale_b, &epilogue.bias}) {
    if (view->rows == 1) view->row_stride = 0;
    if (view->cols == 1) view->col_stride = 0;
    if (view->batch == 1) view->batch_stride = 0;
  }
  return problem.dst.runs_along_rows() ? problem : problem.transposed();
}

}  // namespace mm
