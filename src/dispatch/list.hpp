// The lists of kernels and algorithms that a caller can get.
#pragma once

#include "kernels/operation.hpp"

namespace mm {

// From the simplest up.
Operations kernel_list();

// In its place, for a problem with groups or block scales.
Operations segmented_kernel_list();

// The one of those that is for a problem. Throws if `named`, which can be null, is in the other.
Operations kernel_list_for(const Problem& problem, const char* named);

}  // namespace mm
