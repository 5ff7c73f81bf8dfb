// The arithmetic of block-cyclic layouts, one axis at a time. It needs no MPI.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/view.hpp"

namespace mm::summa {

// Indices from 0 to `size`, dealt out in blocks to the places along one dimension of the grid. A
// place keeps its indices in order, so a range of them is a range of its array too.
struct Axis {
  static constexpr int everywhere = -1;

  std::int64_t size = 0;
  std::int64_t first = 1;  // The length of the first block.
  std::int64_t block = 1;
  int source = everywhere;  // The place of the first block.
  int places = 1;
  int dimension = 0;  // 0 if the places are the grid's rows, 1 if its columns.

  [[nodiscard]] bool replicated() const { return source == everywhere || places == 1; }

  [[nodiscard]] bool holds(int place, std::int64_t index) const {
    return replicated() || place == owner(index);
  }

  // How many of the indices below `index` a place holds.
  [[nodiscard]] std::int64_t before(std::int64_t index, int place) const {
    if (replicated()) return index;
    const std::int64_t in_first = place == source ? std::min(index, first) : 0;
    if (index <= first) return in_first;
    const std::int64_t whole = (index - first) / block;
    const int turn = (place - source - 1 + places) % places;
    return in_first + (whole / places + (turn < whole % places ? 1 : 0)) * block +
           (turn == whole % places ? (index - first) % block : 0);
  }

  [[nodiscard]] std::int64_t count(int place) const { return before(size, place); }

  // The `length` indices from `begin`, numbered from 0.
  [[nodiscard]] Axis part(std::int64_t begin, std::int64_t length) const {
    if (replicated()) return {length, 1, 1, everywhere, places, dimension};
    return {length, left_in_block(begin), block, owner(begin), places, dimension};
  }

  // Calls visit(index, length) for each run that a place holds of the range from begin to end.
  template <class Visit>
  void for_each_run(int place, std::int64_t begin, std::int64_t end, Visit visit) const {
    while (begin < end) {
      const std::int64_t length = std::min(end - begin, left_in_block(begin));
      if (holds(place, begin)) visit(begin, length);
      begin += length;
    }
  }

  // Whether every rank holds the same indices of both.
  [[nodiscard]] bool lies_like(const Axis& other) const {
    return (replicated() && other.replicated()) || *this == other;
  }

  bool operator==(const Axis&) const = default;

 private:
  [[nodiscard]] int owner(std::int64_t index) const {
    const std::int64_t blocks = index < first ? 0 : 1 + (index - first) / block;
    return static_cast<int>((source + blocks % places) % places);
  }

  [[nodiscard]] std::int64_t left_in_block(std::int64_t index) const {
    if (replicated()) return size - index;
    return index < first ? first - index : block - (index - first) % block;
  }
};

// A matrix that is spread over the grid, and this rank's entries of it.
struct Spread {
  Axis rows;
  Axis cols;
  View local;

  [[nodiscard]] Spread transposed() const { return {cols, rows, local.transposed()}; }
};

}  // namespace mm::summa
