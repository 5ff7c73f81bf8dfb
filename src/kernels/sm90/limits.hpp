// What the kernels that use wgmma can sum, and for how long.
#pragma once

#include "core/problem.hpp"
#include "kernels/sm90/tile.hpp"

namespace mm::sm90 {

// Why they take no such problem as this kind of input, or null.
const char* refusal(Input input, const Problem& problem);

// The most k-tiles that tensor cores may sum in one run.
int longest_run(Input input, const Problem& problem);

// For a main loop that promotes its runs, or does not: why an invariant problem goes to the other.
const char* refusal_of_order(Input input, bool promotes, const Problem& problem);

}  // namespace mm::sm90
