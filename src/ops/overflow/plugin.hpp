// Has each device count the entries of its blocks that are not finite. A selection never picks NaN,
// so there it counts in the panels, if they can have become infinite as they were read.
#pragma once

#include "core/nonfinite.hpp"
#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

// Null if there is nothing to count.
PluginPtr overflow_plugin(const Job& job);

// What all devices counted.
NonFinite counted_in(const Findings& findings);

}  // namespace mm
