// The passes that pick from a block of C.
#pragma once

#include "ops/select/pick.hpp"
#include "stream/execute/pass.hpp"

namespace mm {

// Merges a block's entries into the best of its rows. The blocks of a unit come from left to
// right.
struct KeepBest {
  Candidates block;
  Best best;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    const std::int64_t rows = block.sums.rows;
    return {block.sums, bytes_of(best.picks, rows * best.k), bytes_of(best.counts, rows),
            bytes_of(best.lists, rows * best.capacity), bytes_of(best.copies, rows * best.k)};
  }
};

// Lists as many of a block's matches as fit, from number `first` on. With 0 it counts them too, and
// any other pass relies on that count.
struct ListMatches {
  Candidates block;
  Matches matches;
  std::int64_t first;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {block.sums, bytes_of(matches.picks, matches.capacity),
            bytes_of(matches.starts, stretches_in(block.sums.rows, block.sums.cols) + 1)};
  }
};

}  // namespace mm
