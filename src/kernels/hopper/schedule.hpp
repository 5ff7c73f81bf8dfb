// The order in which a persistent grid walks the work.
//
// A patch is what one cluster computes at a time: its blocks' tiles, side by side. Patches are
// taken down bands of a few rows, so that those running at once form a near-square and share their
// operands in the L2 cache. Every other band runs right to left, and so starts on the columns of B
// that the last one left there.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/portable.hpp"

namespace mm::hopper {

struct Patch {
  int row;  // In patches.
  int col;
  int matrix;
  int part;  // Which part of a split k.
};

// An upper triangle of patches as a rectangle: the first row and the last are joined, the second
// and the last but one, and so on. A middle row is left over, and comes after the rectangle.
struct Fold {
  int rows = 0;  // Of patches in the matrix, or 0 if it is not folded.
  int cols = 0;
  int left_over = 0;
  bool lower = false;      // Whether the matrix is turned by half a turn first.
  std::int64_t slope = 0;  // A row's first column is linear in it, in units of 2^-32.
  std::int64_t offset = 0;

  // The patches of a row that are needed.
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

// Divides by multiplying, as Granlund and Montgomery do, since the tensor cores wait for it.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int value)
      : value_(value),
        shift_(std::bit_width(static_cast<unsigned>(value) - 1)),
        factor_(static_cast<std::uint32_t>((((1LL << shift_) - value) << 32) / value + 1)) {}

  // Leaves the remainder in x, which is not negative.
  MM_HOST_DEVICE int divide(int& x) const {
    const auto whole = static_cast<std::uint32_t>(x);
    const auto high = static_cast<std::uint32_t>(std::uint64_t{whole} * factor_ >> 32U);
    const auto quotient = static_cast<int>((whole + high) >> shift_);
    x -= quotient * value_;
    return quotient;
  }

 private:
  int value_ = 1;
  int shift_ = 0;
  std::uint32_t factor_ = 1;
};

// The patches of one matrix, or of its fold.
struct Patches {
  int down;
  int across;
  Fold fold{};

  [[nodiscard]] MM_HOST_DEVICE int count() const { return down * across + fold.left_over; }
};

struct Schedule {
  Schedule() = default;

  // A band has up to `band_rows` rows of patches.
  Schedule(const Patches& each, int band_rows, int matrices, int all_k_tiles, int k_parts)
      : patches(each),
        band(std::min(band_rows, each.down)),
        parts(k_parts),
        count(each.count() * parts * matrices),
        k_tiles(all_k_tiles),
        part_k_tiles(ceil_div(k_tiles, parts)),
        by_layer(each.count()),
        by_parts(parts),
        by_band(band * each.across),
        by_height{Divisor(band), Divisor((each.down - 1) % band + 1)} {}

  [[nodiscard]] MM_HOST_DEVICE Patch operator[](int index) const {
    const auto& [down, across, fold] = patches;
    int part = by_layer.divide(index);
    const int matrix = by_parts.divide(part);
    Patch patch{down, index - down * across, matrix, part};
    if (patch.col < 0) {
      const int which_band = by_band.divide(index);
      const int top = which_band * band;
      const int col = by_height[top + band < down ? 0 : 1].divide(index);
      patch.row = top + index;
      patch.col = which_band % 2 == 0 ? col : across - 1 - col;
    }
    if (fold.rows > 0) fold.unfold(across, patch.row, patch.col);
    return patch;
  }

  [[nodiscard]] MM_HOST_DEVICE int first_k_tile(int part) const { return part * part_k_tiles; }

  [[nodiscard]] MM_HOST_DEVICE int k_tiles_in(int part) const {
    return part + 1 < parts ? part_k_tiles : k_tiles - first_k_tile(part);
  }

  Patches patches{};
  int band = 0;
  int parts = 0;  // That k is split into.
  int count = 0;
  int k_tiles = 0;
  int part_k_tiles = 0;  // In each part but the last.
  Divisor by_layer;
  Divisor by_parts;
  Divisor by_band;
  Divisor by_height[2];  // Of a whole band, and of the last.
};

}  // namespace mm::hopper
