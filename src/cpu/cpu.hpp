// The CPU device, over OpenBLAS.
#pragma once

#include <memory>

#include "core/device.hpp"

namespace mm {

// Throws MATMILL_NO_DEVICE if OpenBLAS cannot be loaded.
std::shared_ptr<Device> open_cpu();

}  // namespace mm
