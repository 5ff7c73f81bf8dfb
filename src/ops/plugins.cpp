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
#include "ops/select/plugin.hpp"
#include "verify/plugin.hpp"

namespace mm {

// Journals hold the plug-ins' facts in this order.
Workload workload_of(const Job& job, const SinkInfo& sink, const DeviceInfo& device, bool verify) {
  std::vector<PluginPtr> plugins{
      overflow_plugin(job),
      census_plugin(job),
      job.kinship ? kinship_plugin(job) : nullptr,
      job.pairwise() ? pairwise_plugin(job, device) : nullptr,
      job.gram ? gram_plugin(job, largest_leaf(device)) : nullptr,
      job.normalizes() && !job.pairwise() ? normalize_plugin(job) : nullptr,
      job.measures_distances() ? distance_plugin(job) : nullptr,
      job.selects() ? select_plugin(job, sink, device, verify) : nullptr,
      verify ? verify_plugin(job, sink) : nullptr,
  };
  std::erase(plugins, nullptr);
  return make_workload(job, std::move(plugins), sink, device);
}

std::string warnings_of(const Job& job, const Findings& findings) {
  return job.left_out + census_warning(job, findings) + ZeroNorms(findings).warnings(job) +
         undefined_warning(job, findings);
}

}  // namespace mm
