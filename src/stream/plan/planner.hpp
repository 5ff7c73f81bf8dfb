// Chooses the plan with the least modelled time that fits a budget. It is a pure function.
#pragma once

#include <cstdint>
#include <functional>

#include "stream/plan/model.hpp"
#include "stream/plan/plan.hpp"

namespace mm {

// The least budget for which make_plan has a plan.
std::int64_t smallest_device_bytes(const Workload& work);

// The workspace that a plan's products would like.
using WorkspaceWanted = std::function<std::int64_t(const Plan&)>;

// The plan's device_bytes() is within `budget`, which is at least smallest_device_bytes(work).
Plan make_plan(const Workload& work, const Speeds& speeds, std::int64_t budget,
               const WorkspaceWanted& workspace_wanted);

// For a plan that was made for another device. These keep its blocks and their order, and change
// the rest. The budget is at least the first's result.
std::int64_t smallest_device_bytes(const Plan& plan);
Plan refit_plan(const Plan& plan, std::int64_t budget, const WorkspaceWanted& workspace_wanted);

// Whether to take the workload's fused form.
bool fuses_within(const Workload& work, std::int64_t budget);

}  // namespace mm
