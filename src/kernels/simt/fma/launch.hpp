// What the host code of the FMA kernels asks of their device code.
#pragma once

#include <algorithm>

#include "kernels/common/reducer.hpp"
#include "kernels/common/tile_plan.hpp"

namespace mm::fma {

using tile_plan::Job;
using tile_plan::Shape;

struct Params {
  View a;           // m x k.
  View b;           // n x k.
  Problem problem;  // If the reducer follows, its dst is the partial sums.
  bool by_quads;    // Whether dst and the addend divide into aligned runs of four entries.
  tile_plan::Schedule schedule;
  const std::uint32_t* wanted;  // As condition_in() has it. Only the tiles heed it.
};

// Whether every row is in one piece and starts on a multiple of 16 bytes.
inline bool has_aligned_rows(const View& view) {
  return view.col_stride == 1 && view.row_stride % 4 == 0 && view.batch_stride % 4 == 0 &&
         reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0;
}

// What the cost model knows of an instance.
struct Sizes {
  int tile_m;
  int tile_n;
  int depth;
  int resident;
  bool aligned;  // Whether it loads its operands by quads.
  bool skinny;
};

// A family of kernel instances, one for each way of reading the operands.
struct Family {
  Sizes (*sizes)(const View& a, const View& b);  // Operands as in Params.
  void (*launch)(const Params& params, const Launch& launch);
};

Family large_tiles();
Family medium_tiles();
Family small_tiles();
Family least_tiles();
Family skinny_tiles();  // For a short m.

inline constexpr std::int64_t most_counted = 1 << 30;  // Of jobs, and of the steps of one.

inline unsigned grid_for(std::int64_t jobs) {
  return static_cast<unsigned>(std::min(jobs, most_counted));
}

}  // namespace mm::fma
