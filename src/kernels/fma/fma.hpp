// f32 products by plain IEEE multiply-adds, on any GPU.
#pragma once

#include "kernels/kernel.hpp"
#include "kernels/selection.hpp"

namespace mm::fma {

std::span<const Kernel* const> kernels();

// The best way to mend an emulated f32 product of any strides. It never refuses.
Offer offer_to_mend(const Problem& problem, const Gpu& gpu, std::size_t workspace_limit);

// If the emulation gave up, does the whole problem. If not, adds alpha times the plain sum to each
// selected entry of the crowded cells, and with none of those returns almost at once.
void mend(const Problem& problem, const Selection& selection, const Launch& launch);

}  // namespace mm::fma
