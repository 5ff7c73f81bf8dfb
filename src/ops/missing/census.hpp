// Looks through a job's inputs for signs that their missing entries are not marked as it was told:
// a code that never occurs, or a genotype that is no count from 0 to 2. The second fails the job.
#pragma once

#include <string>

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

PluginPtr census_plugin(const Job& job);

// A line, or nothing.
std::string census_warning(const Job& job, const Findings& findings);

}  // namespace mm
