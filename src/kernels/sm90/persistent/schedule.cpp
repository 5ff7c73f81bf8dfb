#include "kernels/sm90/persistent/schedule.hpp"

#include <cmath>

namespace mm::sm90 {
namespace {

// Leaves out the cluster tiles that are not needed, if the others fold into a rectangle.
ClusterTiles folded(const ClusterTiles& all, const Needed& needed, std::int64_t height,
                    std::int64_t width) {
  const std::int64_t rows = all.down * height;
  const std::int64_t cols = all.across * width;
  if (needed.triangle == Triangle::both || std::max(rows, cols) > 1 << 24) return all;
  const bool lower = needed.triangle == Triangle::lower;
  const std::int64_t diagonal =
      std::clamp(lower ? cols - rows - needed.diagonal : needed.diagonal, -rows, cols);
  // Both are rounded up, by too little to reach the next column.
  const auto in_columns = [&](std::int64_t entries) { return entries * (1LL << 32) / width + 1; };
  Fold fold{all.down, all.across, 0, lower, in_columns(height), in_columns(diagonal)};
  const int pairs = fold.rows / 2;
  int joined = 0;
  for (int row = 0; row < pairs; ++row)
    joined = std::max(joined, fold.length(row) + fold.length(fold.rows - 1 - row));
  if (joined == 0 || joined - fold.length(pairs - 1) > fold.cols) return all;
  fold.left_over = fold.rows % 2 * fold.length(pairs);
  return {pairs, joined, fold};
}

}  // namespace

Schedule make_schedule(const Problem& problem, const TileSizes& tile, int slices, int slots) {
  const ClusterTiles all{static_cast<int>(ceil_div(problem.m(), tile.m)),
                         static_cast<int>(ceil_div(problem.n(), tile.n))};
  // With groups this high, the tiles that run at once cover a square of C.
  const auto group = static_cast<int>(std::lround(std::sqrt(1.0 * slots * tile.n / tile.m)));
  // A reducer may read all the partial sums, so they must all be formed.
  return {folded(all, slices == 1 ? problem.needed : Needed{}, tile.m, tile.n), std::max(1, group),
          static_cast<int>(problem.batch()), static_cast<int>(ceil_div(problem.k(), tile.k)),
          slices};
}

int even_slices(const Problem& problem, int tile_k, std::int64_t wanted) {
  const std::int64_t k_tiles = ceil_div(problem.k(), tile_k);
  return static_cast<int>(ceil_div(k_tiles, ceil_div(k_tiles, wanted)));
}

}  // namespace mm::sm90
