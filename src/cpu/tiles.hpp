// What the CPU's passes over each entry of a matrix share. Entries are widened a tile at a time, so
// that no loop depends on a type or a stride. A `Value` is double, Pair or std::int64_t.
#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "core/convert.hpp"
#include "core/pair.hpp"
#include "cpu/share.hpp"

namespace mm::tiles {

inline constexpr std::int64_t side = 32;

template <class Value>
class Tile {
 public:
  // Of the matrix's entries from (top, left) on.
  Tile(const View& matrix, std::int64_t top, std::int64_t left)
      : top_(top),
        left_(left),
        view_(View::row_major(entries_.data(), type, std::min(side, matrix.rows - top),
                              std::min(side, matrix.cols - left), side)) {
    convert(view_, part_of(matrix));
  }

  [[nodiscard]] std::int64_t bottom() const { return top_ + view_.rows; }
  Value& operator()(std::int64_t row, std::int64_t col) {
    return entries_[row - top_][col - left_];
  }
  [[nodiscard]] const std::array<Value, side>& line(std::int64_t row) const {
    return entries_[row - top_];
  }

  // Calls visit(entry, row, col).
  template <class Visit>
  void for_each(Visit visit) {
    for (std::int64_t row = top_; row < bottom(); ++row) {
      for (std::int64_t col = left_; col < left_ + view_.cols; ++col) {
        visit((*this)(row, col), row, col);
      }
    }
  }

  // Stores change(entry, row, col) at each entry's place in dst.
  template <class Change>
  void store(const View& dst, Change change) {
    for_each([&](Value& x, std::int64_t row, std::int64_t col) { x = change(x, row, col); });
    convert(part_of(dst), view_);
  }

 private:
  static constexpr Type type = std::is_integral_v<Value>     ? Type::i64
                               : std::is_same_v<Value, Pair> ? Type::c128
                                                             : Type::f64;

  [[nodiscard]] View part_of(const View& matrix) const {
    return matrix.block(top_, left_, view_.rows, view_.cols);
  }

  std::array<std::array<Value, side>, side> entries_;
  std::int64_t top_;
  std::int64_t left_;
  View view_;
};

// Calls band(top) for each band of tiles across the matrix, on the threads that it is worth.
inline void for_each_band(const View& matrix, const std::function<void(std::int64_t)>& band) {
  share(0, ceil_div(matrix.rows, side), side * matrix.cols,
        [&](std::int64_t index) { band(side * index); });
}

// The same for each tile, in the order that the matrix is stored.
template <class Visit>
void for_each_tile(const View& matrix, Visit visit) {
  const bool by_rows = matrix.runs_along_rows();
  const View lines = by_rows ? matrix : matrix.transposed();
  for_each_band(lines, [&](std::int64_t line) {
    for (std::int64_t along = 0; along < lines.cols; along += side) {
      visit(by_rows ? line : along, by_rows ? along : line);
    }
  });
}

}  // namespace mm::tiles
