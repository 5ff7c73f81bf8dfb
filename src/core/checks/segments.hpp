// The checks of gemm's options for groups, block scales and batch invariance.
#pragma once

#include <matmill/c/gemm.h>

#include "core/problem.hpp"

namespace mm {

// Gives a problem that has its four views the groups and the invariance that are asked for. With
// groups, dst becomes a batch with a matrix for each.
void add_groups_and_invariance(Problem& problem, const matmill_gemm_options& options);

// Whether the scales of A, or the transpose of B's, are for blocks. `vectors` is m or n.
ScaleBlocks blocks_of(const View& scales, std::int64_t vectors, std::int64_t k);

}  // namespace mm
