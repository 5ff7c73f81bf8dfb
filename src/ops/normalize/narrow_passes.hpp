// A GPU's passes on real entries of up to 32 bits, near the speed of memory. Their squares cannot
// leave the range of f64, which also has digits to spare for any choice of pivot.
#pragma once

#include "ops/normalize/passes.hpp"

namespace mm {

inline bool is_narrow(Type type) { return !is_complex(type) && size_of(type) <= 4; }

// The reading has no features.
void launch_on_narrow(const Measure& measure, CUstream_st* stream);

void launch_on_narrow(const Rescale& rescale, CUstream_st* stream);

}  // namespace mm
