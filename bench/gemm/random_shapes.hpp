// Shapes that nobody chose. Published results name their seed, so a seed gives the same shapes on
// every platform and in every release, and nothing here may change them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/gemm/case.hpp"

namespace mm::bench {

inline constexpr std::int64_t largest_random_size = 50'000;
inline constexpr std::int64_t most_random_bytes = 4'000'000'000;  // Of A, B and C together.

// The seed's first `count` shapes of a type (see Case). Sizes are log-uniform from 1 up, and any
// transposes are as likely. Every other shape, from the first on, is in the group "aligned" and has
// its sizes rounded up to 16 bytes of input; the rest are in the group "drawn". A shape that needs
// too much memory is drawn again.
std::vector<Case> random_shapes(std::int64_t count, std::uint64_t seed, const std::string& type);

}  // namespace mm::bench
