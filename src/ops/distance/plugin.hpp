// Makes a job's entries Euclidean distances, or their squares. docs/internals/methods.md has the
// method.
#pragma once

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

PluginPtr distance_plugin(const Job& job);

}  // namespace mm
