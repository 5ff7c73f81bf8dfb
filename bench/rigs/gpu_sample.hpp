#pragma once

#include "bench/rigs/sample.hpp"

namespace mm::bench {

// Each fills grid.size() values in GPU memory.
void launch_references(const Problem& problem, const SampleGrid& grid, Reference* references,
                       CUstream_st* stream);
void launch_sampling(const Problem& problem, const SampleGrid& grid, const Reference* references,
                     Sample* samples, CUstream_st* stream);

}  // namespace mm::bench
