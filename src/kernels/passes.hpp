// The passes around a product: those that fill or prepare an operand, and the one that finishes
// sums. They run on any GPU, only enqueue, and take empty views.
#pragma once

#include "core/generator.hpp"
#include "core/problem.hpp"

namespace mm {

// dst = src, for a batch of any types and any strides. It conjugates if just one of the views says
// so. Entries are rounded as by the host's round_to, whether or not dst's type can hold them.
void launch_convert(const View& dst, const View& src, CUstream_st* stream);

// Fills one matrix with the block whose first entry is (row, col).
void launch_generate(const View& dst, const Generator& generator, std::int64_t row,
                     std::int64_t col, CUstream_st* stream);

// The problem that leaves its bare sums in `sums`, for launch_finish().
inline Problem into_sums(Problem problem, const View& sums) {
  problem.addend = problem.dst = sums;
  problem.alpha = 1;
  problem.beta = 0;
  problem.epilogue = {};
  problem.screen = nullptr;
  return problem;
}

// Forms dst, with the whole epilogue, from the sum of `parts` partial sums, in order. Part p of
// matrix b is matrix b * parts + p of `sums`, which has the sum type, or i32 for i8. With no parts
// the sum is 0, and A and B play no role.
void launch_finish(const Problem& problem, const View& sums, int parts, CUstream_st* stream);

// CUDA's reason why portable code does not load on the current GPU, or null if it does.
const char* why_kernels_cannot_load();

}  // namespace mm
