#include "ops/gram/plugin.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/gram/mirror.hpp"
#include "stream/plan/model.hpp"

namespace mm {
namespace {

// `count` rectangles of a square product, each `period` further down the diagonal than the last.
Problem down_the_diagonal(const Problem& square, const Window& first, std::int64_t period,
                          std::int64_t count) {
  Problem batch = square.block(first.row, first.col, first.rows, first.cols);
  const auto repeat = [&](View& view, std::int64_t stride) {
    view.batch = count;
    view.batch_stride = period * stride;
  };
  repeat(batch.a, batch.a.row_stride);
  repeat(batch.b, batch.b.col_stride);
  for (View* view : {&batch.addend, &batch.dst, &batch.epilogue.scale_a, &batch.epilogue.scale_b})
    repeat(*view, view->row_stride + view->col_stride);
  return batch;
}

// Covers the upper triangle with leaves on the diagonal, the squares between pairs of those, the
// squares between pairs of such pairs, and so on. Each size is one batch, which fills a GPU and
// prepares every row once; only the last rectangle of a size can be cut short.
std::vector<Problem> upper_parts(const Problem& square, std::int64_t leaf) {
  std::vector<Problem> parts;
  const std::int64_t n = square.n();
  const auto cover = [&](std::int64_t side, std::int64_t offset) {
    const std::int64_t period = offset + side;
    const std::int64_t whole = n / period;
    if (whole > 0)
      parts.push_back(down_the_diagonal(square, {0, offset, side, side}, period, whole));
    const std::int64_t row = whole * period;
    const std::int64_t col = row + offset;
    if (col < n) parts.push_back(square.block(row, col, std::min(side, n - row), n - col));
  };
  cover(leaf, 0);
  for (Problem& part : parts) part.needed = {Triangle::upper};
  for (std::int64_t side = leaf; side < n; side *= 2) cover(side, side);
  return parts;
}

class Mirroring final : public BlockEpilogue {
 public:
  explicit Mirroring(Queue& products) : products_(products) {}

  void apply(const Window& block, const View& sums) override {
    if (block.row == block.col) enqueue(products_, Mirror{sums});
  }

 private:
  Queue& products_;
};

class Gram final : public Plugin {
 public:
  Gram(Job job, std::int64_t largest_leaf) : job_(std::move(job)), largest_leaf_(largest_leaf) {}

  void identify(std::vector<Fact>& facts) const override { facts.push_back({"gram", "on"}); }

  void constrain(Workload& work) const override {
    // It takes half the time of a product, so copies within a GPU would weigh twice as much.
    work.in_place = true;
    if (!job_.multiplies() || job_.top_k > 0) return;  // Top-k needs whole rows.
    const bool stays_hermitian = !job_.addend && job_.alpha.imag == 0;
    work.formed = job_.selects()    ? Blocks::upper
                  : stays_hermitian ? Blocks::mirrored_result
                                    : Blocks::mirrored_sums;
    work.defers_scalars |= !stays_hermitian;
  }

  void add_cost(const Plan& plan, const Speeds& speeds, Cost& cost) const override {
    if (!plan.work.upper()) return;
    const auto m = static_cast<double>(plan.work.m);
    const auto leaf = static_cast<double>(leaf_of(plan, plan.block_rows));
    cost.entries = m * (m + (plan.work.folds ? std::min(leaf, speeds.fold_side) : leaf)) / 2;
    cost.uses_of_a = cost.uses_of_b =
        (cost.uses_of_a + 1 + std::log2(static_cast<double>(plan.block_rows) / leaf)) / 2;
  }

  // On the diagonal, the lower triangle is left undefined.
  void rewrite(const Plan& plan, const Step& step, std::vector<Problem>& products) const override {
    if (step.diagonal) products = upper_parts(products.front(), leaf_of(plan, step.c.rows));
  }

  Stages start(const Site& site, Allocator& /*memory*/) const override {
    if (!site.plan.work.mirrors()) return {};
    return {.epilogue = std::make_unique<Mirroring>(site.products)};
  }

 private:
  [[nodiscard]] std::int64_t leaf_of(const Plan& plan, std::int64_t side) const {
    return plan.work.folds ? side : leaf_side(side, largest_leaf_);
  }

  Job job_;
  std::int64_t largest_leaf_;
};

}  // namespace

// Halving a square on the diagonal saves a quarter of its work. Below these sides, that is lost
// again to smaller products, each of which reads its panels anew.
std::int64_t largest_leaf(const DeviceInfo& device) { return device.gpu >= 0 ? 1536 : 384; }

// Leaves are nearly equal, and start on whole tiles.
std::int64_t leaf_side(std::int64_t block_side, std::int64_t largest_leaf) {
  const auto multiple = std::bit_floor(static_cast<std::uint64_t>(ceil_div(largest_leaf, 8)));
  std::int64_t side = block_side;
  for (std::int64_t leaves = 2; side > largest_leaf; leaves *= 2) {
    side = round_up(ceil_div(block_side, leaves), multiple);
  }
  return side;
}

PluginPtr gram_plugin(const Job& job, std::int64_t largest_leaf) {
  return std::make_shared<Gram>(job, largest_leaf);
}

}  // namespace mm
