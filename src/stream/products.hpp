// The arithmetic of a plan's steps, as operations for a queue.
#pragma once

#include <cstdint>
#include <vector>

#include "core/blend.hpp"
#include "core/device.hpp"
#include "stream/job.hpp"
#include "stream/plan.hpp"

namespace mm {

// The start of a buffer, in a window's shape.
inline View fitted(const View& buffer, const Window& window) {
  return buffer.block(0, 0, window.rows, window.cols);
}

// A window of a matrix.
inline View part_of(const View& matrix, const Window& window) {
  return matrix.block(window.row, window.col, window.rows, window.cols);
}

// What a step's products work on, each in its window's shape. A step on the diagonal needs no `b`.
// `sums` is `result` if the plan has none of their own.
struct StepViews {
  View a;
  View b;
  View sums;
  View result;
};

// The caller's beta applies in a block's first step, and rounding to the output in its last, unless
// the plan scales at the end. On the diagonal, the lower triangle is left undefined.
std::vector<Problem> products_of(const Job& job, const Plan& plan, const Step& step,
                                 const StepViews& views);

// Makes `result`, that window of C, from the whole sums of a plan that scales at the end. `addend`
// is ignored if the job has none.
Blend blend_of(const Job& job, const Window& window, const View& result, const View& sums,
               const View& addend);

// The workspace that the plan's products would like on this device. It reads no matrix.
std::int64_t workspace_wanted(const Job& job, const Plan& plan, const Device& device);

// The kernel that does most of the plan's first step.
const char* planned_kernel(const Job& job, const Plan& plan, const Device& device);

}  // namespace mm
