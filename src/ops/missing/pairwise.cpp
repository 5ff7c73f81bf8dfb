#include "ops/missing/pairwise.hpp"

#include <fmt/format.h>

#include <utility>

#include "ops/missing/masked.hpp"
#include "ops/missing/undefined.hpp"
#include "ops/normalize/normalizer.hpp"
#include "ops/normalize/zero_norm.hpp"
#include "stream/execute/prepass.hpp"
#include "stream/execute/products.hpp"
#include "stream/plan/model.hpp"

namespace mm {
namespace {

using Sum = FinishPairs::Sum;

struct Term {
  Sum sum;
  Expand::Part of_a;
  Expand::Part of_b;
};

// On the diagonal, a sum of B's side is the adjoint of the one before it.
bool is_mirrored(const Term& term) { return term.of_b != Expand::masks; }

std::vector<Term> terms_of(const Job& job) {
  std::vector<Term> terms;
  if (job.normalize != Normalize::cosine) {
    terms = {{Sum::count, Expand::masks, Expand::masks},
             {Sum::x, Expand::values, Expand::masks},
             {Sum::y, Expand::masks, Expand::values}};
  }
  if (job.normalize != Normalize::center) {
    terms.push_back({Sum::xx, Expand::squares, Expand::masks});
    terms.push_back({Sum::yy, Expand::masks, Expand::squares});
  }
  return terms;
}

// Whether masked.hpp takes the place of the products with masks.
bool uses_bits(const Job& job, const DeviceInfo& device) {
  return device.gpu < 0 && !is_complex(job.type);
}

// Origins and marks are for each row of A, and then each column of B unless it has A's.
struct Memory {
  Buffers a;  // For each part.
  Buffers b;
  std::vector<Buffers> sums;  // For each kind.
  Buffers outlines;           // Of one strip.
  Buffers origins;
  Buffers flat;
};

Memory buffers_of(const Job& job, std::span<const Term> terms, const Plan& plan,
                  Allocator& memory) {
  const bool scales = makes_unit_vectors(job.normalize);
  const std::int64_t vectors =
      std::min(job.m() + (job.gram ? 0 : job.n()), max_plan_side * max_plan_side);
  Memory own{
      plan.panel_buffers(memory, Factor::a, scales ? 3 : 2, job.type),
      plan.panel_buffers(memory, Factor::b, scales ? 3 : 2, job.type),
      std::vector<Buffers>(Sum::sum_kinds),
      memory.arrays(1, std::max(plan.block_rows, plan.block_cols) * std::int64_t{sizeof(Outline)}),
      memory.arrays(1, vectors * std::int64_t{sizeof(Origin)}),
      memory.arrays(int{scales}, vectors)};
  for (const Term& term : terms) {
    own.sums.at(term.sum) =
        memory.matrices(int{plan.reads_b() || !is_mirrored(term)}, job.type, plan.block_rows,
                        plan.block_cols, plan.work.c.column_major);
  }
  return own;
}

class Expanding final : public PanelTransform {
 public:
  Expanding(const Job& job, const Site& site, const Memory& memory)
      : job_(job),
        plan_(site.plan),
        products_(site.products),
        memory_(memory),
        by_bits_(uses_bits(job, site.device.info())) {}

  void prepare(Prepass& prepass) override {
    prepass.over(Factor::a, [&](const View& panel, const Window& at) { trace(panel, at, 0); });
    if (job_.gram) return;
    prepass.over(Factor::b, [&](const View& panel, const Window& at) {
      trace(panel.transposed(), at.transposed(), job_.m());
    });
  }
  void recall(Prepass& prepass) override { prepare(prepass); }

  // A Gram matrix's B goes back to being rows of A, which are what its origins describe.
  View apply(Factor factor, const View& panel, const Step& step) override {
    const bool of_a = factor == Factor::a;
    const Window& window = of_a ? step.a : step.b;
    if (std::exchange(of_a ? holds_a_ : holds_b_, window) != window) {
      Expand expand{{View(), View(), View()},
                    reading_of(job_, of_a        ? panel
                                     : job_.gram ? panel.adjoint()
                                                 : panel.transposed()),
                    memory_.origins.array<Origin>() +
                        (of_a ? window.row : window.col + (job_.gram ? 0 : job_.m()))};
      for (int part = 0; part < memory_.a.count; ++part) {
        expand.dst.at(part) =
            of_a ? memory_.a.fitted(window, part) : memory_.b.fitted(window, part).transposed();
      }
      if (by_bits_) {
        on_cpu([=] { expand_to_bits(expand); });
      } else {
        enqueue(products_, expand);
      }
    }
    if (by_bits_ && (!of_a || step.diagonal)) sum_by_bits(step);
    return of_a ? memory_.a.fitted(window) : part_of_b(Expand::values, step);
  }

  std::vector<Problem> products(const Step& step) override {
    std::vector<Problem> all;
    if (by_bits_) return all;
    for (const Term& term : terms_of(job_)) {
      if (step.diagonal && is_mirrored(term)) continue;
      const View sums = memory_.sums.at(term.sum).fitted(step.c);
      const Problem whole{.a = memory_.a.fitted(step.a, term.of_a),
                          .b = part_of_b(term.of_b, step),
                          .addend = sums,
                          .dst = sums,
                          .beta = step.first ? 0 : 1,
                          .precision = job_.precision};
      std::ranges::move(
          term.of_a == term.of_b ? rewritten(plan_, step, whole) : std::vector{normalized(whole)},
          std::back_inserter(all));
    }
    return all;
  }

  void report(Findings& findings) override {
    if (traced_ && memory_.flat.count > 0) {
      ZeroNorms(products_, memory_.flat.view(), job_.m()).report(findings);
    }
  }

 private:
  void on_cpu(std::function<void()> work) { products_.run({std::move(work), nullptr, {}}); }

  // It comes before the step's product, after which OpenBLAS's threads spin for a while.
  void sum_by_bits(const Step& step) {
    std::array<View, Sum::sum_kinds> sums;
    for (const Term& term : terms_of(job_)) {
      if (step.diagonal && is_mirrored(term)) continue;
      sums.at(term.sum) = memory_.sums.at(term.sum).fitted(step.c);
    }
    on_cpu([sums, step, a = memory_.a.fitted(step.a),
            b = part_of_b(Expand::values, step).transposed(),
            a_masks = BitMasks::in(memory_.a.fitted(step.a, Expand::masks)),
            b_masks = BitMasks::in(part_of_b(Expand::masks, step).transposed())] {
      count_shared(sums[Sum::count], a_masks, b_masks, step.first, step.diagonal);
      sum_over_masks(sums[Sum::x], sums[Sum::xx], a, b_masks, step.first);
      sum_over_masks(sums[Sum::y].transposed(), sums[Sum::yy].transposed(), b, a_masks, step.first);
    });
  }

  [[nodiscard]] View part_of_b(Expand::Part part, const Step& step) const {
    if (step.diagonal) return memory_.a.fitted(step.a, part).adjoint();
    const View stored = memory_.b.fitted(step.b, part);
    return job_.gram ? stored.transposed().adjoint() : stored;
  }

  void trace(const View& panel, const Window& window, std::int64_t first_vector) {
    const std::int64_t vector = first_vector + window.row;
    const bool last = window.col + window.cols == job_.k();
    auto* flat = memory_.flat.array<std::int8_t>();
    enqueue(products_, Trace{.reading = reading_of(job_, panel),
                             .first_col = window.col,
                             .outlines = memory_.outlines.array<Outline>(),
                             .origins = last ? memory_.origins.array<Origin>() + vector : nullptr,
                             .flat = flat != nullptr ? flat + vector : nullptr,
                             .centers = job_.normalize != Normalize::cosine,
                             .conjugated = first_vector > 0});
    traced_ = true;
  }

  const Job& job_;
  const Plan& plan_;
  Queue& products_;
  Memory memory_;
  bool by_bits_;
  Window holds_a_{};
  Window holds_b_{};
  bool traced_ = false;
};

class Finishing final : public PairEpilogue {
 public:
  Finishing(const Job& job, const Site& site, const Memory& memory)
      : PairEpilogue(job, site), job_(job), products_(site.products), memory_(memory) {}

  void apply(const Window& block, const View& sums) override {
    const auto* origins = memory_.origins.array<Origin>();
    FinishPairs finish{.block = pair_block(block, sums),
                       .sums = {View(), View(), View(), View(), View()},
                       .of_rows = origins + block.row,
                       .of_cols = origins + block.col + (job_.gram ? 0 : job_.m()),
                       .goal = goal_of(job_.normalize),
                       .length = job_.k(),
                       .least_spread = least_spread(job_.k())};
    for (const Term& term : terms_of(job_)) {
      finish.sums.at(term.sum) = finish.block.upper_only && is_mirrored(term)
                                     ? finish.sums.at(term.sum - 1).adjoint()
                                     : memory_.sums.at(term.sum).fitted(block);
    }
    enqueue(products_, finish);
  }

 private:
  const Job& job_;
  Queue& products_;
  Memory memory_;
};

class Pairwise final : public Plugin {
 public:
  Pairwise(Job job, const DeviceInfo& device)
      : job_(std::move(job)), by_bits_(uses_bits(job_, device)) {}

  void identify(std::vector<Fact>& facts) const override {
    facts.push_back({"normalize", fmt::format("pairwise {}", name(job_.normalize))});
    facts.push_back({"the missing value", fmt::format("{}", job_.missing.value())});
  }

  void constrain(Workload& work) const override {
    work.transformed = job_.type;
    work.defers_scalars |= active_;
  }

  void reserve(const Plan& plan, Allocator& memory) const override {
    if (active_) buffers_of(job_, terms_, plan, memory);
  }

  [[nodiscard]] Prepasses prepasses(const Plan& /*plan*/) const override {
    return {int{active_}, int{active_ && !job_.gram}};
  }

  void add_cost(const Plan& plan, const Speeds& speeds, Cost& cost) const override {
    if (!by_bits_) {
      cost.products += static_cast<double>(terms_.size());
      return;
    }
    double products = 0;
    for (const Term& term : terms_) {
      products += term.sum == Sum::count
                      ? counting_cost
                      : summing_cost(is_mirrored(term) ? plan.block_rows : plan.block_cols);
    }
    cost.products += products;
    // OpenBLAS's threads spin after each product, and take cores from the next step's sums.
    constexpr double spin_seconds = 0.05;
    const double seconds =
        products * 2 * cost.entries * static_cast<double>(job_.k()) / speeds.flops;
    const double steps = static_cast<double>(plan.blocks()) * static_cast<double>(plan.panels());
    cost.block_seconds += std::min(seconds / steps / 2, spin_seconds) * (steps - 1);
  }

  // On the diagonal, two of the products are whole, and their factors are not the same.
  void add_variants(const Plan& plan, std::vector<Problem>& products) const override {
    if (!active_) return;
    Allocator none;
    const Memory own = buffers_of(job_, terms_, plan, none);
    const View sums = own.sums.at(terms_.front().sum).view();
    const View b = plan.reads_b() ? own.b.view() : own.a.view(1).adjoint();
    products.push_back(normalized(
        {.a = own.a.view(), .b = b, .addend = sums, .dst = sums, .precision = job_.precision}));
  }

  [[nodiscard]] bool recalls(const Plan& plan, std::int64_t blocks_resumed) const override {
    return active_ && makes_unit_vectors(job_.normalize) && blocks_resumed == plan.blocks();
  }

  Stages start(const Site& site, Allocator& memory) const override {
    if (!active_) return {};
    const Memory own = buffers_of(job_, terms_, site.plan, memory);
    return {std::make_unique<Expanding>(job_, site, own),
            std::make_unique<Finishing>(job_, site, own)};
  }

 private:
  Job job_;
  bool by_bits_;
  std::vector<Term> terms_ = terms_of(job_);
  bool active_ = job_.multiplies();
};

}  // namespace

PluginPtr pairwise_plugin(const Job& job, const DeviceInfo& device) {
  return std::make_shared<Pairwise>(job, device);
}

}  // namespace mm
