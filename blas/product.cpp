#include "blas/product.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace mm::blas {
namespace {

// A triangle is covered by strips of this many columns, each a square on the diagonal and a
// rectangle. A narrower strip would upload A more often, and a wider one download more in vain.
constexpr std::int64_t strip_cols = 16384;

struct Window {
  std::int64_t row;
  std::int64_t col;
  std::int64_t rows;
  std::int64_t cols;
};

matmill_view view_of(const Call& call, const Factor& matrix, const Window& window) {
  const std::int64_t row_stride = matrix.transposed() ? matrix.ld : 1;
  const std::int64_t col_stride = matrix.transposed() ? 1 : matrix.ld;
  const std::int64_t first = window.row * row_stride + window.col * col_stride;
  const bool empty = window.rows == 0 || window.cols == 0;
  return {.struct_size = sizeof(matmill_view),
          .data = static_cast<const char*>(matrix.data) + (empty ? 0 : first * call.entry_bytes()),
          .type = call.type,
          .conjugate = call.is_complex() && matrix.conjugated() ? 1 : 0,
          .rows = window.rows,
          .cols = window.cols,
          .row_stride = row_stride,
          .col_stride = col_stride,
          .batch = 0,
          .batch_stride = 0};
}

// c = sums + beta * c, for `count` real numbers, which are pairs if beta is not real.
template <class Real>
void add_scaled(Real* c, const Real* sums, std::int64_t count, matmill_scalar beta) {
  const auto real = static_cast<Real>(beta.real);
  const auto imag = static_cast<Real>(beta.imag);
  if (equals(beta, 0)) {
    std::memcpy(c, sums, static_cast<std::size_t>(count) * sizeof(Real));
  } else if (beta.imag == 0) {
    for (std::int64_t i = 0; i < count; ++i) c[i] = sums[i] + real * c[i];
  } else {
    for (std::int64_t i = 0; i < count; i += 2) {
      const Real x = c[i];
      const Real y = c[i + 1];
      c[i] = sums[i] + (real * x - imag * y);
      c[i + 1] = sums[i + 1] + (real * y + imag * x);
    }
  }
}

// A sink that adds beta * C on the host, and only in the call's part of C. So C is never uploaded,
// and it is known just when C first changes.
struct Merger {
  const Call& call;
  Window window;
  std::atomic<bool> has_written = false;

  template <class Real>
  static std::int32_t write(const matmill_view* block, std::int64_t row, std::int64_t col,
                            void* user) {
    Merger& self = *static_cast<Merger*>(user);
    const Call& call = self.call;
    const std::int64_t reals = call.is_complex() ? 2 : 1;
    const std::int64_t top = self.window.row + row;
    self.has_written = true;
    for (std::int64_t index = 0; index < block->cols; ++index) {
      const std::int64_t j = self.window.col + col + index;
      const std::int64_t begin = call.part == Part::lower ? std::max(top, j) : top;
      const std::int64_t end =
          std::min(top + block->rows, call.part == Part::upper ? j + 1 : call.m);
      if (begin >= end) continue;
      Real* c = static_cast<Real*>(call.c) + j * call.ldc * reals;
      const Real* sums = static_cast<const Real*>(block->data) + index * block->col_stride * reals;
      add_scaled(c + begin * reals, sums + (begin - top) * reals, (end - begin) * reals, call.beta);
      if (call.routine == Routine::herk && j >= begin && j < end) c[2 * j + 1] = 0;
    }
    return 0;
  }
};

matmill_status open_sink(const Library& matmill, Merger& merger, matmill_sink** sink) {
  const Call& call = merger.call;
  if (call.part == Part::whole && equals(call.beta, 0)) {
    const matmill_view c = view_of(call, {Op::none, call.c, call.ldc}, merger.window);
    return matmill.sink_memory(&c, sink);
  }
  matmill_custom_sink custom{};
  custom.struct_size = sizeof custom;
  custom.write = call.is_double() ? Merger::write<double> : Merger::write<float>;
  custom.user = &merger;
  custom.column_major = 1;
  custom.concurrent = 1;
  return matmill.sink_custom(&custom, sink);
}

void form(const Library& matmill, const Call& call, const char* device, const Window& window,
          Outcome& outcome) {
  if (window.rows == 0 || window.cols == 0 || outcome.status != MATMILL_OK) return;
  const std::int64_t k = equals(call.alpha, 0) ? 0 : call.k;
  const matmill_view a_view = view_of(call, call.a, {window.row, 0, window.rows, k});
  const matmill_view b_view = view_of(call, call.b, {0, window.col, k, window.cols});
  Merger merger{call, window};
  matmill_multiply_options options{};
  options.struct_size = sizeof options;
  options.alpha = &call.alpha;
  options.device = device;
  matmill_report report{};
  report.struct_size = sizeof report;

  matmill_source* a = nullptr;
  matmill_source* b = nullptr;
  matmill_sink* c = nullptr;
  matmill_status& status = outcome.status;
  status = matmill.source_memory(&a_view, &a);
  if (status == MATMILL_OK) status = matmill.source_memory(&b_view, &b);
  if (status == MATMILL_OK) status = open_sink(matmill, merger, &c);
  // A complex syrk does not conjugate, and so is no Gram matrix.
  const bool gram = call.part != Part::whole && window.row == window.col &&
                    (call.routine == Routine::herk || !call.is_complex());
  if (status == MATMILL_OK) {
    status =
        gram ? matmill.gram(a, c, &options, &report) : matmill.multiply(a, b, c, &options, &report);
  }
  matmill.sink_destroy(c);
  matmill.source_destroy(b);
  matmill.source_destroy(a);

  outcome.spoiled |= merger.has_written && !equals(call.beta, 0);
  outcome.kernel = report.kernel;
  outcome.seconds += report.seconds;
}

}  // namespace

Outcome product(const Library& matmill, const Call& call, const char* device) {
  Outcome outcome;
  if (call.part == Part::whole) form(matmill, call, device, {0, 0, call.m, call.n}, outcome);
  for (std::int64_t col = 0; call.part != Part::whole && col < call.n; col += strip_cols) {
    const std::int64_t cols = std::min(strip_cols, call.n - col);
    const std::int64_t top = call.part == Part::lower ? col + cols : 0;
    const std::int64_t bottom = call.part == Part::lower ? call.m : col;
    form(matmill, call, device, {col, col, cols, cols}, outcome);
    form(matmill, call, device, {top, col, bottom - top, cols}, outcome);
  }
  return outcome;
}

}  // namespace mm::blas
