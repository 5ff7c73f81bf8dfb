#pragma once

#include "kernels/kernel.hpp"

namespace mm::ozaki {

const Kernel& kernel();

}  // namespace mm::ozaki
