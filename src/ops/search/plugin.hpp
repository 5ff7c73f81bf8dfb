// Top-k of products, cosines or distances as a search (search.hpp). It stands in for the job's
// products, and for its plug-ins of normalising, distances and selection.
#pragma once

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

// It does not depend on the device, since any must be able to continue a job.
bool can_search(const Job& job);

// Whether that is faster than forming C.
bool prefers_search(const Job& job, const DeviceInfo& device);

PluginPtr search_plugin(const Job& job, const SinkInfo& sink, const DeviceInfo& device,
                        bool verified);

}  // namespace mm
