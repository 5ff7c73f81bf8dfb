// f32 products by plain IEEE multiply-adds, on any GPU.
#pragma once

#include "kernels/operation.hpp"

namespace mm::fma {

Operations kernels();

}  // namespace mm::fma
