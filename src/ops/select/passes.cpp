#include "ops/select/passes.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/share.hpp"

namespace mm {
namespace {

// Calls take(j, value) for the entries of row i, from `begin` to `end`, that are offered and pass
// the cutoff. `take` may raise that.
template <class T, class Take>
void sift(const Candidates& block, std::int64_t i, std::int64_t begin, std::int64_t end,
          const Rank<T>& cutoff, const Take& take) {
  constexpr std::int64_t group = 64;
  const T* line = block.line<T>(i);
  const auto passes = [&](T sum) { return rank_of(sum, block.absolute) >= cutoff; };
  for (; begin < end; begin += group) {
    const std::int64_t stop = std::min(begin + group, end);
    int passed = 0;  // Few do, and this loop vectorises.
    for (std::int64_t j = begin; j < stop; ++j) passed += passes(line[j]);
    for (std::int64_t j = begin; passed > 0 && j < stop; ++j) {
      if (passes(line[j]) && block.offers(i, j)) take(j, line[j]);
    }
  }
}

template <class T>
void keep_best_of_row(const Candidates& block, const Best& best, std::int64_t i) {
  Pick* kept = best.picks + i * best.k;
  if (block.col == best.first_col) std::fill_n(kept, best.k, no_pick<T>());
  Rank<T> cutoff = cutoff_above<T>(kept[best.k - 1], block.absolute);
  const Precedes<T> precedes{block.absolute};

  std::array<Pick, most_top_k> found;
  int count = 0;
  const auto merge = [&] {
    std::sort(found.begin(), found.begin() + count, precedes);
    // From the back, so that no kept entry is overwritten before it has moved.
    for (int old = best.k; count > 0;) {
      const int place = old + count - 1;
      const bool moves = old > 0 && precedes(found[count - 1], kept[old - 1]);
      const Pick last = moves ? kept[--old] : found[--count];
      if (place < best.k) kept[place] = last;
    }
    cutoff = cutoff_above<T>(kept[best.k - 1], block.absolute);
  };
  sift<T>(block, i, 0, block.sums.cols, cutoff, [&](std::int64_t j, T value) {
    found[count++] = make_pick(block.col + j, value);
    if (count == best.k) merge();
  });
  merge();
}

template <class T>
void list_matches(const Candidates& block, const Matches& matches, std::int64_t first) {
  const std::int64_t across = stretches_in(1, block.sums.cols);
  const std::int64_t stretches = block.sums.rows * across;
  const auto cutoff = picked_value<Rank<T>>(matches.cutoff);
  const auto each_match = [&](std::int64_t stretch, const auto& take) {
    const std::int64_t begin = stretch % across * stretch_cols;
    sift<T>(block, stretch / across, begin, std::min(begin + stretch_cols, block.sums.cols), cutoff,
            take);
  };
  std::int64_t* starts = matches.starts;
  const std::int64_t length = block.sums.cols / across;
  if (first == 0) {
    starts[0] = 0;
    share(0, stretches, length, [&](std::int64_t stretch) {
      std::int64_t count = 0;
      each_match(stretch, [&](std::int64_t, T) { ++count; });
      starts[stretch + 1] = count;
    });
    std::partial_sum(starts, starts + stretches + 1, starts);
  }

  const std::int64_t last = first + matches.capacity;
  const std::int64_t begin = std::upper_bound(starts, starts + stretches, first) - starts - 1;
  const std::int64_t end = std::lower_bound(starts, starts + stretches, last) - starts;
  share(begin, end, length, [&](std::int64_t stretch) {
    std::int64_t number = starts[stretch];
    if (number == starts[stretch + 1]) return;
    const std::int64_t origin = (block.row + stretch / across) * matches.n + block.col;
    each_match(stretch, [&](std::int64_t j, T value) {
      if (number >= first && number < last) {
        matches.picks[number - first] = make_pick(origin + j, value);
      }
      ++number;
    });
  });
}

}  // namespace

void KeepBest::run() const {
  with_ordered(block.sums.type, [&]<class T>(T) {
    share(0, block.sums.rows, block.sums.cols,
          [&](std::int64_t i) { keep_best_of_row<T>(block, best, i); });
  });
}

void ListMatches::run() const {
  with_ordered(block.sums.type, [&]<class T>(T) { list_matches<T>(block, matches, first); });
}

}  // namespace mm
