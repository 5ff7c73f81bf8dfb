// The entries of C that the guard has flagged, and the lists by which they are fixed up. All of it
// lives in GPU memory and is decided there, so the host launches the same kernels whatever the data
// are.
//
// Either the product of hi and lo gave up before it wrote anything, and the whole problem is still
// to do. Or it stored every entry, but with a sum of 0 for the flagged ones, to which alpha times
// their sums has yet to be added. If they are few, that is done singly.
//
// If not, C is divided into cells, and a row or column of cells is a strip. Each strip has a list
// of the vectors across it that hold its flagged entries, and every 128 of a list are gathered into
// one tile. So a bad row costs a row of C, and not a row of cells.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace mm::split {

struct Verdict {
  std::uint32_t gave_up;  // Nonzero if the whole problem is still to do.
  std::uint32_t flagged;  // How many entries are; exact up to Mask::most_singles.
  std::uint32_t gathers;  // How many there are.
};

struct Entry {
  int row;
  int col;
  int matrix;
};

struct Strip {
  int matrix;
  int index;     // Among the matrix's columns of cells, or its rows of cells.
  bool of_rows;  // Whether it lists rows, and so is a column of cells.
};

// One tile's part of a strip's list.
struct Gather {
  Strip strip;
  int first;
};

struct Mask {
  static constexpr int side = 128;  // Of a cell.
  static constexpr int row_words = side / 32;

  int down;  // In cells.
  int across;
  std::uint32_t most_singles;
  Verdict* verdict;
  std::uint32_t* bits;     // For each cell, row by row.
  std::uint32_t* lengths;  // For each strip, of its list.
  std::uint32_t* listed;   // For each cell, a bit for each row that its column of cells lists.
  int* lists;              // Room for every row and column of every cell.
  Entry* singles;
  Gather* gathers;  // Room for two for each cell.

  [[nodiscard]] MM_HOST_DEVICE std::int64_t cell_of(const Entry& entry) const {
    return (std::int64_t{entry.matrix} * down + entry.row / side) * across + entry.col / side;
  }

  // The word that holds an entry's bit, which is bit col % 32.
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t& word(const Entry& entry) const {
    return bits[(cell_of(entry) * side + entry.row % side) * row_words + entry.col % side / 32];
  }

  [[nodiscard]] MM_HOST_DEVICE bool has(const Entry& entry) const {
    return (word(entry) >> (entry.col % 32) & 1U) != 0;
  }

  // The word that holds bit row % 32 of `listed`.
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t& listed_word(const Entry& entry) const {
    return listed[cell_of(entry) * row_words + entry.row % side / 32];
  }

  // Whether the entry is left to its gathered row, and not to its column.
  [[nodiscard]] MM_HOST_DEVICE bool goes_with_row(const Entry& entry) const {
    return (listed_word(entry) >> (entry.row % 32) & 1U) != 0;
  }

  [[nodiscard]] MM_HOST_DEVICE std::uint32_t& length(const Strip& strip) const {
    return lengths[std::int64_t{strip.matrix} * (across + down) + (strip.of_rows ? 0 : across) +
                   strip.index];
  }

  [[nodiscard]] MM_HOST_DEVICE int* list(const Strip& strip) const {
    const std::int64_t cells = std::int64_t{down} * across;
    return lists + side * ((2 * strip.matrix + (strip.of_rows ? 0 : 1)) * cells +
                           std::int64_t{strip.index} * (strip.of_rows ? down : across));
  }
};

}  // namespace mm::split
