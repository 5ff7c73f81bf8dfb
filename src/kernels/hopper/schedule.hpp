// The order in which a persistent grid walks the work.
//
// A patch is what one cluster computes at a time: its blocks' tiles, side by side. Patches are
// taken down bands of a few rows, so that those running at once form a near-square and share their
// operands in the L2 cache. Every other band runs right to left, and so starts on the columns of B
// that the last one left there.
#pragma once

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
  bool lower = false;       // Whether the matrix is turned by half a turn first.
  std::int64_t slope = 0;   // A row's first column is linear in it, in units of 2^-32.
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

struct Schedule {
  int down;  // Patches in one matrix, or in its fold.
  int across;
  int band;   // Rows of patches in a band.
  int parts;  // That k is split into.
  int count;  // patches_each() * parts * batch.
  int k_tiles;
  int part_k_tiles;  // In each part but the last.
  Fold fold{};

  [[nodiscard]] MM_HOST_DEVICE int patches_each() const { return down * across + fold.left_over; }

  [[nodiscard]] MM_HOST_DEVICE Patch operator[](int index) const {
    const auto divide = [](int& value, int divisor) {
      const auto quotient = static_cast<int>(static_cast<unsigned>(value) / divisor);
      value -= quotient * divisor;
      return quotient;
    };
    int part = divide(index, patches_each());
    const int matrix = divide(part, parts);
    Patch patch{down, index - down * across, matrix, part};
    if (patch.col < 0) {
      const int which_band = divide(index, band * across);
      const int top = which_band * band;
      const int col = divide(index, down - top < band ? down - top : band);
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
};

}  // namespace mm::hopper
