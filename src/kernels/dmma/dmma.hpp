// f64 and c128 products on the FP64 tensor cores, whose multiply-adds are IEEE's. For Ampere and
// later.
#pragma once

#include "kernels/kernel.hpp"

namespace mm::dmma {

std::span<const Kernel* const> kernels();

// Does the whole problem, with no workspace, if the word in GPU memory is not zero by then.
// Otherwise it returns almost at once.
void launch_if(const std::uint32_t* wanted, const Problem& problem, const Launch& launch);

}  // namespace mm::dmma
