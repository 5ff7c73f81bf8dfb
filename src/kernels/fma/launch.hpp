// What the host code of the FMA kernels asks of their device code.
#pragma once

#include <algorithm>

#include "kernels/fma/plan.hpp"
#include "kernels/selection.hpp"

namespace mm::fma {

// Where sums go: dst = alpha * sum + beta * addend.
struct Output {
  View dst;
  View addend;
  float alpha;
  float beta;
  bool partial;   // dst holds the sums of parts, and a selection applies only to their total.
  bool by_quads;  // Both views divide into aligned runs of four entries along their rows.
};

struct Params {
  View a;  // m x k.
  View b;  // n x k.
  Output output;
  Schedule schedule;
  Selection selection;
};

// A family of kernel instances, one for each way of reading the operands.
struct Family {
  Shape (*shape)(const View& a, const View& b, const Rates& rates);  // Operands as in Params.
  void (*launch)(const Params& params, const Launch& launch);
};

Family large_tiles();
Family small_tiles();
Family least_tiles();
Family skinny_tiles();  // For a short m. It ignores the selection.

// Adds the parts in order and writes the total. Part p of matrix i is matrix i * parts + p.
void launch_sum(const View& sums, int parts, const Output& output, const Selection& selection,
                const Launch& launch);

// With a selection there is usually nothing to do, and one wave of blocks finds that out soonest.
inline unsigned grid_for(std::int64_t jobs, int resident, const Selection& selection,
                         const Gpu& gpu) {
  const int most = selection.verdict != nullptr ? resident * gpu.processors : 1 << 30;
  return static_cast<unsigned>(std::min<std::int64_t>(jobs, most));
}

}  // namespace mm::fma
