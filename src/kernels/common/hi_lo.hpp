// What a hi/lo main loop is told, through Fused::mainloop.
//
// Its operands are f16, and each has a plane of high parts and a plane of low parts for every
// distinct matrix, in turn along the batch. It forms hi * hi + hi * lo + lo * hi. At
// the precision tf32 there are only the high planes.
#pragma once

#include <cstdint>

#include "core/type.hpp"

namespace mm {

// Some main loops take the low parts times this, which gives them the range of the high parts.
inline constexpr float lo_scale = 0x1p11F;

constexpr int planes_at(Precision precision) { return precision == Precision::tf32 ? 1 : 2; }

// These words are in GPU memory, and are read once the kernel before has ended.
struct HiLoFlags {
  const std::uint32_t* has_lo[2];  // Zero if all the low parts of A, or of B, are.
  const std::uint32_t* cancelled;  // Nonzero if the kernel is to do nothing.
};

}  // namespace mm
