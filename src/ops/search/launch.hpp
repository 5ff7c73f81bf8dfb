// The kernels of a search, in the order that they run.
#pragma once

#include "kernels/sm80/mma/variant.hpp"
#include "ops/search/scratch.hpp"

namespace mm::search {

// Fills in the rows and the columns, unless a later kernel does, and for f32 the copies.
void launch_measure(const Arguments& arguments, CUstream_st* stream);

// They take the Arguments through Fused::epilogue.
Operations sm90_screen(Screen screen, Type type);
template <mma::Form>
Operations mma_screen(Type type);

// Scores what the bins leave in doubt, or lists the query as hard.
void launch_rerank(const Arguments& arguments, const Gpu& gpu, CUstream_st* stream);

// Scores the hard queries against every vector.
void launch_sweep(const Arguments& arguments, const Gpu& gpu, CUstream_st* stream);

// In place of all those, if there is no screen.
void launch_scan(const Arguments& arguments, CUstream_st* stream);

}  // namespace mm::search
