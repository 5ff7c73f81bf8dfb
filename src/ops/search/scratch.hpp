// What the kernels of a search pass to one another. Plain data, so a kernel can take it.
#pragma once

#include "ops/search/search.hpp"

namespace mm::search {

// From the tensor cores' sum for a pair, the screen forms
//
//   bound = sum * column.factor + row.factor * column.term
//
// which is at least row.slope * g + row.offset. There g is the score, or for a distance minus half
// its square.
struct alignas(8) Column {
  float factor;
  float term;  // NaN if the screen is to ignore the column.
};

// A vector is wild if the bound does not hold for it, since it is infinite or of extreme size. It
// is void if all its scores are NaN. A query is settled once its best are known.
enum class Kind : std::int32_t { tame, wild, void_, settled };

struct alignas(16) Row {
  float factor;
  float slope;
  float offset;
  Kind kind;
};

// The two largest bounds of a bin. Their last bits are lost, and those of the first hold its column
// within the span.
struct alignas(8) Bin {
  static constexpr std::uint32_t place_mask = 255;

  float first;
  float second;
};

// Some indices in any order, and how many there are.
struct List {
  std::int32_t* count;
  std::int32_t* entries;
};

// A score and its column as one number, in the order of Precedes. 0 is none.
using Key = unsigned long long;

struct Scratch {
  Scratch(const Sizes& sizes, const Method& method, void* memory = nullptr);

  [[nodiscard]] MM_HOST_DEVICE int members() const { return span / (narrow ? 4 : 1); }  // Of a bin.

  int span;
  bool narrow;
  int bins_each;  // For each query.
  int lists;      // Of k keys, for the slices of a scan.

  // These are null if nothing is screened.
  Row* rows = nullptr;
  Column* columns = nullptr;  // For whole spans.
  Bin* bins = nullptr;
  List wild{};  // Columns. Its count is followed by that of `hard`.
  List hard{};  // Queries that are left to the sweep.

  // For f32, the vectors as the screen reads them: in f16, less a pivot, and scaled.
  View queries{};
  View corpus{};
  float* pivot = nullptr;

  Key* keys = nullptr;
  std::int64_t bytes = 0;
};

// A block scores so many pairs between two looks at its list.
inline constexpr int batch_pairs = 256;

// Otherwise every Row::factor is 1.
MM_HOST_DEVICE bool has_row_factors(const Search& search) {
  return search.score == Score::product || search.queries.type == Type::f32;
}

// What every kernel is given.
struct Arguments {
  Search search;
  Scratch scratch;
  float error;  // Of a screened sum and of a score together, over the product of the two norms.

  // Whether a quick kernel tries each query's best bound before the rerank.
  [[nodiscard]] MM_HOST_DEVICE bool settles() const {
    return search.k == 1 && scratch.bins_each <= 512 && !search.omits_diagonal;
  }

  // Whether that also measures the queries, since the screen needs nothing of them.
  [[nodiscard]] MM_HOST_DEVICE bool measures_late() const {
    return settles() && search.method.screen == Screen::staggered && !has_row_factors(search);
  }
};

}  // namespace mm::search
