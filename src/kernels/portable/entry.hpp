// The kernels that run on any GPU, and take every type and stride.
#pragma once

#include "kernels/kernel.hpp"

namespace mm {

const Kernel& naive_kernel();
const Kernel& tiled_kernel();
const Kernel& dots_kernel();   // Only for real types of 16 bits or more.
const Kernel& brief_kernel();  // The same.
const Kernel& tiny_kernel();   // Only for small matrices.

double naive_seconds(const Problem& problem, const Gpu& gpu, std::int64_t blocks);

}  // namespace mm
