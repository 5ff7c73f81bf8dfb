#include "ops/plugins.hpp"

#include "ops/distance/plugin.hpp"
#include "ops/gram/plugin.hpp"
#include "ops/missing/census.hpp"
#include "ops/missing/kinship.hpp"
#include "ops/missing/pairwise.hpp"
#include "ops/missing/undefined.hpp"
#include "ops/normalize/plugin.hpp"
#include "ops/normalize/zero_norm.hpp"
#include "ops/overflow/plugin.hpp"
#include "ops/search/plugin.hpp"
#include "ops/select/plugin.hpp"
#include "verify/plugin.hpp"

namespace mm {

// Journals hold the plug-ins' facts in this order.
Workload workload_of(const Job& job, const SinkInfo& sink, const DeviceInfo& device, bool verify) {
  const auto made_of = [&](std::vector<PluginPtr> plugins) {
    std::erase(plugins, nullptr);
    Workload work = make_workload(job, std::move(plugins), sink, device);
    work.enqueued = job.enqueued;
    return work;
  };
  const PluginPtr overflow = job.enqueued ? nullptr : overflow_plugin(job);
  const PluginPtr check = verify ? verify_plugin(job, sink) : nullptr;
  Workload work = made_of({
      overflow,
      census_plugin(job),
      job.kinship ? kinship_plugin(job) : nullptr,
      job.pairwise() ? pairwise_plugin(job, device) : nullptr,
      job.gram ? gram_plugin(job, largest_leaf(device)) : nullptr,
      job.normalizes() && !job.pairwise() ? normalize_plugin(job, device) : nullptr,
      job.measures_distances() ? distance_plugin(job) : nullptr,
      job.selects() ? select_plugin(job, sink, device, verify) : nullptr,
      check,
  });
  if (!can_search(job)) return work;
  work.fused = std::make_shared<Workload>(
      made_of({overflow, search_plugin(job, sink, device, verify), check}));
  work.prefers_fused = prefers_search(job, device);
  return work;
}

std::string warnings_of(const Job& job, const Findings& findings) {
  return job.left_out + census_warning(job, findings) + ZeroNorms(findings).warnings(job) +
         undefined_warning(job, findings);
}

}  // namespace mm
