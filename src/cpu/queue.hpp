// The CPU's queue. It has a thread of its own, as a GPU's stream in effect does, so that code
// which forgets an event goes wrong without a GPU too.
#pragma once

#include <memory>

#include "core/device.hpp"

namespace mm {

std::unique_ptr<Queue> make_cpu_queue(Device& device);

}  // namespace mm
