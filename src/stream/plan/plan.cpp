#include "stream/plan/plan.hpp"

#include <algorithm>
#include <utility>

#include "io/calls.hpp"

namespace mm {
namespace {

// The row and column of an entry of an upper triangle, which is counted by rows.
std::pair<std::int64_t, std::int64_t> place_in_triangle(std::int64_t index, std::int64_t side) {
  const auto before = [&](std::int64_t row) { return row * side - row * (row - 1) / 2; };
  std::int64_t row = 0;
  for (std::int64_t end = side; end - row > 1;) {
    const std::int64_t middle = (row + end) / 2;
    (before(middle) <= index ? row : end) = middle;
  }
  return {row, row + index - before(row)};
}

}  // namespace

// With so few rows, loading B takes longer than all that a block loses by starting afresh. What it
// gives the host must be little beside that too.
bool Plan::splits() const {
  if (!may_split || !work.reduction || work.upper() || work.m > 1024) return false;
  return blocks_across() > 1 && 256 * block_rows * work.reduction->download_bytes /
                                        size_of(work.product.type) / block_cols <=
                                    work.k;
}

bool Plan::keeps_a() const {
  return panels() == 1 && (blocks_down() == 1 || (row_by_row && blocks_across() > 1));
}

bool Plan::keeps_b() const {
  return panels() == 1 && (blocks_across() == 1 || (!row_by_row && blocks_down() > 1));
}

double Plan::passes_over_a() const {
  const auto across = static_cast<double>(blocks_across());
  return prepasses().a + (keeps_a() ? 1 : work.upper() ? (across + 1) / 2 : across);
}

double Plan::passes_over_b() const {
  const auto down = static_cast<double>(blocks_down());
  return prepasses().b + (work.upper() ? (down - 1) / 2 : keeps_b() ? 1 : down);
}

Prepasses Plan::prepasses() const {
  Prepasses all;
  for (const PluginPtr& plugin : work.plugins) {
    const Prepasses own = plugin->prepasses(*this);
    all = {all.a + own.a, all.b + own.b};
  }
  return all;
}

std::int64_t Plan::prepass_steps() const {
  const Prepasses all = prepasses();
  return (all.a * blocks_down() + all.b * blocks_across()) * panels();
}

std::vector<Window> Plan::faces_of(const Window& block) const {
  if (work.mirrors() && block.row != block.col) return {block, block.transposed()};
  return {block};
}

bool Plan::scales_at_end() const {
  return (work.product_type() == Type::i8 && !is_integer(work.product.out_type) && panels() > 1) ||
         work.defers_scalars;
}

Type Plan::wide_type() const {
  return scales_at_end() && work.product_type() == Type::i8 ? default_output(Type::i8, work.k)
                                                            : work.product.addend_type();
}

bool Plan::product_writes_result() const {
  return is_output_of(work.product_type(), work.product.out_type) && !scales_at_end();
}

Buffers Plan::panel_buffers(Allocator& memory, Factor factor, int count, Type type) const {
  const auto take = work.tight_panels ? &Allocator::tight_matrices : &Allocator::matrices;
  return factor == Factor::a
             ? (memory.*take)(count, type, block_rows, depth, work.a.column_major)
             : (memory.*take)(reads_b() ? count : 0, type, depth, block_cols, work.b.column_major);
}

Layout Plan::layout(Allocator& memory) const {
  const Product& product = work.product;
  // A second panel is filled while the first is in use. One that the device makes for itself takes
  // its turn in the products' queue, and needs no second.
  const auto panels_of = [&](Factor factor, const Operand& operand, bool kept) {
    if (work.k == 0) return panel_buffers(memory, factor, 0, work.product_type());
    const int count = operand.route == Route::in_place            ? 0
                      : kept || operand.route == Route::on_device ? 1
                                                                  : 2;
    if (!operand.packed) return panel_buffers(memory, factor, count, product.type);
    const Buffers calls = panel_shape(factor);
    const Window bytes =
        packed_window({0, 0, calls.shape.rows, calls.shape.cols}, operand.column_major);
    return memory.matrices(calls.count * count, Type::i8, bytes.rows, bytes.cols,
                           operand.column_major);
  };
  const auto blocks_of_c = [&](int count, Type type) {
    return memory.matrices(count, type, block_rows, block_cols, work.c.column_major);
  };
  const int faces = work.mirrors() && blocks() > 1 ? 2 : 1;
  const Type wide = wide_type();
  const bool own_sums =
      (product.out_type != wide && (panels() > 1 || work.addend || !product_writes_result())) ||
      (faces > 1 && work.formed == Blocks::mirrored_sums);
  const int results = work.c.route == Route::in_place || work.fused_kernel != nullptr ? 0
                      : work.reduction && !work.reduction->holds_block                ? 1
                                                                       : result_buffers + faces - 1;
  return {.a = panels_of(Factor::a, work.a, keeps_a()),
          .b = panels_of(Factor::b, work.b, keeps_b()),
          .sums = blocks_of_c(int{own_sums}, wide),
          .addend = blocks_of_c(scales_at_end() && work.addend ? faces : 0, product.addend_type()),
          .results = blocks_of_c(results, product.out_type),
          .unpacked_a = panel_buffers(memory, Factor::a, int{work.a.packed}, product.type),
          .unpacked_b = panel_buffers(memory, Factor::b, int{work.b.packed}, product.type)};
}

Allocator Plan::reserved() const {
  Allocator memory;
  layout(memory);
  for (const PluginPtr& plugin : work.plugins) plugin->reserve(*this, memory);
  return memory;
}

Step Plan::step(std::int64_t block, std::int64_t panel) const {
  const auto [down, across] = work.upper() ? place_in_triangle(block, blocks_down())
                              : row_by_row
                                  ? std::pair(block / blocks_across(), block % blocks_across())
                                  : std::pair(block % blocks_down(), block / blocks_down());
  const std::int64_t row = block_rows * down;
  const std::int64_t col = block_cols * across;
  const std::int64_t start = panel * depth;
  const std::int64_t rows = std::min(block_rows, work.m - row);
  const std::int64_t cols = std::min(block_cols, work.n - col);
  const std::int64_t length = std::min(depth, work.k - start);
  return {.block = block,
          .a = {row, start, rows, length},
          .b = {start, col, length, cols},
          .c = {row, col, rows, cols},
          .first = panel == 0,
          .last = panel + 1 == panels(),
          .diagonal = work.upper() && row == col};
}

std::optional<Step> Plan::first_step() const {
  return blocks() == 0 ? std::nullopt : std::optional(step(0, 0));
}

std::optional<Step> Plan::after(const Step& previous) const {
  if (!previous.last) return step(previous.block, previous.a.col / depth + 1);
  if (previous.block + 1 == blocks()) return std::nullopt;
  return step(previous.block + 1, 0);
}

}  // namespace mm
