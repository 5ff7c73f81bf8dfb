// The one list of plug-ins, and which of them a job needs.
#pragma once

#include "ops/job.hpp"
#include "stream/plan/workload.hpp"

namespace mm {

Workload workload_of(const Job& job, const SinkInfo& sink, const DeviceInfo& device,
                     bool verify = false);

// A line for each thing that they found, apart from overflow.
std::string warnings_of(const Job& job, const Findings& findings);

}  // namespace mm
