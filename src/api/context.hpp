#pragma once

#include <matmill/matmill.h>

#include <memory>

#include "core/device.hpp"

struct matmill_context {
  std::shared_ptr<mm::Device> device;
};

namespace mm {

// The context's device; for a null context, the process's own for the current GPU.
Device& device_of(const matmill_context* context);

// What a null context means while that GPU is current.
Device& shared_gpu(int index);

}  // namespace mm
