// The passes of jobs with missing entries. A reading's rows are vectors, as in moments.hpp.
#pragma once

#include "ops/missing/outline.hpp"
#include "ops/normalize/passes.hpp"

namespace mm {

// Some entries of a matrix, which are numbered by rows. All zeros stands for none.
struct Spotted {
  unsigned long long count;
  unsigned long long inverse;  // Of the bits of the least number.

  MM_HOST_DEVICE void add(const Spotted& more) {
    count += more.count;
    inverse = more.inverse > inverse ? more.inverse : inverse;
  }
  MM_HOST_DEVICE void add(std::int64_t number) {
    add({1, ~static_cast<unsigned long long>(number)});
  }
  [[nodiscard]] std::int64_t first() const { return static_cast<std::int64_t>(~inverse); }
};

// Where a panel or a block lies in its matrix.
struct Place {
  std::int64_t row;
  std::int64_t col;
  std::int64_t cols;  // Of the matrix.

  [[nodiscard]] MM_HOST_DEVICE std::int64_t number(std::int64_t i, std::int64_t j) const {
    return (row + i) * cols + col + j;
  }
};

// Spots the entries that are missing, or else those that are neither that nor from 0 to 2.
struct Spot {
  Reading reading;
  Place place;
  bool non_genotypes;
  Spotted* found;  // Of missing entries, only some may be counted.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const { return {reading.panel, bytes_of(found, 1)}; }

  [[nodiscard]] MM_HOST_DEVICE bool spots(Pair x) const {
    if (reading.is_missing(x)) return !non_genotypes;
    return non_genotypes && !(x.real >= 0 && x.real <= 2);
  }
};

// dst = 1 where the reading, which is real, has a value, and 0 elsewhere.
struct MarkCalls {
  View dst;  // i8.
  Reading reading;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const { return {dst, reading.panel}; }
};

// Adds each row of a reading to its outline.
struct Trace {
  Reading reading;
  std::int64_t first_col;  // Of the panel. If it is 0, the outlines start from nothing.
  Outline* outlines;
  Origin* origins;    // If not null, the outlines are then whole, and give these.
  std::int8_t* flat;  // Then too, unless null, 1 for each row that can have no length of 1.
  bool centers;
  bool conjugated;  // Whether they are B's own columns.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    const std::int64_t rows = reading.panel.rows;
    return {reading.panel, bytes_of(outlines, rows), bytes_of(origins, rows), bytes_of(flat, rows)};
  }

  MM_HOST_DEVICE void record(std::int64_t row, Outline found) const {
    if (first_col > 0) found.add(outlines[row]);
    outlines[row] = found;
    if (origins == nullptr) return;
    origins[row] = found.origin(centers);
    if (flat == nullptr) return;
    flat[row] = found.is_flat(centers) ? 1 : 0;
    if (flat[row] != 0) origins[row].scale = NAN;
  }
};

// Makes three panels of one, all with 0 where an entry is missing or its vector has no results.
struct Expand {
  enum Part { values, masks, squares };

  std::array<View, 3> dst;  // f64 or c128, like the panel. The squares may have no data.
  Reading reading;
  const Origin* origins;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {dst[0], dst[1], dst[2].data != nullptr ? dst[2] : View{}, reading.panel,
            bytes_of(origins, reading.panel.rows)};
  }

  template <class Value>
  [[nodiscard]] MM_HOST_DEVICE Value entry(int part, Value x, std::int64_t row) const {
    if (reading.is_missing(x) || std::isnan(origins[row].scale)) return {};
    const Value distance = origins[row].distance_to(x);
    return part == values ? distance : from_pair<Value>({part == masks ? 1 : squared(distance), 0});
  }
};

// What the next two share. They turn a block's sums into its entries, and spot the pairs that have
// none for want of shared places.
struct PairBlock {
  View sums;
  Place place;
  bool gram;
  bool upper_only;  // Its lower triangle holds nothing.
  Spotted* undefined;

  [[nodiscard]] MM_HOST_DEVICE bool skips(std::int64_t i, std::int64_t j) const {
    return upper_only && i > j;
  }
  MM_HOST_DEVICE void spot(Spotted& found, std::int64_t i, std::int64_t j) const {
    if (!gram || place.row + i <= place.col + j) found.add(place.number(i, j));
  }
};

struct DivideByCounts {
  PairBlock block;
  View counts;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {block.sums, counts, bytes_of(block.undefined, 1)};
  }

  [[nodiscard]] MM_HOST_DEVICE double entry(double sum, double count, std::int64_t i,
                                            std::int64_t j, Spotted& found) const {
    if (block.skips(i, j)) return 0;
    if (count == 0) block.spot(found, i, j);
    return count > 0 ? sum / count : NAN;
  }
};

struct FinishPairs {
  // Over the shared places, beside the block's own sums of x * y.
  enum Sum { count, x, y, xx, yy, sum_kinds };

  PairBlock block;
  std::array<View, sum_kinds> sums;  // Those that the goal does not need have no data.
  const Origin* of_rows;
  const Origin* of_cols;
  Goal goal;
  std::int64_t length;
  double least_spread;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    std::vector<View> all{block.sums, bytes_of(block.undefined, 1),
                          bytes_of(of_rows, block.sums.rows), bytes_of(of_cols, block.sums.cols)};
    std::ranges::copy_if(sums, std::back_inserter(all), &View::data);
    return all;
  }

  // `sum(kind)` gives one of the others.
  template <class Value, class Other>
  [[nodiscard]] MM_HOST_DEVICE Value entry(Value xy, Other sum, std::int64_t i, std::int64_t j,
                                           Spotted& found) const {
    if (block.skips(i, j)) return {};
    const Value none = from_pair<Value>({NAN, NAN});
    const double scales[] = {of_rows[i].scale, of_cols[j].scale};
    if (std::isnan(scales[0]) || std::isnan(scales[1])) return none;
    const bool centers = goal != Goal::cosine;
    const double shared = centers ? std::rint(to_pair(sum(count)).real) : 0;
    bool defined = !centers || shared > 1;
    if (centers) xy = xy - times(sum(x), sum(y)) * (1 / shared);
    if (goal == Goal::center) {
      xy = xy * (static_cast<double>(length - 1) / (shared - 1));
      const int exponent = -std::ilogb(scales[0]) - std::ilogb(scales[1]);
      const Pair parts = to_pair(xy);
      xy = from_pair<Value>({std::ldexp(parts.real, exponent), std::ldexp(parts.imag, exponent)});
    } else {
      for (int side = 0; side < 2; ++side) {
        const double squares = to_pair(sum(side == 0 ? xx : yy)).real;
        const double spread = squares - (centers ? squared(sum(side == 0 ? x : y)) / shared : 0);
        defined = defined && spread > least_spread * squares;
        xy = xy * (1 / ::sqrt(spread));
      }
      const bool same = block.gram && block.place.row + i == block.place.col + j;
      const bool equal =
          same ? squared(xy) >= 0
               : to_pair(xy).real > nearly_one && of_rows[i].fingerprint == of_cols[j].fingerprint;
      xy = equal ? from_pair<Value>({1, 0}) : clamped(xy);
    }
    if (!defined) block.spot(found, i, j);
    return defined ? xy : none;
  }
};

}  // namespace mm
