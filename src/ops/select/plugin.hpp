// Keeps only the top k entries of each row, or those that reach a threshold.
#pragma once

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

PluginPtr select_plugin(const Job& job, const SinkInfo& sink, const DeviceInfo& device,
                        bool verified);

}  // namespace mm
