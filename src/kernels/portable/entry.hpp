// The kernels that run on any GPU, and take every type and stride.
#pragma once

#include "kernels/kernel.hpp"

namespace mm {

const Kernel& naive_kernel();
const Kernel& tiled_kernel();

}  // namespace mm
