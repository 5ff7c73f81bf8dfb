// The order in which a persistent grid walks the work.
//
// A patch is what one cluster computes at a time: its blocks' tiles, side by side. Patches are
// taken down bands of a few rows, so that those running at once form a near-square and share their
// operands in the L2 cache. Every other band runs right to left, and so starts on the columns of B
// that the last one left there.
#pragma once

#include "core/portable.hpp"

namespace mm::hopper {

struct Patch {
  int row;  // In patches.
  int col;
  int matrix;
  int part;  // Which part of a split k.
};

struct Schedule {
  int down;  // Patches in one matrix.
  int across;
  int band;   // Rows of patches in a band.
  int parts;  // That k is split into.
  int count;  // down * across * parts * batch.
  int k_tiles;
  int part_k_tiles;  // In each part but the last.

  [[nodiscard]] MM_HOST_DEVICE Patch operator[](int index) const {
    const auto divide = [](int& value, int divisor) {
      const auto quotient = static_cast<int>(static_cast<unsigned>(value) / divisor);
      value -= quotient * divisor;
      return quotient;
    };
    int part = divide(index, down * across);
    const int matrix = divide(part, parts);
    const int which_band = divide(index, band * across);
    const int top = which_band * band;
    const int col = divide(index, down - top < band ? down - top : band);
    return {top + index, which_band % 2 == 0 ? col : across - 1 - col, matrix, part};
  }

  [[nodiscard]] MM_HOST_DEVICE int first_k_tile(int part) const { return part * part_k_tiles; }

  [[nodiscard]] MM_HOST_DEVICE int k_tiles_in(int part) const {
    return part + 1 < parts ? part_k_tiles : k_tiles - first_k_tile(part);
  }
};

}  // namespace mm::hopper
