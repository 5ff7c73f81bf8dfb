#include "core/problem.hpp"

namespace mm {

Problem normalized(Problem problem) {
  if (sum_type(problem.type()) == Type::f32) {
    problem.alpha = static_cast<float>(problem.alpha);
    problem.beta = static_cast<float>(problem.beta);
  }
  if (problem.alpha == 0 || problem.k() == 0) {
    problem.alpha = 0;
    problem.a.cols = problem.b.rows = 0;
  }
  if (problem.beta == 0) problem.addend = problem.dst;
  for (View* view : {&problem.a, &problem.b, &problem.addend, &problem.dst}) {
    if (view->rows == 1) view->row_stride = 0;
    if (view->cols == 1) view->col_stride = 0;
    if (view->batch == 1) view->batch_stride = 0;
  }
  return problem.dst.runs_along_rows() ? problem : problem.transposed();
}

}  // namespace mm
