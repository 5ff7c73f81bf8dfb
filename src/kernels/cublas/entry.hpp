// cuBLAS as one more kernel: the default on GPUs that matmill has not been tuned for.
#pragma once

#include "kernels/kernel.hpp"

namespace mm {

const Kernel& cublas_kernel();

}  // namespace mm
