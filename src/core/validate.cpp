#include "core/validate.hpp"

#include <algorithm>

#include "core/checked.hpp"
#include "core/error.hpp"
#include "core/overlap.hpp"

namespace mm {
namespace {

// Far beyond any address space, and small enough that sums of a few extents cannot overflow.
constexpr std::int64_t max_extent_bytes = std::int64_t{1} << 60;

bool addressable(const View& view) {
  if (view.empty()) return true;
  std::optional<std::int64_t> extent = 0;
  for (const auto& [count, stride] :
       {std::pair{view.rows, view.row_stride}, std::pair{view.cols, view.col_stride},
        std::pair{view.batch, view.batch_stride}}) {
    extent = checked_sum(
        extent, checked_product({count - 1, size_of(view.type), stride, stride < 0 ? -1 : 1}));
  }
  return extent && *extent < max_extent_bytes &&
         checked_product({view.rows, view.cols, view.batch, size_of(view.type)});
}

void broadcast(View& input, std::string_view name, std::int64_t batch) {
  if (input.batch == batch) return;
  if (input.batch != 1) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is a batch of {} matrices, but C is a batch of {}", name,
         input.batch, batch);
  }
  input.batch = batch;
  input.batch_stride = 0;
}

void check_input(const View& input, std::string_view name, const View& output) {
  check_pointer(input, name);
  if (overlap(input, output)) {
    fail(MATMILL_INVALID_ARGUMENT, "C ({} x {} at {}) shares elements with {} ({} x {} at {})",
         output.rows, output.cols, output.data, name, input.rows, input.cols, input.data);
  }
}

}  // namespace

View checked_view(const matmill_view& view, std::string_view name) {
  const std::int64_t batch = view.batch == 0                     ? 1
                             : view.batch == MATMILL_EMPTY_BATCH ? 0
                                                                 : view.batch;
  if (view.rows < 0 || view.cols < 0) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is {} x {}, but a size cannot be negative", name, view.rows,
         view.cols);
  }
  if (batch < 0) fail(MATMILL_INVALID_ARGUMENT, "{} has a negative batch count, {}", name, batch);
  const View result{const_cast<void*>(view.data),
                    checked_type(view.type, name),
                    view.rows,
                    view.cols,
                    view.rows > 1 ? view.row_stride : 0,
                    view.cols > 1 ? view.col_stride : 0,
                    batch,
                    batch > 1 ? view.batch_stride : 0};
  if (!addressable(result)) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is too large to address: {} x {} with strides {} and {}, in a batch of {} with "
         "stride {}",
         name, view.rows, view.cols, view.row_stride, view.col_stride, batch, view.batch_stride);
  }
  return result;
}

void check_pointer(const View& view, std::string_view name) {
  if (view.empty()) return;
  if (view.data == nullptr) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is {} x {}, but its pointer is null", name, view.rows,
         view.cols);
  }
  if (reinterpret_cast<std::uintptr_t>(view.data) % size_of(view.type) != 0) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is at {}, but {} needs a multiple of {} bytes", name,
         view.data, mm::name(view.type), size_of(view.type));
  }
}

void check_writable(const View& view, std::string_view name) {
  if (view.empty()) return;
  check_pointer(view, name);
  const bool backwards = std::min({view.row_stride, view.col_stride, view.batch_stride}) < 0;
  if (backwards || overlaps_itself(view)) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is an output, so {}: it is {} x {} with strides {} and {}, in a batch of {} with "
         "stride {}",
         name, backwards ? "its strides cannot be negative" : "its entries cannot share elements",
         view.rows, view.cols, view.row_stride, view.col_stride, view.batch, view.batch_stride);
  }
}

void check_inner_sizes(std::int64_t a_rows, std::int64_t a_cols, std::int64_t b_rows,
                       std::int64_t b_cols) {
  if (a_cols == b_rows) return;
  fail(MATMILL_INVALID_ARGUMENT,
       "A is {} x {} and B is {} x {}, but A must have as many columns as B has rows", a_rows,
       a_cols, b_rows, b_cols);
}

double checked_scalar(const matmill_scalar* scalar, std::string_view name, double otherwise) {
  if (scalar == nullptr) return otherwise;
  if (scalar->imag != 0) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is {}{:+}i, but the matrices are real", name, scalar->real,
         scalar->imag);
  }
  return scalar->real;
}

Problem checked_problem(const matmill_view& a, const matmill_view& b, const matmill_view& c,
                        const matmill_gemm_options& options) {
  Problem problem;
  problem.a = checked_view(a, "A");
  problem.b = checked_view(b, "B");
  problem.addend = problem.dst = checked_view(c, "C");
  if (problem.a.type != problem.b.type) {
    fail(MATMILL_INVALID_ARGUMENT, "A is {} and B is {}, but gemm needs them to share a type",
         name(problem.a.type), name(problem.b.type));
  }
  check_output_type(problem.type(), problem.dst.type);
  check_inner_sizes(a.rows, a.cols, b.rows, b.cols);
  if (c.rows != a.rows || c.cols != b.cols) {
    fail(MATMILL_INVALID_ARGUMENT, "C is {} x {}, but A * B is {} x {}", c.rows, c.cols, a.rows,
         b.cols);
  }
  broadcast(problem.a, "A", problem.batch());
  broadcast(problem.b, "B", problem.batch());
  problem.alpha = checked_scalar(options.alpha, "alpha", 1);
  problem.beta = checked_scalar(options.beta, "beta", 0);
  problem.precision = checked_precision(options.precision, problem.type());

  check_writable(problem.dst, "C");
  if (problem.alpha != 0 && !problem.dst.empty()) {
    check_input(problem.a, "A", problem.dst);
    check_input(problem.b, "B", problem.dst);
  }
  return normalized(problem);
}

matmill_view blas_view(char letter, char trans, std::int64_t rows, std::int64_t cols,
                       const void* data, std::int64_t ld, matmill_type type) {
  if (std::string_view("NnTtCc").find(trans) == std::string_view::npos) {
    fail(MATMILL_INVALID_ARGUMENT, "trans{} is {:?}, but must be 'N', 'T' or 'C'", letter, trans);
  }
  const bool plain = trans == 'N' || trans == 'n';
  const std::int64_t least = std::max<std::int64_t>(plain ? rows : cols, 1);
  if (ld < least) {
    fail(MATMILL_INVALID_ARGUMENT, "ld{} is {}, but must be at least {}", letter, ld, least);
  }
  const std::int32_t conjugate = trans == 'C' || trans == 'c' ? 1 : 0;
  return {sizeof(matmill_view), data,           type, conjugate, rows, cols,
          plain ? 1 : ld,       plain ? ld : 1, 1,    0};
}

}  // namespace mm
