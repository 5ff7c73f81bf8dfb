#include "ops/overflow/plugin.hpp"

#include "ops/overflow/count.hpp"
#include "ops/overflow/overflow.hpp"

namespace mm {
namespace {

constexpr const char* topic = "not finite";

template <class Stage>
class Counting : public Stage {
 public:
  explicit Counting(const Site& site) : plan(site.plan), counter(site.device, site.products) {}

  void report(Findings& findings) override {
    const NonFinite found = counter.counted();
    findings.push_back({topic, found.entries, found.infinite});
  }

 protected:
  const Plan& plan;
  NonFiniteCounter counter;
};

struct CountingBlocks final : Counting<BlockConsumer> {
  using Counting::Counting;
  void enqueue(const Window& /*window*/, const View& result) override { counter.add(result); }
};

struct CountingPanels final : Counting<PanelTransform> {
  using Counting::Counting;
  View apply(Factor factor, const View& panel, const Step& step) override {
    if (factor == Factor::a ? plan.ends_strip(step.c) : step.c.row == 0) counter.add(panel);
    return panel;
  }
};

class OverflowCount final : public Plugin {
 public:
  Stages start(const Site& site, Allocator& /*memory*/) const override {
    if (site.plan.work.reduction) return {.transform = std::make_unique<CountingPanels>(site)};
    return {.consumer = std::make_unique<CountingBlocks>(site)};
  }
};

}  // namespace

PluginPtr overflow_plugin(const Job& job) {
  const bool counts = job.selects() ? narrows_factors(job) : can_overflow(job);
  return counts ? std::make_shared<OverflowCount>() : nullptr;
}

NonFinite counted_in(const Findings& findings) {
  NonFinite all;
  for (const Finding& found : findings) {
    if (found.topic == topic) all += {found.first, found.second};
  }
  return all;
}

}  // namespace mm
