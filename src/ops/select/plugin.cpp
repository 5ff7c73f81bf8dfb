#include "ops/select/plugin.hpp"

#include <fmt/format.h>

#include <cmath>

#include "dispatch/architecture.hpp"
#include "ops/select/collector.hpp"
#include "ops/select/selector.hpp"
#include "stream/plan/model.hpp"

namespace mm {
namespace {

bool can_filter(const Job& job, const DeviceInfo& device) {
  return device.gpu >= 0 && architecture_of(device.capability, device.name).wgmma &&
         job.multiplies() && job.out_type == Type::f32 && !is_8_bit(job.product_type()) &&
         job.precision != Precision::strict && !job.addend;
}

class Selection final : public Plugin {
 public:
  Selection(const Job& job, const SinkInfo& sink, const DeviceInfo& device, bool verified)
      : job_(job),
        demand_(collector_memory(job, sink, verified)),
        can_filter_(can_filter(job, device)) {}

  void identify(std::vector<Fact>& facts) const override {
    const std::string kept =
        job_.threshold ? fmt::format("from {} {}", *job_.threshold, job_.negates() ? "down" : "up")
                       : fmt::format("the top {}", job_.top_k);
    facts.push_back(
        {"the selection",
         fmt::format("{} by {} of {}{} sums", kept, job_.absolute ? "magnitude" : "value",
                     job_.rough_sums ? "rough " : "", name(job_.out_type))});
  }

  void constrain(Workload& work) const override {
    work.reduction = reduction_of(job_);
    work.rough_sums = job_.rough_sums;
    work.in_place = true;  // Otherwise B would be copied for every strip.
  }

  [[nodiscard]] HostDemand host_demand() const override { return demand_; }

  void reserve(const Plan& plan, Allocator& memory) const override {
    Selector::buffers_of(job_, plan, filters(plan), memory);
  }

  // A filter has no cutoffs for top-k until a strip's second block. Selecting reads what was stored
  // once more. Top-k then visits each row, and sorts some k log(n / k) entries into it in all. With
  // one result buffer, the device waits for the host after each block.
  void add_cost(const Plan& plan, const Speeds& speeds, Cost& cost) const override {
    const auto real = [](std::int64_t count) { return static_cast<double>(count); };
    const Workload& work = plan.work;
    const double across = real(plan.blocks_across());
    if (filters(plan)) cost.stored_share = 1 / across;
    const double k = real(job_.top_k);
    const double merged = k * (across + 20 * std::log1p(real(work.n) / (k + 1)));
    const double row_bytes = real(work.n) * cost.stored_share * real(size_of(job_.out_type)) +
                             2000 * across + 2 * sizeof(Pick) * merged;
    cost.block_seconds +=
        real(work.m) * row_bytes * (work.upper() ? 0.5 : 1) / speeds.memory_bytes +
        (plan.result_buffers == 1 ? real(plan.blocks()) * speeds.step_seconds : 0);
  }

  // A filter can favour another kernel. The choice does not look inside it.
  void add_variants(const Plan& plan, std::vector<Problem>& products) const override {
    static constexpr Filter any_filter;
    if (!filters(plan)) return;
    for (std::size_t i = products.size(); i-- > 0;) {
      Problem filtered = products[i];
      filtered.epilogue.filter = &any_filter;
      products.push_back(filtered);
    }
  }

  Stages start(const Site& site, Allocator& memory) const override {
    return {.consumer = std::make_unique<Selector>(
                job_, site, Selector::buffers_of(job_, site.plan, filters(site.plan), memory))};
  }

 private:
  // Whether a block's one product may leave out what would not be picked.
  [[nodiscard]] bool filters(const Plan& plan) const {
    return can_filter_ && plan.panels() == 1 && plan.product_writes_result() &&
           (job_.threshold || !plan.splits());
  }

  Job job_;
  HostDemand demand_;
  bool can_filter_;
};

}  // namespace

PluginPtr select_plugin(const Job& job, const SinkInfo& sink, const DeviceInfo& device,
                        bool verified) {
  return std::make_shared<Selection>(job, sink, device, verified);
}

}  // namespace mm
