#include "ops/distance/plugin.hpp"

#include <utility>

#include "ops/distance/passes.hpp"
#include "stream/plan/model.hpp"

namespace mm {
namespace {

// Whether an operand's panels must be copied before the passes can read them.
bool needs_copy(const Workload& work, Factor factor) {
  return work.product.type != work.product_type() || !work.has_contiguous_vectors(factor);
}

// Of A, or of the transpose of B: here the rows of panels and windows are always vectors.
struct Side {
  Buffers copy;
  Buffers shifted;
  Buffers squares;
  Window holds{};
  View vectors{};

  [[nodiscard]] AddDistances::Side read() const { return {vectors, squares.array<double>()}; }
};

struct Memory {
  Side a;
  Side b;
  Buffers pivot;
  Buffers earlier;
};

Memory buffers_of(const Plan& plan, Allocator& memory) {
  const Type type = plan.work.product_type();
  const auto side = [&](Factor factor, bool read, std::int64_t vectors) {
    return Side{
        memory.matrices(int{read && needs_copy(plan.work, factor)}, type, vectors, plan.depth),
        memory.matrices(int{read}, type, vectors, plan.depth),
        memory.arrays(int{read}, vectors * size_of(Type::f64))};
  };
  return {side(Factor::a, true, plan.block_rows), side(Factor::b, plan.reads_b(), plan.block_cols),
          memory.matrices(1, type, 1, plan.depth),
          memory.arrays(int{plan.panels() > 1},
                        plan.block_rows * plan.block_cols * size_of(Type::f64))};
}

// Each step adds the squared distances over its own panels. So its pivot can be any point, and no
// pass over an operand comes first.
class Measuring final : public PanelTransform {
 public:
  Measuring(const Job& job, const Site& site, Allocator& memory)
      : job_(job), products_(site.products), memory_(buffers_of(site.plan, memory)) {}

  View apply(Factor factor, const View& panel, const Step& step) override {
    if (factor == Factor::a) return shifted(memory_.a, panel, step.a);
    return shifted(memory_.b, panel.transposed(), step.b.transposed()).transposed();
  }

  void follow(const Step& step, const View& sums, const Filter* /*filter*/) override {
    AddDistances add{.sums = sums,
                     .rows = memory_.a.read(),
                     .cols = (step.diagonal ? memory_.a : memory_.b).read(),
                     .triangle = step.diagonal ? Triangle::upper : Triangle::both,
                     .earlier = memory_.earlier.array<double>(),
                     .first = step.first,
                     .last = step.last,
                     .root = job_.metric == Metric::euclidean,
                     .negate = job_.negates()};
    if (sums.col_stride != 1) {
      add.sums = sums.transposed();
      std::swap(add.rows, add.cols);
      if (step.diagonal) add.triangle = Triangle::lower;
    }
    enqueue(products_, add);
  }

 private:
  View shifted(Side& side, const View& panel, const Window& window) {
    const View result = side.shifted.fitted(window);
    side.vectors = side.copy.count > 0 ? side.copy.fitted(window) : panel;
    if (std::exchange(side.holds, window) == window) return result;
    if (side.copy.count > 0) products_.convert(side.vectors, panel);
    const View pivot = memory_.pivot.view().block(0, 0, 1, window.cols);
    if (&side == &memory_.a) {
      enqueue(products_, FindPivot{side.vectors, pivot});
      memory_.b.holds = {};
    }
    enqueue(products_, Shift{result, side.squares.array<double>(), side.vectors, pivot});
    return result;
  }

  const Job& job_;
  Queue& products_;
  Memory memory_;
};

class Distances final : public Plugin {
 public:
  explicit Distances(Job job) : job_(std::move(job)) {}

  void identify(std::vector<Fact>& facts) const override {
    facts.push_back({"the metric", name(job_.metric)});
  }

  void constrain(Workload& work) const override {
    work.transformed = job_.product_type();
    work.in_place = true;
    work.defers_scalars |= active_;
  }

  void reserve(const Plan& plan, Allocator& memory) const override {
    if (active_) buffers_of(plan, memory);
  }

  // A new panel of A brings a new pivot, so B's is shifted for each. Every step rewrites its sums,
  // and with several panels their totals in f64 too.
  void add_cost(const Plan& plan, const Speeds& speeds, Cost& cost) const override {
    const auto real = [](std::int64_t count) { return static_cast<double>(count); };
    const Workload& work = plan.work;
    const double bytes = real(size_of(work.product_type()));
    cost.panel_bytes += 2 * bytes * real(work.k) *
                        (real(work.m) * plan.passes_over_a() + real(work.n) * cost.uses_of_b);
    const double panels = real(plan.panels());
    cost.block_seconds +=
        2 * cost.entries * (bytes * panels + sizeof(double) * (panels - 1)) / speeds.memory_bytes;
  }

  void rewrite(const Plan& /*plan*/, const Step& /*step*/,
               std::vector<Problem>& products) const override {
    if (!active_) return;
    for (Problem& product : products) product.beta = 0;
  }

  Stages start(const Site& site, Allocator& memory) const override {
    if (!active_) return {};
    return {std::make_unique<Measuring>(job_, site, memory)};
  }

 private:
  Job job_;
  bool active_ = job_.multiplies();
};

}  // namespace

PluginPtr distance_plugin(const Job& job) { return std::make_shared<Distances>(job); }

}  // namespace mm
