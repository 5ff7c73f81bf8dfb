// The CPU's own way to a real pairwise job's sums over masks, which it keeps as bits.
//
// A product with a mask only picks entries to add. So the sums of every subset of a few places are
// put in a table once, and each mask then takes one addition for all those places: the method of
// the Four Russians. Nothing is subtracted, so no digits cancel, however many entries are missing.
#pragma once

#include <cstdint>

#include "ops/missing/passes.hpp"

namespace mm {

// A bit for each entry of a panel whose rows are vectors.
struct BitMasks {
  static constexpr std::int64_t word_bits = 64;

  std::uint64_t* data;
  std::int64_t vectors;
  std::int64_t places;

  // They take the start of the buffer that Expand would fill with masks in f64.
  static BitMasks in(const View& buffer) {
    return {static_cast<std::uint64_t*>(buffer.data), buffer.rows, buffer.cols};
  }

  [[nodiscard]] std::int64_t words() const { return ceil_div(places, word_bits); }

  // One word of each vector. Bits past the last place are 0.
  [[nodiscard]] std::uint64_t* word(std::int64_t index) const { return data + index * vectors; }
};

// As Expand::run, for a panel of f64, but it leaves BitMasks and no squares.
void expand_to_bits(const Expand& expand);

// counts(i, j) = the places that vector i of `rows` shares with vector j of `cols`, added to what
// it held unless `first`. With `upper_only`, entries below the diagonal may be left as they are.
// Nothing is done for a result that has no data, here and below.
void count_shared(const View& counts, const BitMasks& rows, const BitMasks& cols, bool first,
                  bool upper_only);

// Likewise, sums(i, j) = the sum of row i of `values` over the places of mask j, and squares(i, j)
// that of its squares.
void sum_over_masks(const View& sums, const View& squares, const View& values,
                    const BitMasks& masks, bool first);

// The time that a count or a sum takes, as a share of that of the product which it replaces.
inline constexpr double counting_cost = 0.1;
double summing_cost(std::int64_t masks);

}  // namespace mm
