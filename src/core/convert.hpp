// Copying between views in host memory.
#pragma once

#include "core/view.hpp"

namespace mm {

// dst = src, for one matrix of any supported types and any strides, on the calling thread.
void convert(const View& dst, const View& src);

}  // namespace mm
