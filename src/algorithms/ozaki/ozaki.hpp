// f64 and c128 on int8 tensor cores, by Ozaki, Uchino and Imamura's scheme II: the steps, and their
// workspace.
//
//   probe    samples the operands, to balance them or to give up early
//   measure  finds each vector's norms
//   propose  sets the reaches for a few numbers of moduli
//   guard    writes the magnitudes as bytes, multiplies them, and flags the entries that each would
//            leave too inexact, unless the norms show that there are none
//   decide   picks the cheapest of them, or gives up
//   split    scales and rounds to integers, and writes planes of residues
//   multiply forms each plane's product, and keeps its residues
//   rebuild  turns those into C
//   fix up   forms the flagged entries in FP64
//
// All is decided on the GPU, so the host launches the same kernels whatever the data are.
#pragma once

#include "algorithms/ozaki/guard.hpp"
#include "algorithms/ozaki/strassen.hpp"
#include "kernels/operation.hpp"

namespace mm::ozaki {

// Within each group of this many terms, bytes are not in the order of k. Both operands have the
// same order, so a product does not care. The last group is padded with zeros.
inline constexpr int group = 64;

// A block of the split or of the rebuild takes up to this many pieces of work. If the emulation has
// given up, their time is that of starting their blocks.
inline constexpr unsigned block_pieces = 4;

// How a vector's entries become magnitudes.
struct Gauge {
  double factor;
  Measure measure;
};

struct Side {
  View vectors;     // (m or n) x k.
  View planes;      // Unsigned bytes, typed as i8, for each product; or one of e5m2 magnitudes.
  double* balance;  // For each term, its factor if Findings::balances().
  double* norms;    // NaN for a vector with a NaN, and 0 for any other that is out of range.
  double* unscales;
  Weights* weights;
  Gauge* gauges;

  [[nodiscard]] MM_HOST_DEVICE int parts() const { return is_complex(vectors.type) ? 2 : 1; }
};

// The residues of C lie as the tensor cores leave them, in cells of 16 x 32. Lane l has bytes from
// 16 * l on, and its byte 4 * j + 2 * h + e is at row 8 * h + l / 4 and column 8 * j + 2 * (l % 4)
// + e.
struct Cells {
  static constexpr int rows = 16;
  static constexpr int cols = 32;
  static constexpr int words = rows * cols / 4;
  static constexpr int padding = 256;  // Of both sides of C: a multiple of any mma.sync tile.

  std::uint32_t* data;
  int down;
  int across;

  [[nodiscard]] MM_HOST_DEVICE std::int64_t plane_words() const {
    return std::int64_t{down} * across * words;
  }
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t* at(int row, int col, int plane) const {
    return data + plane * plane_words() + (std::int64_t{row} * across + col) * words;
  }
};

// For each level, a bit for each entry of C, row by row.
struct Flags {
  static constexpr int side = 32;  // C is padded to whole squares.

  std::uint32_t* words;
  std::int64_t rows;
  std::int64_t across;  // Words in a row.

  [[nodiscard]] MM_HOST_DEVICE std::int64_t level_words() const { return rows * across; }

  // The one that holds bit col % 32.
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t& word(int level, int row, int col) const {
    return words[level * level_words() + row * across + col / side];
  }
};

// A product of a strip of A's vectors with all of B's.
struct Strip {
  Side a;
  Side b;
  Cells cells;
  Flags flags;  // From the strip's first row on.
  Findings* findings;
  Needed needed;
  bool wide;  // Whether there is room for a wide level.
  // Whether each part of each modulus has Strassen's seven products, and not one. Their planes and
  // cells then have the size of a quadrant.
  bool halved;

  [[nodiscard]] MM_HOST_DEVICE int products_for_each_modulus() const {
    return a.parts() * (halved ? strassen::products : 1);
  }

  [[nodiscard]] MM_HOST_DEVICE int most_count() const {
    return wide ? most_wide_moduli(a.parts()) : most_moduli;
  }
};

// How many planes a product has to form, as the GPU has decided.
struct PlaneCount {
  const Findings* findings;
  int each;  // For each modulus, or 0 for the product of the magnitudes.

  MM_HOST_DEVICE int operator()() const {
    return each > 0 ? each * findings->count : static_cast<int>(findings->wants_guard());
  }
};

// Here the strip is all of A, and the planes are the magnitudes.
void launch_probe(const Strip& whole, const Costs& costs, const Launch& launch);
void launch_measure(const Strip& whole, CUstream_st* stream);  // Propose and magnitudes too.
void launch_decide(const Strip& whole, const Costs& costs, CUstream_st* stream);
void launch_fix_up(const Problem& problem, const Strip& whole, const Launch& launch);

// `which` is 0 for A and 1 for B.
void launch_split(const Strip& strip, int which, CUstream_st* stream);
void launch_rebuild(const Problem& problem, const Strip& strip, CUstream_st* stream);

}  // namespace mm::ozaki
