// Finds the tiles of a GroupGrid from the groups' ends, 32 groups at a time.
#pragma once

#include "kernels/common/group_grid.hpp"
#include "kernels/common/warp.cuh"

namespace mm {

class GroupWalk {
 public:
  explicit __device__ GroupWalk(const GroupGrid& grid) : grid_(grid) {}

  // The whole warp calls it, with an index that never falls.
  __device__ __forceinline__ GroupTile find(int index) {
    GroupTile tile{0, grid_.m, 0, 0, 0, grid_.k};
    if (grid_.groups.are(Along::m)) {
      if (!find_rows(index, tile)) return {};
    } else {
      tile.matrix = grid_.by_matrix.divide(index);
      if (tile.matrix >= grid_.matrices) return {};
      if (grid_.groups.any()) find_terms(tile);
    }
    const int top = grid_.by_band.divide(index) * grid_.raster;
    const int height = min(grid_.raster, down(tile) - top);
    const auto col = static_cast<int>(static_cast<unsigned>(index) / height);
    const int above = (top + index - col * height) * grid_.tile_m;
    tile.row += above;
    tile.rows -= above;
    tile.col = col * grid_.tile_n;
    return tile;
  }

 private:
  // Over this lane and those before it.
  template <class Join>
  static __device__ int scanned(int value, Join join) {
#pragma unroll
    for (int gap = 1; gap < 32; gap *= 2) {
      const int before = __shfl_up_sync(~0U, value, gap);
      if (lane() >= gap) value = join(value, before);
    }
    return value;
  }

  __device__ int down(const GroupTile& tile) const {
    int rows = tile.rows + grid_.tile_m - 1;
    return grid_.by_tile_m.divide(rows);
  }

  // Gives the tile its whole group, and makes the index one within that. A further group has the
  // rows that are left over.
  __device__ __forceinline__ bool find_rows(int& index, GroupTile& tile) {
    for (; group_ <= grid_.matrices; group_ += 32) {
      const int group = group_ + lane();
      const int end =
          scanned(group < grid_.matrices ? static_cast<int>(grid_.groups.end(group, row_, grid_.m))
                                         : grid_.m,
                  [](int x, int y) { return max(x, y); });
      const int before = __shfl_up_sync(~0U, end, 1);
      tile.rows = end - (lane() == 0 ? row_ : before);
      const int own = down(tile) * grid_.across;
      const int past = tiles_ + scanned(own, [](int x, int y) { return x + y; });
      if (const unsigned later = __ballot_sync(~0U, past > index); later != 0) {
        const int owner = __ffs(static_cast<int>(later)) - 1;
        index -= __shfl_sync(~0U, past - own, owner);
        tile.rows = __shfl_sync(~0U, tile.rows, owner);
        tile.row = __shfl_sync(~0U, end, owner) - tile.rows;
        tile.matrix = min(group_ + owner, grid_.matrices - 1);
        if (group_ + owner == grid_.matrices) tile.end_k = 0;
        return true;
      }
      row_ = __shfl_sync(~0U, end, 31);
      tiles_ = __shfl_sync(~0U, past, 31);
    }
    return false;
  }

  __device__ __forceinline__ void find_terms(GroupTile& tile) {
#pragma unroll 1
    for (int group = group_ + lane(); group < tile.matrix; group += 32)
      row_ = static_cast<int>(grid_.groups.end(group, row_, grid_.k));
    group_ = tile.matrix;
    tile.first_k = row_ = static_cast<int>(warp_max(row_));
    tile.end_k = static_cast<int>(grid_.groups.end(group_, row_, grid_.k));
  }

  const GroupGrid& grid_;
  int group_ = 0;  // The groups before it have been passed,
  int row_ = 0;    // they end here,
  int tiles_ = 0;  // and they have so many tiles.
};

}  // namespace mm
