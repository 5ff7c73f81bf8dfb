// Fills in, centres and scales a job's inputs on the device, and keeps cosines within their range.
#pragma once

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

PluginPtr normalize_plugin(const Job& job, const DeviceInfo& device);

}  // namespace mm
