// The CPU's passes on real entries, in loops that vectorise.
#pragma once

#include "ops/normalize/passes.hpp"

namespace mm {

void run_on_reals(const Measure& measure);
void run_on_reals(const Rescale& rescale);

}  // namespace mm
