// The CPU device, over OpenBLAS.
#pragma once

#include <memory>

#include "core/device.hpp"

namespace mm {

// Throws MATMILL_NO_DEVICE if OpenBLAS cannot be loaded.
std::shared_ptr<Device> open_cpu();

// Ordinary host memory, which needs no OpenBLAS. Null for 0 bytes.
Buffer allocate_host(std::size_t bytes);

}  // namespace mm
