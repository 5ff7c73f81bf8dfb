// What the kernels that use wgmma can sum, for how long, and where partial sums go.
#pragma once

#include "kernels/hopper/shape.hpp"
#include "kernels/kernel.hpp"
#include "kernels/layout.hpp"

namespace mm::hopper {

// Why they take no such problem as this kind of input, or null.
const char* refusal(Input input, const Problem& problem);

// Whether 32-bit coordinates reach all of the problem, and a tile past its edges.
bool within_reach(const Problem& problem);

// The most k-tiles that tensor cores may sum in one go.
int longest_run(Input input, const Problem& problem);

// Finds where a product leaves its sums for a pass to finish. Returns why it cannot, or null.
const char* place_sums(const Problem& problem, int parts, Arena& arena, View& sums);

// As launch_finish(), but with less latency.
void launch_sum(const Problem& problem, const View& sums, int parts, CUstream_st* stream);

double finish_cycles(const View& dst, const View& sums, int parts, const Gpu& gpu);

}  // namespace mm::hopper
