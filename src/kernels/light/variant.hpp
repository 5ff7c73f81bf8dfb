// The light kernel is for products that wait on memory or on latency, not on tensor cores: small,
// skinny and deep ones. A block forms one tile of up to 64 rows with one warpgroup, fed by TMA, and
// is small enough to share a multiprocessor. The tile's sizes and the ring's depth are chosen at
// run time, and a cluster can split k between its blocks, or share their operands.
//
// This is what the host knows of the compiled kernels, and what it passes them.
#pragma once

#include <cuda.h>

#include <span>

#include "kernels/hopper/grid.hpp"
#include "kernels/hopper/shape.hpp"
#include "kernels/runs.hpp"

namespace mm::light {

using hopper::Input;
using hopper::line_bytes;
using hopper::Major;

inline constexpr int threads = 128 + 64;  // The warpgroup, and a warp to load each operand.
inline constexpr int most_rows = 64;
inline constexpr int most_stages = 16;
inline constexpr int barrier_bytes = 2 * most_stages * 8;

// The ring's memory later holds the sums, in rows padded against bank conflicts.
constexpr int sums_pitch(int width) { return 4 * (width + 8); }

struct Layout {
  hopper::TileGrid grid;
  hopper::Form form;
  int tile_m;
  int tile_n;
  int stages;
  int a_bytes;  // In a stage.
  int stage_bytes;
  int barriers;         // Their offset in shared memory.
  int run_k_tiles;      // Between drains.
  int prefetched;       // K-tiles that are asked for before the last kernel has ended.
  int first_row_ranks;  // A mask of the blocks in a patch's first row.
};

struct Params : Layout {
  Finishing finishing;
  hopper::Policy policies[2];
  CUtensorMap a;
  CUtensorMap b;
  Problem problem;  // With several parts, its dst is the partial sums.
};

struct Shape {
  Input input;
  int width;  // The most columns of a tile.
  bool drains;

  // The blocks that fit the registers of a multiprocessor.
  [[nodiscard]] constexpr int resident() const { return drains || width > 64 ? 3 : 4; }
};

struct Variant {
  const char* name;
  const char* summary;
  Shape shape;
  const void* function;  // Takes Params.
};

std::span<const Variant> variants();

}  // namespace mm::light
