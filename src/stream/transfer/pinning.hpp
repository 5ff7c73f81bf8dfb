// Which of a job's matrices in RAM the device can copy by itself, with no staging.
//
// Only memory that the caller has pinned qualifies. A job never pins it: CUDA refuses any copy that
// crosses the edge of a pinned range, so the caller's other threads could fail.
#pragma once

#include <optional>

#include "core/device.hpp"

namespace mm {

// Whether the matrix is pinned, and lies as a device's buffer of that type and order does.
bool is_pinned(const Device& device, const std::optional<View>& memory, Type type,
               bool column_major);

}  // namespace mm
