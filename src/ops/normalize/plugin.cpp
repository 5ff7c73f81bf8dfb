#include "ops/normalize/plugin.hpp"

#include <fmt/format.h>

#include "dispatch/architecture.hpp"
#include "ops/normalize/normalizer.hpp"

namespace mm {
namespace {

class Normalization final : public Plugin {
 public:
  Normalization(Job job, std::optional<Type> scaled) : job_(std::move(job)), scaled_(scaled) {}

  void identify(std::vector<Fact>& facts) const override {
    if (job_.normalize != Normalize::none) facts.push_back({"normalize", name(job_.normalize)});
    if (job_.standardize_features) facts.push_back({"standardize-features", "on"});
    if (job_.missing) facts.push_back({"the missing value", fmt::format("{}", *job_.missing)});
  }

  void constrain(Workload& work) const override {
    work.transformed = scaled_.value_or(job_.product_type());
    work.scaled = scaled_.has_value();
    work.in_place = true;
    const bool bare = job_.alpha == 1 && !job_.addend;
    // The error of a short sum is lost in rounding to 16 bits, so equal vectors get 1 by
    // themselves.
    const bool narrows = job_.out_type != job_.product_type() && !(scaled_ && job_.k() <= 2048);
    work.defers_scalars |= active_ && makes_unit_vectors(job_.normalize) &&
                           (is_complex(job_.type) || !bare || narrows);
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

  // A statistics pass for the blocks that are left sees every vector anyway. With few rows, it
  // would take as long as the blocks that are done.
  [[nodiscard]] bool recalls(const Plan& plan, std::int64_t blocks_resumed) const override {
    return active_ && makes_unit_vectors(job_.normalize) && !plan.splits() &&
           !(statistics_passes(job_, plan).vectors && blocks_resumed < plan.blocks());
  }

  Stages start(const Site& site, Allocator& memory) const override {
    if (!active_) return {};
    return {std::make_unique<Normalizer>(job_, site, memory), nullptr};
  }

 private:
  Job job_;
  std::optional<Type> scaled_;  // The type of products that an epilogue scales, if they are.
  bool active_ = job_.multiplies();
};

}  // namespace

// On a GPU, cosines of narrow types are products of 16 bits that the epilogue scales. With a short
// k, their scales would outweigh the panels that they save.
PluginPtr normalize_plugin(const Job& job, const DeviceInfo& device) {
  const bool scaled = device.gpu >= 0 && job.normalize == Normalize::cosine &&
                      size_of(job.type) <= 2 && !job.measures_features() && job.multiplies() &&
                      job.k() >= 64 && job.precision == Precision::automatic;
  const bool as_bf16 = job.type != Type::f16 && job.out_type == Type::bf16 &&
                       !architecture_of(device.capability, device.name).turing_mma;
  const Type type = as_bf16 ? Type::bf16 : Type::f16;
  return std::make_shared<Normalization>(job, scaled ? std::optional(type) : std::nullopt);
}

}  // namespace mm
