#include "core/checks/validate.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/checked.hpp"
#include "core/checks/mappings.hpp"
#include "core/checks/overlap.hpp"
#include "core/checks/segments.hpp"
#include "core/error.hpp"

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

// A view with a value for all of C, or for each of its rows or columns where that is allowed,
// stretched to C's shape.
View checked_vector(const matmill_view& given, std::string_view name, const View& c,
                    const View& written, bool by_row, bool by_col, std::string_view or_else = {}) {
  View view = checked_view(given, name);
  const bool column = view.cols == 1 && (view.rows == 1 || (by_row && view.rows == c.rows));
  if (!column && !(by_col && view.rows == 1 && view.cols == c.cols)) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is {} x {}, but with a C of {} x {} it must be 1 x 1{}{}{}",
         name, view.rows, view.cols, c.rows, c.cols,
         by_row ? fmt::format(" or {} x 1", c.rows) : "",
         by_col ? fmt::format(" or 1 x {}", c.cols) : "", or_else);
  }
  broadcast(view, name, c.batch);
  if (!c.empty()) check_input(view, name, written);
  view.rows = c.rows;
  view.cols = c.cols;
  return view;
}

// It notes in the problem if the scales are for blocks.
View checked_scale(const matmill_view* given, std::string_view name, Problem& problem,
                   const View& written, bool by_row) {
  if (given == nullptr) return {};
  if (!is_8_bit(problem.type()) || is_integer(problem.dst.type)) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is for 8-bit inputs and a floating-point result, but this product is {} to {}", name,
         mm::name(problem.type()), mm::name(problem.dst.type));
  }
  if (const Type type = checked_type(given->type, name); type != Type::f32) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is {}, but must be f32", name, mm::name(type));
  }
  View view = checked_view(*given, name);
  const std::int64_t vectors = by_row ? problem.m() : problem.n();
  const ScaleBlocks blocks = blocks_of(by_row ? view : view.transposed(), vectors, problem.k());
  if (!is_fp8(problem.type()))
    return checked_vector(*given, name, problem.dst, written, by_row, !by_row);
  if (!blocks.any) {
    return checked_vector(
        *given, name, problem.dst, written, by_row, !by_row,
        by_row ? ", or have a column for each 128 terms and a row for each 1 or 128 rows"
               : ", or have a row for each 128 terms and a column for each 1 or 128 columns");
  }
  problem.blocks.any = true;
  (by_row ? problem.blocks.of_rows : problem.blocks.of_cols) = blocks.of_rows;
  broadcast(view, name, problem.batch());
  if (!problem.dst.empty()) check_input(view, name, written);
  return view;
}

View checked_bias(const matmill_view* given, const View& c, const View& written) {
  if (given == nullptr) return {};
  const Type type = checked_type(given->type, "the bias");
  if (type != c.type && !(type == Type::f32 && is_16_bit(c.type))) {
    fail(MATMILL_INVALID_ARGUMENT, "the bias is {}, but must be {}, like C{}", name(type),
         name(c.type), is_16_bit(c.type) ? ", or f32" : "");
  }
  return checked_vector(*given, "the bias", c, written, true, true);
}

Activation checked_activation(matmill_activation code, Type output) {
  if (code < MATMILL_ACTIVATION_NONE || code > MATMILL_ACTIVATION_SILU) {
    fail(MATMILL_INVALID_ARGUMENT, "activation has code {}, which is no activation", code);
  }
  if (is_complex(output) && code != MATMILL_ACTIVATION_NONE) {
    fail(MATMILL_INVALID_ARGUMENT, "an activation needs a real result, but C is {}", name(output));
  }
  if (is_integer(output) && code > MATMILL_ACTIVATION_RELU) {
    fail(MATMILL_INVALID_ARGUMENT, "C is {}, and the only activation of integers is relu",
         name(output));
  }
  return static_cast<Activation>(code);
}

// Nothing is known of where the matrices lie, so only the array is checked.
View checked_pointer_array(View view, std::string_view name) {
  View array = view;
  array.type = Type::i64;
  check_pointer(array, name);
  view.batch_stride = view.batch > 1 ? 1 : 0;
  return view;
}

View checked_addend(const matmill_view& given, const View& c) {
  const View addend = checked_view(given, "the addend");
  if (addend.rows != c.rows || addend.cols != c.cols || addend.type != c.type) {
    fail(MATMILL_INVALID_ARGUMENT, "the addend is {} x {} of {}, but C is {} x {} of {}",
         addend.rows, addend.cols, name(addend.type), c.rows, c.cols, name(c.type));
  }
  return addend;
}

Epilogue checked_epilogue(const matmill_gemm_options& options, Problem& problem,
                          const View& written) {
  if (options.triangle < MATMILL_TRIANGLE_BOTH || options.triangle > MATMILL_TRIANGLE_UPPER) {
    fail(MATMILL_INVALID_ARGUMENT, "triangle has code {}, which is no triangle", options.triangle);
  }
  return {checked_scale(options.scale_a, "scale_a", problem, written, true),
          checked_scale(options.scale_b, "scale_b", problem, written, false),
          checked_bias(options.bias, problem.dst, written),
          checked_activation(options.activation, problem.dst.type),
          static_cast<Triangle>(options.triangle)};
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
  const Type type = checked_type(view.type, name);
  const View result{const_cast<void*>(view.data),
                    type,
                    view.rows,
                    view.cols,
                    view.rows > 1 ? view.row_stride : 0,
                    view.cols > 1 ? view.col_stride : 0,
                    batch,
                    batch > 1 ? view.batch_stride : 0,
                    view.conjugate != 0 && is_complex(type)};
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
  const std::int64_t alignment = size_of(real_type(view.type));
  if (reinterpret_cast<std::uintptr_t>(view.data) % alignment != 0) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is at {}, but {} needs a multiple of {} bytes", name,
         view.data, mm::name(view.type), alignment);
  }
}

void check_writable(const View& view, std::string_view name) {
  if (view.conjugate) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is an output, so it cannot be conjugated; conjugate the inputs", name);
  }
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

Scalar checked_scalar(const matmill_scalar* scalar, std::string_view name, Type output,
                      double otherwise) {
  if (scalar == nullptr) return otherwise;
  const auto [real, imag] = *scalar;
  if (imag != 0 && !is_complex(output)) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is {}{:+}i, but the matrices are real", name, real, imag);
  }
  if (is_integer(output) && !(std::trunc(real) == real && std::abs(real) < 0x1p63)) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is {}, but an {} result needs a whole number below 2^63; ask for an f32 result", name,
         real, mm::name(output));
  }
  return {real, imag};
}

Indirect checked_indirect(const matmill_gemm_options& options, Type input) {
  if (options.pointer_arrays != 0 && options.pointer_arrays != 1) {
    fail(MATMILL_INVALID_ARGUMENT, "pointer_arrays is {}, but must be 0 or 1",
         options.pointer_arrays);
  }
  const Indirect indirect{options.device_alpha, options.device_beta, options.pointer_arrays == 1};
  if (indirect.any() && is_8_bit(input)) {
    fail(MATMILL_UNSUPPORTED, "a product of {} takes no pointer arrays or scalars on the device",
         name(input));
  }
  return indirect;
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
  if (options.addend != nullptr) problem.addend = checked_addend(*options.addend, problem.dst);
  const auto scalar = [&](const matmill_scalar* on_host, const void* on_device,
                          std::string_view name, double otherwise) {
    if (on_device == nullptr) return checked_scalar(on_host, name, problem.dst.type, otherwise);
    check_pointer(View::row_major(const_cast<void*>(on_device), sum_type(problem.type()), 1, 1, 1),
                  name);
    return Scalar(1);
  };
  problem.alpha = scalar(options.alpha, options.device_alpha, "alpha", 1);
  problem.beta = scalar(options.beta, options.device_beta, "beta", 0);
  problem.precision = checked_precision(options.precision, problem.type());

  const bool arrays = checked_indirect(options, problem.type()).pointer_arrays;
  if (arrays) problem.dst = checked_pointer_array(problem.dst, "C");
  check_writable(arrays && !problem.dst.empty() ? problem.dst.matrix(0) : problem.dst, "C");
  // What the inputs must keep clear of.
  const View written = arrays ? View{} : problem.dst;
  add_groups_and_invariance(problem, options);
  problem.epilogue = checked_epilogue(options, problem, written);
  if (problem.blocks.any && problem.epilogue.triangle != Triangle::both)
    fail(MATMILL_UNSUPPORTED, "block scales go with no triangle");
  const auto check = [&](View& input, std::string_view name, bool is_read) {
    if (arrays && is_read) input = checked_pointer_array(input, name);
    broadcast(input, name, problem.batch());
    if (is_read && !problem.dst.empty()) check_input(input, name, written);
  };
  check(problem.a, "A", problem.alpha != 0);
  check(problem.b, "B", problem.alpha != 0);
  check(problem.addend, "the addend",
        problem.beta != 0 && (arrays || problem.addend != problem.dst));
  return normalized(problem);
}

void check_mappings(const Problem& problem) {
  const Epilogue& epilogue = problem.epilogue;
  const std::array inputs{problem.a,
                          problem.b,
                          problem.addend != problem.dst ? problem.addend : View{},
                          epilogue.bias,
                          epilogue.scale_a,
                          epilogue.scale_b,
                          problem.groups.view(problem.batch())};
  if (!aliases(problem.dst, inputs)) return;
  fail(MATMILL_INVALID_ARGUMENT,
       "C (at {}) shares elements with an input, since both are maps of one file or of shared "
       "memory; write the result elsewhere",
       problem.dst.data);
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
