// Stored numbers that stand for others: packed values, and marks for missing ones.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "io/arrays/dense.hpp"

namespace mm {

// An entry is NaN if what is stored is a mark or out of range, and else stored * scale + offset.
// The marks and bounds are long double, which holds every 64-bit integer.
struct Decoding {
  static constexpr long double unbounded = std::numeric_limits<long double>::infinity();

  std::vector<long double> marks;
  long double least = -unbounded;
  long double most = unbounded;
  std::optional<int> ambiguous;  // A byte that may or may not be a mark.
  std::string refusal;           // The message for one that is in range.
  double scale = 1;
  double offset = 0;
  Type type = Type::f64;  // Of the entries. With f32 the arithmetic is in f32, and else in f64.

  [[nodiscard]] bool is_packed() const { return scale != 1 || offset != 0; }
  [[nodiscard]] bool is_bounded() const { return least != -unbounded || most != unbounded; }
};

// Fills dst with the block whose first entry is (row, col).
using ReadBlock = std::function<void(const View& dst, std::int64_t row, std::int64_t col)>;

// The encoding under which read_decoded() wants numbers read that are stored as `stored`.
Encoding undecoded(Encoding stored);

// The same as `read`, but decoded. The stored numbers lie as `layout` says.
void read_decoded(const ReadBlock& read, const DenseLayout& layout, const Decoding& decoding,
                  const View& dst, std::int64_t row, std::int64_t col);

}  // namespace mm
