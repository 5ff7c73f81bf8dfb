// What top-k and thresholds take from a block of C, and the order that ranks it. The CPU and the
// GPU share these rules, and so choose the same entries from the same sums.
#pragma once

#include <matmill/c/select.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/filter.hpp"
#include "core/view.hpp"

namespace mm {

inline constexpr int most_top_k = MATMILL_MAX_TOP_K;

// One chosen entry. An unfinished result holds these as they are, so they do not change.
struct alignas(16) Pick {
  std::int64_t index;  // For top-k its column, or -1 for none. For a threshold, row * n + column.
  std::int64_t bits;   // Its value as an i64, or the bits of it as an f64.
  bool operator==(const Pick&) const = default;
};

// The type of `bits`.
MM_HOST_DEVICE constexpr Type pick_type(Type sums) {
  return is_integer(sums) ? Type::i64 : Type::f64;
}

// Picks, `width` to a row, as matrices of their indices and of their values.
inline View indices_of(const Pick* picks, std::int64_t rows, std::int64_t width) {
  return {const_cast<Pick*>(picks), Type::i64, rows, width, 2 * width, 2};
}
inline View values_of(const Pick* picks, Type sums, std::int64_t rows, std::int64_t width) {
  return {const_cast<std::int64_t*>(&picks->bits), pick_type(sums), rows, width, 2 * width, 2};
}

// Calls function(T{}) with the C++ type of sums that can be selected from.
template <class Function>
decltype(auto) with_ordered(Type sums, Function&& function) {
  switch (sums) {
    case Type::f64: return function(double{});
    case Type::i32: return function(std::int32_t{});
    case Type::i64: return function(std::int64_t{});
    default: return function(float{});
  }
}

template <class T>
MM_HOST_DEVICE Pick make_pick(std::int64_t index, T value) {
  const std::conditional_t<std::is_integral_v<T>, std::int64_t, double> wide = value;
  Pick pick{index, 0};
  memcpy(&pick.bits, &wide, sizeof wide);
  return pick;
}

template <class T>
MM_HOST_DEVICE T picked_value(const Pick& pick) {
  std::conditional_t<std::is_integral_v<T>, std::int64_t, double> wide = 0;
  memcpy(&wide, &pick.bits, sizeof wide);
  return static_cast<T>(wide);
}

// What fills a row that has too few entries. Its value is NaN, or the integer 0.
template <class T>
MM_HOST_DEVICE Pick no_pick() {
  return {-1, std::is_integral_v<T> ? 0 : 0x7ff8000000000000};
}

// An entry is chosen by its rank: its value, or its magnitude. It passes a cutoff if its rank is at
// least that, which NaN never is.
template <class T>
using Rank = std::conditional_t<std::is_integral_v<T>, std::int64_t, T>;

template <class T>
MM_HOST_DEVICE Rank<T> rank_of(T value, bool absolute) {
  const Rank<T> rank = value;
  if constexpr (std::is_integral_v<T>) {
    return !absolute || rank >= 0 ? rank : rank == INT64_MIN ? INT64_MAX : -rank;
  } else {
    return absolute ? std::fabs(rank) : rank;
  }
}

// The order of a row's best: by rank, then by lower index, and empty places last. It is total, so
// the result does not depend on the order in which entries are met.
template <class T>
struct Precedes {
  bool absolute;

  MM_HOST_DEVICE bool operator()(const Pick& x, const Pick& y) const {
    if (x.index < 0 || y.index < 0) return x.index >= 0;
    const std::int64_t first = key(x);
    const std::int64_t second = key(y);
    return first != second ? first > second : x.index < y.index;
  }

  // Most GPUs compare f64 slowly, and its bits are in the order of its magnitude.
  [[nodiscard]] MM_HOST_DEVICE std::int64_t key(const Pick& pick) const {
    if constexpr (std::is_integral_v<T>) {
      return rank_of(pick.bits, absolute);
    } else {
      const std::int64_t magnitude = pick.bits & INT64_MAX;
      return absolute || pick.bits >= 0 ? magnitude : -magnitude;
    }
  }
};

template <class T>
MM_HOST_DEVICE Rank<T> lowest_cutoff() {
  if constexpr (std::is_integral_v<T>) {
    return INT64_MIN;
  } else {
    return -std::numeric_limits<T>::infinity();
  }
}

// Every entry that lies to the right of `last` and precedes it passes this cutoff. No other does,
// unless nothing can outrank `last`.
template <class T>
MM_HOST_DEVICE Rank<T> cutoff_above(const Pick& last, bool absolute) {
  if (last.index < 0) return lowest_cutoff<T>();
  const Rank<T> rank = rank_of(picked_value<T>(last), absolute);
  if constexpr (std::is_integral_v<T>) {
    return rank == INT64_MAX ? rank : rank + 1;
  } else {
    return std::nextafter(rank, std::numeric_limits<T>::infinity());
  }
}

// The entries of C that are never chosen.
enum class Omit { nothing, diagonal, diagonal_and_below };

// A finished block of C in device memory, and how to look at it.
struct Candidates {
  // f32, f64, i32 or i64, and not empty. Each row is contiguous, starts on a multiple of 16 bytes,
  // and can be read up to the next.
  View sums;
  std::int64_t row = 0;  // Of its first entry, in C.
  std::int64_t col = 0;
  bool absolute = false;
  Omit omit = Omit::nothing;
  Filter filter{};  // The product's, if it had one.

  // Whether entry (i, j) was left out of the product. It lies in the block.
  [[nodiscard]] MM_HOST_DEVICE bool skips(std::int64_t i, std::int64_t j) const {
    return filter.skipped != nullptr && filter.mark(i, j) != 0;
  }

  template <class T>
  [[nodiscard]] MM_HOST_DEVICE const T* line(std::int64_t i) const {
    return static_cast<const T*>(sums.data) + i * sums.row_stride;
  }

  // Whether the block has an entry (i, j), and that may be chosen.
  [[nodiscard]] MM_HOST_DEVICE bool offers(std::int64_t i, std::int64_t j) const {
    const std::int64_t right = (col + j) - (row + i);
    return j < sums.cols &&
           (omit == Omit::nothing || right > 0 || (omit == Omit::diagonal && right < 0));
  }
};

// The state of top-k for a strip of rows, in device memory.
struct Best {
  Pick* picks;  // rows x k, each row in the order of Precedes.
  int k;

  // Scratch, which must be left alone until the strip ends: for each row, how many entries have
  // passed its cutoff, and the first `capacity` of them. That is from 1 to list_room(k).
  std::int32_t* counts;
  Pick* lists;
  int capacity;
  Pick* copies = nullptr;  // As large as `picks`, if k is over most_shared_picks.

  std::int64_t first_col = 0;  // Of the block that starts afresh.
};

// A merge keeps a copy of so many in a GPU's shared memory.
inline constexpr int most_shared_picks = 1024;

// The most entries that are merged into a row's best at once: a power of two.
MM_HOST_DEVICE constexpr int list_room(int k) { return k <= 32 ? 256 : k <= 64 ? 512 : 1024; }

// A threshold's matches are counted in stretches: parts of a row of up to this many entries.
inline constexpr std::int64_t stretch_cols = 4096;

MM_HOST_DEVICE constexpr std::int64_t stretches_in(std::int64_t rows, std::int64_t cols) {
  return rows * ceil_div(cols, stretch_cols);
}

// A threshold's matches in one block, in device memory. They are numbered along the rows.
struct Matches {
  Pick cutoff;           // Its value is the threshold, as a Rank.
  std::int64_t n;        // The columns of C.
  std::int64_t* starts;  // The number of each stretch's first match, and then how many there are.
  Pick* picks;           // Holds `capacity` of them.
  std::int64_t capacity;
};

}  // namespace mm
