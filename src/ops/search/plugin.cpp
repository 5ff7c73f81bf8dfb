#include "ops/search/plugin.hpp"

#include <cmath>
#include <utility>

#include "dispatch/architecture.hpp"
#include "ops/normalize/zero_norm.hpp"
#include "ops/search/search.hpp"
#include "ops/select/collector.hpp"
#include "ops/select/selector.hpp"
#include "stream/execute/blend.hpp"
#include "stream/execute/prepass.hpp"
#include "stream/plan/model.hpp"

namespace mm {
namespace {

using namespace search;

Score score_of(const Job& job) {
  return job.metric == Metric::euclidean      ? Score::distance
         : job.metric == Metric::sqeuclidean  ? Score::squared_distance
         : job.normalize == Normalize::cosine ? Score::cosine
                                              : Score::product;
}

// Tensor cores keep too few bits of a sum of fp8 to bound it, and Turing's have no bf16.
Type searched_type(Type type, const DeviceInfo& device) {
  if (is_fp8(type)) return Type::f16;
  const bool turing = architecture_of(device.capability, device.name).turing_mma;
  return type == Type::bf16 && turing ? Type::f32 : type;
}

// Of A, or of the transpose of B: here the rows of panels and windows are always vectors.
struct Side {
  Buffers copy;
  Window holds{};
  View vectors{};
};

struct Memory {
  Side a;
  Side b;
  Buffers scratch;
  Buffers zero_norms;  // As ZeroNorms reads them.
  Selector::Memory selector;
};

class Searching final : public PanelTransform {
 public:
  Searching(const Job& job, const Site& site, const Memory& memory, Method method,
            const Selector& selector)
      : job_(job), site_(site), memory_(memory), method_(method), selector_(selector) {
    if (marks() != nullptr) clear(site.products, memory_.zero_norms.view());
  }

  void recall(Prepass& prepass) override {
    for (const Factor factor : {Factor::a, Factor::b}) {
      if (factor == Factor::b && job_.gram) break;
      prepass.over(factor, [&](const View& panel, const Window& window) {
        mark_zeros(factor, panel, window);
      });
    }
  }

  View apply(Factor factor, const View& panel, const Step& step) override {
    const bool of_a = factor == Factor::a;
    Side& side = of_a ? memory_.a : memory_.b;
    const Window window = of_a ? step.a : step.b.transposed();
    const View given = of_a ? panel : panel.transposed();
    side.vectors = side.copy.count > 0 ? side.copy.fitted(window) : given;
    if (std::exchange(side.holds, window) == window) return panel;
    if (side.copy.count > 0) site_.products.convert(side.vectors, given);
    if (of_a || (!job_.gram && step.c.row == 0)) mark_zeros(factor, panel, of_a ? step.a : step.b);
    return panel;
  }

  void follow(const Step& step, const View& /*sums*/, const Filter* /*filter*/) override {
    enqueue(site_.products, Search{.queries = memory_.a.vectors,
                                   .corpus = memory_.b.vectors,
                                   .score = score_of(job_),
                                   .row = step.c.row,
                                   .col = step.c.col,
                                   .omits_diagonal = job_.gram,
                                   .picks = selector_.picks(),
                                   .k = static_cast<int>(job_.top_k),
                                   .afresh = step.c.col == site_.plan.unit_col(step.c),
                                   .method = method_,
                                   .scratch = memory_.scratch.array<char>()});
  }

  void report(Findings& findings) override {
    if (marks() == nullptr) return;
    ZeroNorms(site_.products, memory_.zero_norms.view(), job_.m()).report(findings);
  }

 private:
  [[nodiscard]] std::int8_t* marks() const { return memory_.zero_norms.array<std::int8_t>(); }

  void mark_zeros(Factor factor, const View& panel, const Window& window) const {
    if (marks() == nullptr) return;
    enqueue(site_.products, factor == Factor::a
                                ? MarkZeros{panel, marks() + window.row}
                                : MarkZeros{panel.transposed(), marks() + job_.m() + window.col});
  }

  const Job& job_;
  Site site_;
  Memory memory_;
  Method method_;
  const Selector& selector_;
};

class SearchPlugin final : public Plugin {
 public:
  SearchPlugin(const Job& job, const SinkInfo& sink, const DeviceInfo& device, bool verified)
      : job_(job), device_(device), demand_(collector_memory(job, sink, verified)) {}

  void constrain(Workload& work) const override {
    work.reduction = reduction_of(job_);
    work.in_place = true;
    work.fused_kernel = "search";
  }

  [[nodiscard]] HostDemand host_demand() const override { return demand_; }

  void reserve(const Plan& plan, Allocator& memory) const override { buffers_of(plan, memory); }

  // Each step measures both panels. The best of a row change about k log(blocks) times after its
  // first block, and each change reads a vector or two.
  void add_cost(const Plan& plan, const Speeds& speeds, Cost& cost) const override {
    const auto real = [](std::int64_t count) { return static_cast<double>(count); };
    const Workload& work = plan.work;
    const double across = real(plan.blocks_across());
    const double vector_bytes = real(work.k) * real(size_of(type_));
    const double changes = real(job_.top_k) * (plan.splits() ? across : 1 + std::log(across));
    const double row_bytes = (2 * changes + across) * (vector_bytes + 1000) +
                             2 * sizeof(Pick) * real(job_.top_k) * across;
    cost.stored_share = 0;
    cost.block_seconds += real(work.m) * row_bytes / speeds.memory_bytes;
    if (type_ != Type::f32) cost.panel_bytes += vector_bytes * real(work.n) * cost.uses_of_b;
    if (plan.result_buffers == 1) cost.block_seconds += real(plan.units()) * speeds.step_seconds;
  }

  [[nodiscard]] bool recalls(const Plan& plan, std::int64_t /*blocks_resumed*/) const override {
    return warns() && !plan.splits();
  }

  Stages start(const Site& site, Allocator& allocator) const override {
    const Memory memory = buffers_of(site.plan, allocator);
    auto selector = std::make_unique<Selector>(job_, site, memory.selector);
    auto searching = std::make_unique<Searching>(
        job_, site, memory, method_for(sizes_of(site.plan), device_), *selector);
    return {.transform = std::move(searching), .consumer = std::move(selector)};
  }

 private:
  [[nodiscard]] bool warns() const { return score_of(job_) == Score::cosine && !job_.enqueued; }

  [[nodiscard]] Sizes sizes_of(const Plan& plan) const {
    return {type_, plan.block_rows, plan.block_cols, plan.depth, static_cast<int>(job_.top_k)};
  }

  Memory buffers_of(const Plan& plan, Allocator& memory) const {
    const Sizes sizes = sizes_of(plan);
    const auto side = [&](Factor factor, std::int64_t vectors) {
      const bool copied = type_ != job_.type || !plan.work.has_contiguous_vectors(factor);
      return Side{memory.matrices(int{copied}, type_, vectors, plan.depth)};
    };
    return {side(Factor::a, plan.block_rows), side(Factor::b, plan.block_cols),
            memory.arrays(1, scratch_bytes(sizes, method_for(sizes, device_))),
            memory.arrays(int{warns()}, job_.m() + (job_.gram ? 0 : job_.n())),
            Selector::buffers_of(job_, plan, false, memory)};
  }

  Job job_;
  DeviceInfo device_;
  HostDemand demand_;
  Type type_ = searched_type(job_.type, device_);
};

}  // namespace

bool can_search(const Job& job) {
  const bool measures = job.normalize == Normalize::none || job.normalize == Normalize::cosine;
  return job.top_k > 0 && measures && !job.measures_features() && !job.missing && !job.absolute &&
         job.alpha == 1 && !job.addend && job.out_type == Type::f32 &&
         job.precision != Precision::strict && job.type != Type::f64 &&
         (job.type != Type::i8 || job.rescales()) && job.m() > 0 && job.k() > 1 &&
         job.k() <= longest_vector && job.n() <= largest_corpus;
}

// With fewer columns for each place, too many of a row's best would share their bins.
bool prefers_search(const Job& job, const DeviceInfo& device) {
  return can_screen(device) && job.n() >= 64 * (job.top_k - 1);
}

PluginPtr search_plugin(const Job& job, const SinkInfo& sink, const DeviceInfo& device,
                        bool verified) {
  return std::make_shared<SearchPlugin>(job, sink, device, verified);
}

}  // namespace mm
