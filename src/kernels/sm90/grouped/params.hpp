// The grouped kernel is the persistent one for segmented products. A producer warp finds each tile
// from the groups' ends, and tells the consumers of it through shared memory.
//
// A store has to stop at a group's end, though its map is made before that is known. So the map is
// of a *sliding* view, whose matrix z is the tile's worth of rows that end at row z. To store the
// `count` rows from `first` on, a box starts `count` before the end of matrix first + count.
// Triton's ragged descriptors work in the same way.
//
// Loads cannot: such a view starts before its allocation, and a load that is out of bounds still
// reads near the start of its map. They run into other groups, whose terms the consumers clear.
#pragma once

#include <numeric>

#include "kernels/common/group_grid.hpp"
#include "kernels/sm90/persistent/params.hpp"

namespace mm::sm90::grouped {

inline constexpr int tile_m = 128;

// A tile as one block has it. After the last, it has no k-tiles.
struct alignas(16) Job : GroupTile {
  int k_tiles;
  int start;  // The k of the first, which may lie before the group.
};

// The producer is never so many tiles ahead.
inline constexpr int job_slots = 16;

// What follows the persistent kernel's shared memory: the jobs, and for each stage the scales of
// A's rows and then those of B.
struct Layout {
  Shape shape;

  // Otherwise there is room only for one scale for each strip, which lies within a block.
  [[nodiscard]] constexpr bool scales_each_column() const { return shape.tile_n <= scale_block; }
  [[nodiscard]] constexpr int strip() const { return std::gcd(shape.tile_n, scale_block); }

  [[nodiscard]] constexpr int jobs() const { return round_up(shape.shared_bytes(), 16); }
  [[nodiscard]] constexpr int scales() const {
    return jobs() + job_slots * static_cast<int>(sizeof(Job));
  }
  [[nodiscard]] constexpr int scale_bytes() const {
    return shape.input != Input::fp8 ? 0 : 4 * (tile_m + (scales_each_column() ? shape.tile_n : 4));
  }
  [[nodiscard]] constexpr int bytes() const { return scales() + shape.stages * scale_bytes(); }
};

struct WalkParams {
  GroupGrid grid;  // Of cluster tiles.
  Cluster cluster;
};

struct ScaleParams {
  VectorScales a;
  VectorScales b;
  bool each_column;  // Whether B's differ within 128 columns.

  [[nodiscard]] MM_HOST_DEVICE bool any() const {
    return a.view.data != nullptr || b.view.data != nullptr;
  }
};

struct MainloopParams : LoadParams {
  ScaleParams scales;  // Those that the epilogue lacks.
  bool along_k;
  int busy_k_tiles;  // The last of a tile, during which there is other work.
};

// The persistent kernel's store sees a sliding dst, and so does not know a tile's group.
struct GroupStoreParams : StoreParams {
  Problem of_groups;  // With alpha, the scales and the bias, which `problem` lacks.
  bool bare = false;  // Whether the sums are the result. To find that out costs 700 cycles a tile.
};

struct Variant {
  const char* name;
  const char* summary;
  Shape shape;
  void (*launch)(const WalkParams& walk, const MainloopParams& loads,
                 const GroupStoreParams& stores, int blocks, CUstream_st* stream);
};

std::span<const Variant> variants();

}  // namespace mm::sm90::grouped
