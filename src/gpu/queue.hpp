// A CUDA stream as the executor's queue.
#pragma once

#include "core/device.hpp"
#include "runtime/cuda.hpp"

namespace mm {

// Unless it is given a caller's stream, it has one of its own.
std::unique_ptr<Queue> make_cuda_queue(Device& device, CUcontext context,
                                       std::optional<cudaStream_t> stream = std::nullopt);

}  // namespace mm
