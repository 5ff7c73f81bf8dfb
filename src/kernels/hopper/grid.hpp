// A grid with a block for each tile of C and slice of k. A slice is one rank's share of one part.
// A cluster's blocks have the slices of one tile, or else a patch of tiles.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/kernel.hpp"

namespace mm::hopper {

struct Job {
  int row;  // In tiles.
  int col;
  int matrix;
  int layer;  // The matrix of the partial sums, or of dst.
  int rank;   // Among the blocks that share the tile.
  int first_step;
  int steps;
};

class TileGrid {
 public:
  TileGrid() = default;
  TileGrid(const Problem& problem, const Tactic& tactic, int step_depth)
      : shift_m(shift_of(tactic.cluster_m)),
        shift_n(shift_of(tactic.cluster_n)),
        shift_k(shift_of(tactic.cluster_k)),
        down(static_cast<int>(ceil_div(problem.m(), tactic.tile_m << shift_m)) << shift_m),
        across(static_cast<int>(ceil_div(problem.n(), tactic.tile_n << shift_n)) << shift_n),
        parts(tactic.parts),
        steps(static_cast<int>(ceil_div(problem.k(), step_depth))),
        blocks(static_cast<unsigned>(problem.batch() * down * across * slices())) {}

  // Whether a grid can be that large, with a step for every slice.
  static bool holds(const Problem& problem, const Tactic& tactic, int step_depth) {
    const std::int64_t slices = std::int64_t{tactic.parts} * tactic.cluster_k;
    const auto tiles_in = [](std::int64_t side, int tile, int cluster) {
      return round_up(ceil_div(side, tile), std::max(cluster, 1));
    };
    const std::int64_t tiles = tiles_in(problem.m(), tactic.tile_m, tactic.cluster_m) *
                               tiles_in(problem.n(), tactic.tile_n, tactic.cluster_n);
    return slices <= ceil_div(problem.k(), step_depth) &&
           tiles * problem.batch() <= (1 << 30) / slices;
  }

  [[nodiscard]] MM_HOST_DEVICE int ranks() const { return 1 << shift_k; }
  [[nodiscard]] MM_HOST_DEVICE int patch() const { return 1 << (shift_m + shift_n); }
  [[nodiscard]] MM_HOST_DEVICE int slices() const { return parts << shift_k; }
  [[nodiscard]] int cluster() const { return ranks() * patch(); }
  [[nodiscard]] int most_steps() const { return ceil_div(steps, slices()); }

  // Neighbours lie along the shorter side of C, so that the larger operand is read once. Within a
  // patch they run down the columns, and may be past the edge of C.
  [[nodiscard]] MM_HOST_DEVICE Job operator[](unsigned block) const {
    const auto high = static_cast<unsigned>(down >> shift_m);
    const auto wide = static_cast<unsigned>(across >> shift_n);
    const unsigned shorter = down < across ? high : wide;
    const unsigned index = block >> (shift_m + shift_n + shift_k);
    const unsigned layer = index / (high * wide);
    const unsigned place = index % (high * wide);
    const auto fast = static_cast<int>(place % shorter);
    const auto slow = static_cast<int>(place / shorter);
    const int seat = static_cast<int>(block) & (patch() - 1);
    const int rank = static_cast<int>(block) & (ranks() - 1);
    const int slice = static_cast<int>(layer % parts << shift_k) + rank;
    const auto each = static_cast<int>(static_cast<unsigned>(steps) / slices());
    const int longer = steps - each * slices();
    return {((down < across ? fast : slow) << shift_m) + (seat & ((1 << shift_m) - 1)),
            ((down < across ? slow : fast) << shift_n) + (seat >> shift_m),
            static_cast<int>(layer / parts),
            static_cast<int>(layer),
            rank,
            slice * each + (slice < longer ? slice : longer),
            each + (slice < longer ? 1 : 0)};
  }

  int shift_m = 0;  // A cluster has 2^this blocks along m.
  int shift_n = 0;
  int shift_k = 0;
  int down = 0;
  int across = 0;
  int parts = 0;
  int steps = 0;  // In all of k.
  unsigned blocks = 0;

 private:
  static int shift_of(int count) {
    return std::countr_zero(static_cast<unsigned>(std::max(count, 1)));
  }
};

}  // namespace mm::hopper
