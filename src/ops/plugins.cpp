#include "ops/plugins.hpp"

#include "ops/gram/plugin.hpp"
#include "ops/normalize/plugin.hpp"
#include "ops/overflow/plugin.hpp"
#include "ops/select/plugin.hpp"
#include "verify/plugin.hpp"

namespace mm {

// Journals hold the plug-ins' facts in this order.
Workload workload_of(const Job& job, const SinkInfo& sink, const DeviceInfo& device, bool verify) {
  std::vector<PluginPtr> plugins{
      overflow_plugin(job),
      job.gram ? gram_plugin(job, largest_leaf(device)) : nullptr,
      job.rescales() ? normalize_plugin(job) : nullptr,
      job.selects() ? select_plugin(job, sink, device, verify) : nullptr,
      verify ? verify_plugin(job, sink) : nullptr,
  };
  std::erase(plugins, nullptr);
  return make_workload(job, std::move(plugins), sink, device);
}

}  // namespace mm
