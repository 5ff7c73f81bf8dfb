// The arithmetic of a plan's steps, as problems for a device.
#pragma once

#include <cstdint>
#include <vector>

#include "core/device.hpp"
#include "stream/plan/plan.hpp"

namespace mm {

// What a step's products work on, each in its window's shape. A step on the diagonal needs no `b`.
// `sums` is `result` if the plan has none of their own.
struct StepViews {
  View a;
  View b;
  View sums;
  View result;
  const float* scales_a = nullptr;  // If the workload is scaled.
  const float* scales_b = nullptr;
};

// What plug-ins make of a product that is like the step's own: on the diagonal, it is Hermitian.
std::vector<Problem> rewritten(const Plan& plan, const Step& step, const Problem& whole);

// The caller's beta applies in a block's first step, and rounding to the output in its last, unless
// the plan scales at the end.
std::vector<Problem> products_of(const Plan& plan, const Step& step, const StepViews& views);

// The workspace that the plan's products would like on this device. It reads no matrix.
std::int64_t workspace_wanted(const Plan& plan, const Device& device);

// The kernel that does most of the plan's first step.
const char* planned_kernel(const Plan& plan, const Device& device);

}  // namespace mm
