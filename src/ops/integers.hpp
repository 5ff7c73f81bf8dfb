// Products of integers that are wider than i8 are formed in f64, which is exact only so far. This
// finds out beforehand whether every entry of a result will be exact, as cheaply as the data
// allows.
#pragma once

#include "core/device.hpp"
#include "ops/job.hpp"

namespace mm {

// The job's inputs and scalars are integers, and its sums are f64 or i64. Throws if an entry could
// be rounded, in any order of summing, or would wrap. Otherwise returns the job, with a precision
// that keeps it exact. `host_memory` is the caller's budget, or 0.
Job exact_job(Job job, Device& device, std::uint64_t host_memory, const Poll& poll);

}  // namespace mm
