// The tiles of a segmented product, whose groups are along m or k if it has any. Only the GPU knows
// how many there are; group_walk.cuh finds them.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/common/divisor.hpp"
#include "kernels/common/tile_grid.hpp"

namespace mm {

// Whether such a kernel is to exchange the operands. The bits of an invariant problem may depend on
// that, so it may not follow from dst's layout.
inline bool swaps_segmented(const Problem& problem) {
  return problem.groups.any() && problem.groups.along != Along::k
             ? problem.groups.along == Along::n
             : problem.invariant == Invariant::cols;
}

struct GroupGrid {
  // `slots` tiles are formed at a time.
  GroupGrid(const Problem& problem, int height, int width, int slots)
      : groups(problem.groups),
        matrices(static_cast<int>(problem.batch())),
        m(static_cast<int>(problem.m())),
        n(static_cast<int>(problem.n())),
        k(static_cast<int>(problem.k())),
        tile_m(height),
        tile_n(width),
        across(ceil_div(n, width)),
        raster(std::max(1, static_cast<int>(std::lround(std::sqrt(1.0 * slots * width / height))))),
        by_tile_m(height),
        by_matrix(divisor_of(ceil_div(m, height))),
        by_band(divisor_of(raster)) {}

  // Whether 32 bits can count its tiles.
  static bool holds(const Problem& problem, int height, int width) {
    return within_reach(problem) && problem.batch() <= INT32_MAX &&
           GroupGrid(problem, height, width, 1).most_tiles() < 0x1p30;
  }

  [[nodiscard]] double most_tiles() const {
    const double down = ceil_div(m, tile_m);
    return across * (groups.are(Along::m) ? down + matrices : down * matrices);
  }

  // If the groups are of about one size.
  [[nodiscard]] double likely_down() const {
    if (!groups.are(Along::m)) return ceil_div(m, tile_m);
    const double rows = 1.0 * m / matrices;
    return std::max(std::min(rows, 1.0), rows / tile_m + 0.5);
  }
  [[nodiscard]] double likely_tiles() const { return likely_down() * across * matrices; }
  [[nodiscard]] double likely_k_tiles(int depth) const {
    return groups.are(Along::k) ? 1.0 * k / matrices / depth + 1 : ceil_div(k, depth);
  }

  Groups groups;
  int matrices;
  int m;
  int n;
  int k;
  int tile_m;
  int tile_n;
  int across;
  int raster;  // The rows of tiles that are walked together, so that they share B in the L2 cache.

  // A block loads nothing until it has found its first tile, so the host prepares these divisions.
  Divisor by_tile_m;
  Divisor by_matrix;  // By the tiles in all of m,
  Divisor by_band;    // and in `raster` rows.

 private:
  // No index reaches 2^30.
  [[nodiscard]] Divisor divisor_of(std::int64_t rows) const {
    return Divisor(static_cast<int>(std::clamp<std::int64_t>(rows * across, 1, 1 << 30)));
  }
};

struct GroupTile {
  int row;
  int rows;  // From there to its group's end. After the last tile, it is 0.
  int col;
  int matrix;
  int first_k;
  int end_k;
};

}  // namespace mm
