#include "drop_in/blas/product.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace mm::blas {
namespace {

// A triangle is covered by strips of this many columns, each a square on the diagonal and a
// rectangle. A narrower strip would upload A more often, and a wider one download more in vain.
constexpr std::int64_t strip_cols = 16384;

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

// Visits windows that cover what none of the list's does.
template <class Visit>
void for_each_outside(const Window& all, const Finished::Node* list, const Visit& visit) {
  if (all.rows == 0 || all.cols == 0) return;
  const std::int64_t all_bottom = all.row + all.rows;
  const std::int64_t all_right = all.col + all.cols;
  for (; list != nullptr; list = list->next) {
    const Window& hole = list->window;
    const std::int64_t top = std::max(all.row, hole.row);
    const std::int64_t bottom = std::min(all_bottom, hole.row + hole.rows);
    const std::int64_t left = std::max(all.col, hole.col);
    const std::int64_t right = std::min(all_right, hole.col + hole.cols);
    if (top >= bottom || left >= right) continue;
    for (const Window& beside : {Window{all.row, all.col, all.rows, left - all.col},
                                 Window{all.row, right, all.rows, all_right - right},
                                 Window{all.row, left, top - all.row, right - left},
                                 Window{bottom, left, all_bottom - bottom, right - left}}) {
      for_each_outside(beside, list->next, visit);
    }
    return;
  }
  visit(all);
}

// A sink that adds beta * C on the host, and only in the call's part of C. So C is never uploaded,
// and it is known just where C has changed.
struct Merger {
  const Call& call;
  Window window;
  Finished& finished;
  const Finished::Node* earlier;  // What another device finished.

  template <class Real>
  static std::int32_t write(const matmill_view* block, std::int64_t row, std::int64_t col,
                            void* user) {
    const Merger& self = *static_cast<Merger*>(user);
    const Window place{self.window.row + row, self.window.col + col, block->rows, block->cols};
    if (!equals(self.call.beta, 0) && !self.finished.add(place)) return 1;
    for_each_outside(place, self.earlier,
                     [&](const Window& part) { self.merge<Real>(*block, place, part); });
    return 0;
  }

  // A part of a block whose place in C is `place`.
  template <class Real>
  void merge(const matmill_view& block, const Window& place, const Window& part) const {
    const std::int64_t reals = call.is_complex() ? 2 : 1;
    for (std::int64_t j = part.col; j < part.col + part.cols; ++j) {
      const std::int64_t begin = call.part == Part::lower ? std::max(part.row, j) : part.row;
      const std::int64_t end =
          std::min(part.row + part.rows, call.part == Part::upper ? j + 1 : call.m);
      if (begin >= end) continue;
      Real* c = static_cast<Real*>(call.c) + j * call.ldc * reals;
      const Real* sums =
          static_cast<const Real*>(block.data) + (j - place.col) * block.col_stride * reals;
      add_scaled(c + begin * reals, sums + (begin - place.row) * reals, (end - begin) * reals,
                 call.beta);
      if (call.routine == Routine::herk && j >= begin && j < end) c[2 * j + 1] = 0;
    }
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
  custom.col_major = 1;
  custom.concurrent = 1;
  return matmill.sink_custom(&custom, sink);
}

void form(const Library& matmill, const Call& call, const char* device, const Window& window,
          Finished& finished, Outcome& outcome) {
  if (window.rows == 0 || window.cols == 0 || outcome.status != MATMILL_OK) return;
  const std::int64_t k = equals(call.alpha, 0) ? 0 : call.k;
  const matmill_view a_view = view_of(call, call.a, {window.row, 0, window.rows, k});
  const matmill_view b_view = view_of(call, call.b, {0, window.col, k, window.cols});
  Merger merger{call, window, finished, finished.latest()};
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

  outcome.kernel = report.kernel;
  outcome.seconds += report.seconds;
}

}  // namespace

// The drop-in has no C++ runtime, and so no `new`.
Finished::~Finished() {
  while (Node* node = latest_) {
    latest_ = node->next;
    std::free(node);
  }
}

bool Finished::add(const Window& window) {
  auto* node = static_cast<Node*>(std::malloc(sizeof(Node)));
  if (node == nullptr) return false;
  *node = {window, latest_};
  while (!latest_.compare_exchange_weak(node->next, node)) {
  }
  return true;
}

Outcome product(const Library& matmill, const Call& call, const char* device, Finished& finished) {
  Outcome outcome;
  const auto form_window = [&](const Window& window) {
    form(matmill, call, device, window, finished, outcome);
  };
  if (call.part == Part::whole) form_window({0, 0, call.m, call.n});
  for (std::int64_t col = 0; call.part != Part::whole && col < call.n; col += strip_cols) {
    const std::int64_t cols = std::min(strip_cols, call.n - col);
    const std::int64_t top = call.part == Part::lower ? col + cols : 0;
    const std::int64_t bottom = call.part == Part::lower ? call.m : col;
    form_window({col, col, cols, cols});
    form_window({top, col, bottom - top, cols});
  }
  return outcome;
}

}  // namespace mm::blas
