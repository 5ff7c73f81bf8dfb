#include "cpu/product.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/convert.hpp"
#include "cpu/finish.hpp"
#include "cpu/onednn.hpp"
#include "cpu/openblas.hpp"
#include "cpu/share.hpp"

namespace mm {
namespace {

// Tiles this small live on the stack, which is how a product runs with no workspace.
constexpr std::size_t stack_bytes = std::size_t{32} << 10U;

// One thread copies while all of them multiply, so a tile must be large to hide its copies.
constexpr std::int64_t max_side = 4096;
constexpr std::int64_t max_depth = 512;

// An f32 holds any sum of this many products of i8 exactly.
constexpr std::int64_t max_i8_depth = (1 << 24) / (128 * 128);

// A block that the edge of a triangle crosses is computed whole once it is this small.
constexpr std::int64_t diagonal_side = 128;

struct Tiling {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t depth = 0;
  // The room for each copy; 0 for a matrix that is used where it lies.
  std::size_t a_bytes = 0;
  std::size_t b_bytes = 0;
  std::size_t sums_bytes = 0;
  std::size_t totals_bytes = 0;  // For i8, whose sums move to i64 after each panel.

  [[nodiscard]] std::size_t bytes() const { return a_bytes + b_bytes + sums_bytes + totals_bytes; }
};

Type blas_type(Type input) { return input == Type::i8 ? Type::f32 : sum_type(input); }

// Whether BLAS can apply alpha and beta, with nothing left to do but rounding.
bool blas_finishes(const Problem& problem) {
  return problem.type() != Type::i8 && problem.epilogue.empty();
}

Tiling tiling_with(const Problem& problem, CpuKernel kernel, std::int64_t side) {
  const Type wide = blas_type(problem.type());
  const bool integers = problem.type() == Type::i8;
  const auto in_place = [&](const View& view) {
    return view.type == wide && openblas::can_address(view);
  };
  const auto room = [](Type type, std::int64_t rows, std::int64_t cols) {
    return static_cast<std::size_t>(round_up(rows * cols * size_of(type), 64));
  };
  Tiling tiling{std::min(problem.m(), side), std::min(problem.n(), side),
                std::min({problem.k(), side, integers ? max_i8_depth : max_depth})};
  if (!in_place(problem.a)) tiling.a_bytes = room(wide, tiling.rows, tiling.depth);
  if (!in_place(problem.b)) tiling.b_bytes = room(wide, tiling.depth, tiling.cols);
  if (!in_place(problem.dst) || !blas_finishes(problem) || kernel == CpuKernel::onednn) {
    tiling.sums_bytes = room(wide, tiling.rows, tiling.cols);
  }
  if (integers) tiling.totals_bytes = room(Type::i64, tiling.rows, tiling.cols);
  if (tiling.a_bytes + tiling.b_bytes == 0) tiling.depth = openblas::max_size;
  return tiling;
}

Tiling choose_tiling(const Problem& problem, CpuKernel kernel, std::size_t limit) {
  if (problem.k() == 0) return {problem.m(), problem.n()};
  for (std::int64_t side = max_side;; side /= 2) {
    const Tiling tiling = tiling_with(problem, kernel, side);
    if (tiling.bytes() == 0) {
      return {openblas::max_size, openblas::max_size, openblas::max_size};  // Nothing is copied.
    }
    if (tiling.bytes() <= std::max(limit, stack_bytes)) return tiling;
  }
}

// A tight view like `shape`, running the same way, so that copying to it never transposes.
View packed(void* data, Type type, const View& shape) {
  if (shape.runs_along_rows()) {
    return View::row_major(data, type, shape.rows, shape.cols, shape.cols);
  }
  return View::row_major(data, type, shape.cols, shape.rows, shape.rows).transposed();
}

// Both views are packed alike.
template <class Sum>
void add_to_totals(const View& totals, const View& sums, bool first) {
  const View lines = sums.runs_along_rows() ? sums : sums.transposed();
  share(0, lines.rows, lines.cols, [&](std::int64_t line) {
    const std::int64_t count = lines.cols;
    auto* total = static_cast<std::int64_t*>(totals.data) + line * count;
    const auto* sum = static_cast<const Sum*>(sums.data) + line * count;
    if (first) std::fill_n(total, count, 0);
    for (std::int64_t i = 0; i < count; ++i) total[i] += static_cast<std::int32_t>(sum[i]);
  });
}

// Whether oneDNN can write the result itself.
bool is_plain(const Problem& problem) {
  const View& dst = problem.dst;
  const bool integers = problem.type() == Type::i8;
  return problem.alpha == 1 && problem.beta == 0 && problem.epilogue.empty() &&
         (!integers || (dst.type == Type::i32 && problem.k() <= onednn::max_i8_depth)) &&
         (dst.cols == 1 || dst.col_stride == 1) && openblas::can_address(dst);
}

// Returns false, and leaves dst as it was, if oneDNN does.
bool run_on_onednn(const Problem& tile, void* sums_at, void* totals_at) {
  const bool integers = tile.type() == Type::i8;
  const View sums =
      View::row_major(sums_at, integers ? Type::i32 : Type::f32, tile.m(), tile.n(), tile.n());
  const View totals = View::row_major(totals_at, Type::i64, tile.m(), tile.n(), tile.n());
  const std::int64_t most = integers ? onednn::max_i8_depth : tile.k();
  for (std::int64_t start = 0; start < tile.k(); start += most) {
    const std::int64_t depth = std::min(most, tile.k() - start);
    if (!onednn::multiply(sums, tile.a.block(0, start, tile.m(), depth),
                          tile.b.block(start, 0, depth, tile.n()), tile.needed)) {
      return false;
    }
    if (tile.k() > most) add_to_totals<std::int32_t>(totals, sums, start == 0);
  }
  cpu_finish(tile, tile.k() > most ? totals : sums);
  return true;
}

bool needs_half_of_gram(const Problem& problem) {
  const View& a = problem.a;
  return problem.needed.triangle != Triangle::both && problem.needed.diagonal == 0 &&
         !is_complex(a.type) && !a.conjugate && a.data == problem.b.data &&
         problem.m() == problem.n() && a.row_stride == problem.b.col_stride &&
         a.col_stride == problem.b.row_stride;
}

// The problem is one tile of one matrix, with the whole of k.
void run_tile(const Problem& tile, CpuKernel kernel, const Tiling& tiling, std::byte* room) {
  if (tile.k() == 0) return cpu_finish(tile, {});
  const Type wide = blas_type(tile.type());
  const auto operand = [&](const View& panel, std::byte* copy_at, std::size_t bytes) {
    if (bytes == 0) return panel;
    const View copy = packed(copy_at, wide, panel);
    convert(copy, panel);
    return copy;
  };
  std::byte* sums_at = room + tiling.a_bytes + tiling.b_bytes;
  if (kernel == CpuKernel::onednn && run_on_onednn(tile, sums_at, sums_at + tiling.sums_bytes))
    return;
  const View sums = tiling.sums_bytes == 0 ? tile.dst : packed(sums_at, wide, tile.dst);
  const View totals = packed(sums_at + tiling.sums_bytes, Type::i64, tile.dst);
  const bool integers = tile.type() == Type::i8;
  const bool finishes = blas_finishes(tile);
  Scalar beta = finishes ? tile.beta : 0;
  if (beta != 0 && tile.addend.data != sums.data) convert(sums, tile.addend);
  const bool half = needs_half_of_gram(tile);
  if (half && beta == 0 && tiling.sums_bytes != 0) {
    std::memset(sums.data, 0, sums.rows * sums.cols * size_of(wide));  // All of it is read below.
  }
  const Scalar alpha = finishes ? tile.alpha : 1;
  for (std::int64_t start = 0; start < tile.k(); start += tiling.depth) {
    const std::int64_t depth = std::min(tiling.depth, tile.k() - start);
    const View a = operand(tile.a.block(0, start, tile.m(), depth), room, tiling.a_bytes);
    if (half) {
      openblas::syrk(tile.needed.triangle, alpha, a, beta, sums);
    } else {
      const View b =
          operand(tile.b.block(start, 0, depth, tile.n()), room + tiling.a_bytes, tiling.b_bytes);
      openblas::gemm(alpha, a, b, beta, sums);
    }
    if (integers) add_to_totals<float>(totals, sums, start == 0);
    beta = integers ? 0 : 1;
  }
  if (!finishes) return cpu_finish(tile, integers ? totals : sums);
  if (tiling.sums_bytes != 0) convert(tile.dst, sums);
}

void run_tiles(const Problem& problem, CpuKernel kernel, void* workspace, std::size_t bytes) {
  const Tiling tiling = choose_tiling(problem, kernel, bytes);
  const bool direct = kernel == CpuKernel::onednn && is_plain(problem);
  alignas(64) std::array<std::byte, stack_bytes> stack;
  auto* room = tiling.bytes() > stack_bytes ? static_cast<std::byte*>(workspace) : stack.data();
  for (std::int64_t index = 0; index < problem.batch(); ++index) {
    const Problem one = problem.matrices(index, 1);
    if (direct && onednn::multiply(one.dst, one.a, one.b, one.needed)) continue;
    for (std::int64_t row = 0; row < problem.m(); row += tiling.rows) {
      for (std::int64_t col = 0; col < problem.n(); col += tiling.cols) {
        const std::int64_t rows = std::min(tiling.rows, problem.m() - row);
        const std::int64_t cols = std::min(tiling.cols, problem.n() - col);
        if (!one.needed.meets(row, col, rows, cols)) continue;
        run_tile(one.block(row, col, rows, cols), direct ? CpuKernel::openblas : kernel, tiling,
                 room);
      }
    }
  }
}

Problem without_triangle(Problem problem) {
  problem.epilogue.triangle = Triangle::both;
  return problem;
}

// Halves a block until it lies on one side of a triangle's edge, or is small.
void run_blocks(const Problem& problem, CpuKernel kernel, void* workspace, std::size_t bytes) {
  const std::int64_t m = problem.m();
  const std::int64_t n = problem.n();
  const bool lower_left = problem.epilogue.writes(m - 1, 0);
  if (lower_left == problem.epilogue.writes(0, n - 1)) {
    if (lower_left) run_tiles(without_triangle(problem), kernel, workspace, bytes);
  } else if (std::max(m, n) <= diagonal_side) {
    run_tiles(problem, kernel, workspace, bytes);
  } else if (m >= n) {
    run_blocks(problem.block(0, 0, m / 2, n), kernel, workspace, bytes);
    run_blocks(problem.block(m / 2, 0, m - m / 2, n), kernel, workspace, bytes);
  } else {
    run_blocks(problem.block(0, 0, m, n / 2), kernel, workspace, bytes);
    run_blocks(problem.block(0, n / 2, m, n - n / 2), kernel, workspace, bytes);
  }
}

}  // namespace

std::size_t cpu_workspace_bytes(const Problem& problem, CpuKernel kernel, std::size_t limit) {
  if (problem.dst.empty()) return 0;
  const Problem corner = problem.block(0, 0, std::min(problem.m(), diagonal_side),
                                       std::min(problem.n(), diagonal_side));
  const std::size_t bytes = std::max(
      choose_tiling(without_triangle(problem), kernel, limit).bytes(),
      problem.epilogue.triangle == Triangle::both ? 0
                                                  : choose_tiling(corner, kernel, limit).bytes());
  return bytes > stack_bytes ? bytes : 0;
}

void cpu_product(const Problem& problem, CpuKernel kernel, void* workspace, std::size_t limit) {
  if (!problem.dst.empty())
    run_blocks(problem, kernel, workspace, cpu_workspace_bytes(problem, kernel, limit));
}

}  // namespace mm
