// The order in which a persistent grid walks the work.
//
// A cluster tile is what one cluster computes at a time: its blocks' tiles, side by side. They are
// taken down raster groups of a few rows, so that those running at once form a near-square and
// share their operands in the L2 cache. Every other group runs right to left, and so starts on the
// columns of B that the last one left there.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/problem.hpp"
#include "kernels/common/divisor.hpp"

namespace mm::sm90 {

struct ClusterTile {
  int row;  // In cluster tiles.
  int col;
  int matrix;
  int slice;  // Which slice of a split k.
};

// An upper triangle of cluster tiles as a rectangle: the first row and the last are joined, the
// second and the last but one, and so on. A middle row is left over, and comes after the rectangle.
struct Fold {
  int rows = 0;  // Of cluster tiles in the matrix, or 0 if it is not folded.
  int cols = 0;
  int left_over = 0;
  bool lower = false;      // Whether the matrix is rotated by half a turn first.
  std::int64_t slope = 0;  // A row's first column is linear in it, in units of 2^-32.
  std::int64_t offset = 0;

  // The cluster tiles of a row that are needed.
  [[nodiscard]] MM_HOST_DEVICE int length(int row) const {
    const auto first = static_cast<int>((row * slope + offset) >> 32);
    return first < 0 ? cols : first < cols ? cols - first : 0;
  }

  // `width` is the rectangle's.
  MM_HOST_DEVICE void unfold(int width, int& row, int& col) const {
    if (col < length(row)) {
      col = cols - 1 - col;
    } else {
      row = rows - 1 - row;
      col += cols - width;
    }
    if (!lower) return;
    row = rows - 1 - row;
    col = cols - 1 - col;
  }
};

// The cluster tiles of one matrix, or of its fold.
struct ClusterTiles {
  int down;
  int across;
  Fold fold{};

  [[nodiscard]] MM_HOST_DEVICE int count() const { return down * across + fold.left_over; }
};

struct Schedule {
  Schedule() = default;

  // A group has up to `group_rows` rows of cluster tiles.
  Schedule(const ClusterTiles& each, int group_rows, int matrices, int all_k_tiles, int k_slices)
      : tiles(each),
        group(std::min(group_rows, each.down)),
        slices(k_slices),
        count(each.count() * slices * matrices),
        k_tiles(all_k_tiles),
        slice_k_tiles(ceil_div(k_tiles, slices)),
        by_layer(each.count()),
        by_slices(slices),
        by_group(group * each.across),
        by_height{Divisor(group), Divisor((each.down - 1) % group + 1)} {}

  [[nodiscard]] MM_HOST_DEVICE ClusterTile operator[](int index) const {
    const auto& [down, across, fold] = tiles;
    int slice = by_layer.divide(index);
    const int matrix = by_slices.divide(slice);
    ClusterTile tile{down, index - down * across, matrix, slice};
    if (tile.col < 0) {
      const int which_group = by_group.divide(index);
      const int top = which_group * group;
      const int col = by_height[top + group < down ? 0 : 1].divide(index);
      tile.row = top + index;
      tile.col = which_group % 2 == 0 ? col : across - 1 - col;
    }
    if (fold.rows > 0) fold.unfold(across, tile.row, tile.col);
    return tile;
  }

  [[nodiscard]] MM_HOST_DEVICE int first_k_tile(int slice) const { return slice * slice_k_tiles; }

  [[nodiscard]] MM_HOST_DEVICE int k_tiles_in(int slice) const {
    return slice + 1 < slices ? slice_k_tiles : k_tiles - first_k_tile(slice);
  }

  ClusterTiles tiles{};
  int group = 0;
  int slices = 0;  // That k is split into.
  int count = 0;
  int k_tiles = 0;
  int slice_k_tiles = 0;  // In each slice but the last.
  Divisor by_layer;
  Divisor by_slices;
  Divisor by_group;
  Divisor by_height[2];  // Of a whole group, and of the last.
};

// Of a cluster tile, and of its k-tiles.
struct TileSizes {
  int m;
  int n;
  int k;
};

// For `slots` clusters at a time.
Schedule make_schedule(const Problem& problem, const TileSizes& tile, int slices, int slots);

// As many as are wanted, or fewer if the last would be empty.
int even_slices(const Problem& problem, int tile_k, std::int64_t wanted);

}  // namespace mm::sm90
