#include "ops/normalize/plugin.hpp"

#include <fmt/format.h>

#include "ops/normalize/normalizer.hpp"

namespace mm {
namespace {

class Clamping final : public BlockEpilogue {
 public:
  Clamping(Queue& products, bool gram) : products_(products), gram_(gram) {}

  void apply(const Window& block, const View& sums) override {
    enqueue(products_, ClampCosines{sums, gram_ ? block.row - block.col : INT64_MAX});
  }

 private:
  Queue& products_;
  bool gram_;
};

class Normalization final : public Plugin {
 public:
  explicit Normalization(Job job) : job_(std::move(job)) {}

  void identify(std::vector<Fact>& facts) const override {
    if (job_.normalize != Normalize::none) facts.push_back({"normalize", name(job_.normalize)});
    if (job_.standardize_features) facts.push_back({"standardize-features", "on"});
    if (job_.missing) facts.push_back({"the missing value", fmt::format("{}", *job_.missing)});
  }

  void constrain(Workload& work) const override {
    work.transformed = job_.product_type();
    work.defers_scalars |= clamps_;
  }

  void reserve(const Plan& plan, Allocator& memory) const override {
    if (active_) Normalizer::buffers_of(job_, plan, memory);
  }

  [[nodiscard]] Prepasses prepasses(const Plan& plan) const override {
    if (!active_) return {};
    const auto [features, vectors] = statistics_passes(job_, plan);
    return {int{features} + int{vectors}, int{vectors && !job_.gram}};
  }

  // Rescaling a panel reads it three times, and writes it.
  void add_cost(const Plan& plan, const Speeds& /*speeds*/, Cost& cost) const override {
    const auto real = [](std::int64_t count) { return static_cast<double>(count); };
    const Workload& work = plan.work;
    cost.panel_bytes +=
        4 * (real(work.m) * plan.passes_over_a() + real(work.n) * plan.passes_over_b()) *
        real(work.k) * real(size_of(work.product_type()));
  }

  // A statistics pass for the blocks that are left sees every vector anyway.
  [[nodiscard]] bool recalls(const Plan& plan, std::int64_t blocks_resumed) const override {
    return active_ && makes_unit_vectors(job_.normalize) &&
           !(statistics_passes(job_, plan).vectors && blocks_resumed < plan.blocks());
  }

  Stages start(const Site& site, Allocator& memory) const override {
    if (!active_) return {};
    return {std::make_unique<Normalizer>(job_, site, memory),
            clamps_ ? std::make_unique<Clamping>(site.products, job_.gram) : nullptr};
  }

 private:
  Job job_;
  bool active_ = job_.multiplies();
  bool clamps_ = active_ && makes_unit_vectors(job_.normalize) && !job_.clamps_picks();
};

}  // namespace

PluginPtr normalize_plugin(const Job& job) { return std::make_shared<Normalization>(job); }

}  // namespace mm
