// Covariances, cosines and correlations over the places where both vectors have a value.
//
// With x and y as the distances from each vector's pivot, 0 where they are missing, and with u and
// v as their masks, an entry follows from the products x y, u v, x v, u y, |x|^2 v and u |y|^2.
#pragma once

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

PluginPtr pairwise_plugin(const Job& job, const DeviceInfo& device);

}  // namespace mm
