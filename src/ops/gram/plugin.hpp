// A Gram matrix needs only the square blocks on and above its diagonal. Each block above it is
// stored twice, the second time as its mirror image, and one on it is mirrored within itself.
#pragma once

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

// The side of the largest square on the diagonal that is worth forming whole.
std::int64_t largest_leaf(const DeviceInfo& device);

// The side of the leaves that a block on the diagonal is halved into.
std::int64_t leaf_side(std::int64_t block_side, std::int64_t largest_leaf);

PluginPtr gram_plugin(const Job& job, std::int64_t largest_leaf);

}  // namespace mm
