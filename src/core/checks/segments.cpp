#include "core/checks/segments.hpp"

#include <array>

#include "core/checks/overlap.hpp"
#include "core/checks/validate.hpp"
#include "core/error.hpp"

namespace mm {
namespace {

void check_combination(const Problem& problem, const matmill_gemm_options& options,
                       std::string_view option) {
  if (is_complex(problem.type()) || is_integer(problem.type())) {
    fail(MATMILL_UNSUPPORTED, "{} is for real floating-point inputs, but these are {}", option,
         name(problem.type()));
  }
  if (options.triangle != MATMILL_TRIANGLE_BOTH ||
      checked_indirect(options, problem.type()).any()) {
    fail(MATMILL_UNSUPPORTED, "{} goes with no triangle, pointer arrays or scalars on the device",
         option);
  }
}

// As a row.
View checked_offsets(const matmill_view& given, const View& c) {
  const View view = checked_view(given, "offsets");
  const View row = view.rows == 1 ? view : view.transposed();
  if (view.type != Type::i32 && view.type != Type::i64) {
    fail(MATMILL_INVALID_ARGUMENT, "offsets is {}, but must be i32 or i64", name(view.type));
  }
  if (row.rows != 1 || view.batch != 1) {
    fail(MATMILL_INVALID_ARGUMENT, "offsets is {} x {} in a batch of {}, but must be one vector",
         view.rows, view.cols, view.batch);
  }
  if (row.cols > 1 << 24 || std::abs(row.col_stride) > INT32_MAX) {
    fail(MATMILL_UNSUPPORTED,
         "offsets has {} entries with stride {}, but the limits are 2^24 and 2^31 - 1", row.cols,
         row.col_stride);
  }
  check_pointer(row, "offsets");
  if (overlap(row, c)) fail(MATMILL_INVALID_ARGUMENT, "C shares elements with offsets");
  return row;
}

void add_groups(Problem& problem, const matmill_gemm_options& options) {
  const View offsets = checked_offsets(*options.offsets, problem.dst);
  const auto along = static_cast<Along>(options.group_axis);
  const std::int64_t count = offsets.cols;
  const auto check = [&](const View& view, const char* name, bool is_batch) {
    const bool shared = view.batch == 1 && !(is_batch && &view == &problem.dst);
    if (shared || (is_batch && view.batch == count)) return;
    fail(MATMILL_INVALID_ARGUMENT, "{} is a batch of {}, but with {} groups along {} it must be {}",
         name, view.batch, count, std::array{'m', 'n', 'k'}.at(options.group_axis),
         is_batch ? fmt::format("a batch of {}", count) : "one matrix");
  };
  check(problem.a, "A", along == Along::n);
  check(problem.b, "B", along == Along::m);
  check(problem.dst, "C", along == Along::k);
  check(problem.addend, "the addend", along == Along::k);
  if (count == 0 && !problem.dst.empty()) {
    fail(MATMILL_INVALID_ARGUMENT, "offsets is empty, but a C of {} x {} needs a group",
         problem.m(), problem.n());
  }
  problem.groups = {offsets.data, static_cast<std::int32_t>(offsets.col_stride),
                    offsets.type == Type::i64, along};
  if (problem.addend == problem.dst) problem.addend.batch = count;
  problem.dst.batch = count;
}

}  // namespace

void add_groups_and_invariance(Problem& problem, const matmill_gemm_options& options) {
  if (options.group_axis < MATMILL_GROUP_AXIS_M || options.group_axis > MATMILL_GROUP_AXIS_K) {
    fail(MATMILL_INVALID_ARGUMENT, "group_axis has code {}, which is no axis", options.group_axis);
  }
  if (options.batch_invariant != 0 && options.batch_invariant != 1) {
    fail(MATMILL_INVALID_ARGUMENT, "batch_invariant is {}, but must be 0 or 1",
         options.batch_invariant);
  }
  if (options.batch_invariant == 1) {
    check_combination(problem, options, "batch_invariant");
    problem.invariant = Invariant::rows;
  }
  if (options.offsets != nullptr) {
    check_combination(problem, options, "offsets");
    add_groups(problem, options);
  } else if (options.group_axis != MATMILL_GROUP_AXIS_M) {
    fail(MATMILL_INVALID_ARGUMENT, "group_axis is set, but there are no offsets");
  }
}

ScaleBlocks blocks_of(const View& scales, std::int64_t vectors, std::int64_t k) {
  const bool each = scales.rows == 1 || scales.rows == vectors;
  const bool fits = (each || scales.rows == ceil_div(vectors, scale_block)) &&
                    (scales.cols == 1 || scales.cols == ceil_div(k, scale_block));
  return {fits && !(each && scales.cols == 1), fits && !each};
}

}  // namespace mm
