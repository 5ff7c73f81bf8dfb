// What lets a later run continue a job whose result is a file.
#pragma once

#include <string>
#include <vector>

#include "core/device.hpp"
#include "io/files/output_file.hpp"
#include "stream/plan/plan.hpp"

namespace mm {

// What the result's bytes depend on, but for the plan. None if an input cannot be recognised again.
std::vector<Fact> facts_of(const Workload& work, const DeviceInfo& device);

// The journal that an earlier run of this job left, or else a new one with no plan. A job with an
// input that cannot be recognised again has no facts. Throws, having changed nothing, if another
// job's result is unfinished there. Another device or release does not make it another job.
Destination destination_of(const Workload& work, const DeviceInfo& device, const std::string& path,
                           bool from_scratch);

// A line, if the run continues what another device or release began.
std::string mixed_warning(const Workload& work, const DeviceInfo& device,
                          const Destination& destination);

std::string plan_text(const Plan& plan);
Plan parsed_plan(const Workload& work, std::string_view text);

// Throws unless the journal's plan is one for this workload.
Plan saved_plan(const Workload& work, const Destination& destination);

}  // namespace mm
