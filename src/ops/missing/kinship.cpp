#include "ops/missing/kinship.hpp"

#include <utility>

#include "ops/missing/undefined.hpp"
#include "ops/normalize/normalizer.hpp"
#include "stream/execute/products.hpp"
#include "stream/plan/model.hpp"

namespace mm {
namespace {

// The masks' lines run along k, as tensor cores want them.
struct Memory {
  Buffers a;
  Buffers b;
  Buffers counts;
};

Memory buffers_of(const Plan& plan, Allocator& memory) {
  return {memory.matrices(1, Type::i8, plan.block_rows, plan.depth),
          memory.matrices(int{plan.reads_b()}, Type::i8, plan.depth, plan.block_cols, true),
          memory.matrices(1, plan.work.k <= INT32_MAX ? Type::i32 : Type::i64, plan.block_rows,
                          plan.block_cols, plan.work.c.column_major)};
}

class Counting final : public PanelTransform {
 public:
  Counting(const Job& job, const Site& site, const Memory& memory)
      : job_(job), plan_(site.plan), products_(site.products), memory_(memory) {}

  View apply(Factor factor, const View& panel, const Step& step) override {
    const bool of_a = factor == Factor::a;
    const Window& window = of_a ? step.a : step.b;
    if (std::exchange(of_a ? holds_a_ : holds_b_, window) != window) {
      enqueue(products_,
              MarkCalls{(of_a ? memory_.a : memory_.b).fitted(window), reading_of(job_, panel)});
    }
    return panel;
  }

  std::vector<Problem> products(const Step& step) override {
    const View a = memory_.a.fitted(step.a);
    const View counts = memory_.counts.fitted(step.c);
    return rewritten(plan_, step,
                     {.a = a,
                      .b = step.diagonal ? a.transposed() : memory_.b.fitted(step.b),
                      .addend = counts,
                      .dst = counts,
                      .beta = step.first ? 0 : 1});
  }

 private:
  const Job& job_;
  const Plan& plan_;
  Queue& products_;
  Memory memory_;
  Window holds_a_{};
  Window holds_b_{};
};

class Dividing final : public PairEpilogue {
 public:
  Dividing(const Job& job, const Site& site, const Buffers& counts)
      : PairEpilogue(job, site), products_(site.products), counts_(counts) {}

  void apply(const Window& block, const View& sums) override {
    enqueue(products_, DivideByCounts{pair_block(block, sums), counts_.fitted(block)});
  }

 private:
  Queue& products_;
  Buffers counts_;
};

class Kinship final : public Plugin {
 public:
  explicit Kinship(Job job) : job_(std::move(job)) {}

  void identify(std::vector<Fact>& facts) const override { facts.push_back({"kinship", "on"}); }
  void constrain(Workload& work) const override { work.defers_scalars |= job_.multiplies(); }

  void reserve(const Plan& plan, Allocator& memory) const override {
    if (job_.multiplies()) buffers_of(plan, memory);
  }

  // A GPU multiplies i8 about five times as fast as f32, and a CPU no faster.
  void add_cost(const Plan& /*plan*/, const Speeds& speeds, Cost& cost) const override {
    cost.products += speeds.prepares ? 0.2 : 1;
  }

  void add_variants(const Plan& plan, std::vector<Problem>& products) const override {
    if (!job_.multiplies()) return;
    Allocator none;
    const Memory own = buffers_of(plan, none);
    const View counts = own.counts.view();
    products.push_back(
        normalized({.a = own.a.view(), .b = own.b.view(), .addend = counts, .dst = counts}));
  }

  Stages start(const Site& site, Allocator& memory) const override {
    if (!job_.multiplies()) return {};
    const Memory own = buffers_of(site.plan, memory);
    return {std::make_unique<Counting>(job_, site, own),
            std::make_unique<Dividing>(job_, site, own.counts)};
  }

 private:
  Job job_;
};

}  // namespace

PluginPtr kinship_plugin(const Job& job) { return std::make_shared<Kinship>(job); }

}  // namespace mm
