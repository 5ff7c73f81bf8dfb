// Where probes take their samples.
#pragma once

#include <cstdint>

namespace mm {

// The values are 2^32 over the golden ratio and over powers of the plastic number, whose multiples
// spread points evenly over a line and over a square.
enum class Axis : std::uint32_t { matrix = 0x9e3779b9, row = 0xc13fa9a9, col = 0x91e10da5 };

// The place of a sample along an axis of this length.
__device__ inline int spread(Axis axis, unsigned sample, std::int64_t length) {
  return static_cast<int>(__umulhi(0x80000000U + sample * static_cast<std::uint32_t>(axis),
                                   static_cast<unsigned>(length)));
}

}  // namespace mm
