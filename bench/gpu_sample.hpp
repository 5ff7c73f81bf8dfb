#pragma once

#include "bench/sample.hpp"

namespace mm::bench {

// Fills grid.size() samples in GPU memory.
void launch_sampling(const Problem& problem, const SampleGrid& grid, Sample* samples,
                     CUstream_st* stream);

}  // namespace mm::bench
