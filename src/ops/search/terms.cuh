// The terms of the screen's bound (scratch.hpp), from what is measured of each vector.
#pragma once

#include <math_constants.h>

#include "ops/search/scratch.hpp"
#include "ops/search/vectors.cuh"

namespace mm::search {

// Of a vector as the screen reads it, but before it is scaled.
struct Measured {
  float squares;
  Kind kind;
  float scale = 1;
};

// Between norms of 2^-40 and 2^40, nothing in the bound leaves the range of f32.
__device__ inline Kind kind_of(float squares, bool nonzero, bool needs_direction) {
  if (isnan(squares) || (needs_direction && !nonzero)) return Kind::void_;
  return !nonzero || (squares >= 0x1p-80F && squares <= 0x1p80F) ? Kind::tame : Kind::wild;
}

// The whole warp calls it, with a vector for each group of `lanes`.
template <class T>
__device__ Measured measured(const char* vector, int length, int lanes, bool needs_direction) {
  float squares = 0;
  int nonzero = 0;
  for_each_unit<1>({vector}, length * static_cast<int>(sizeof(T)), lanes,
                   [&](int, const uint4* raw) {
                     for (const float x : widened<T>(*raw)) squares = fmaf(x, x, squares);
                     if (has_nonzero<T>(*raw)) nonzero = 1;
                   });
  squares = sum_over(lanes, squares);
  return {squares, kind_of(squares, sum_over(lanes, nonzero) > 0, needs_direction)};
}

// Cosines of f32 are screened as the distances between unit vectors.
__device__ inline bool screens_distances(const Search& search) {
  return is_distance(search.score) ||
         (search.score == Score::cosine && search.queries.type == Type::f32);
}

__device__ inline Column column_of(const Arguments& arguments, const Measured& vector) {
  if (vector.kind != Kind::tame) return {0, CUDART_NAN_F};
  if (screens_distances(arguments.search)) {
    return {1 / vector.scale, -(1 - arguments.error) / 2 * vector.squares};
  }
  const float norm = sqrtf(vector.squares);
  return arguments.search.score == Score::cosine ? Column{1 / norm, 0}
                                                 : Column{1 / vector.scale, norm};
}

// For a product, the corpus alone is moved. `lost` is at least what that takes from a score.
__device__ inline Row row_of(const Arguments& arguments, const Measured& vector, float lost) {
  const auto [squares, kind, scale] = vector;
  const float error = arguments.error;
  const float norm = sqrtf(squares);
  Row row{scale * error * norm, scale, -scale * lost, kind};
  if (screens_distances(arguments.search)) {
    row.factor = scale;
    row.offset = scale * ((1 - error) / 2 * squares - lost);
  } else if (arguments.search.score == Score::cosine) {
    row = {1, norm, -error * norm, kind};
  }
  if (kind == Kind::tame && !isfinite(row.offset)) row.kind = Kind::wild;
  return row;
}

__device__ __forceinline__ Bin joined(const Bin& x, const Bin& y) {
  return {fmaxf(x.first, y.first), fmaxf(fminf(x.first, y.first), fmaxf(x.second, y.second))};
}

// That of the lane whose number differs in these bits.
__device__ __forceinline__ Bin from_lane(const Bin& bin, int bits) {
  return {__shfl_xor_sync(~0U, bin.first, bits), __shfl_xor_sync(~0U, bin.second, bits)};
}

__device__ inline void append(const List& list, int entry) {
  list.entries[atomicAdd(list.count, 1)] = entry;
}

// No pair whose score is at least this has a bin's bound under the result.
__device__ inline float cutoff_for(const Row& row, Score kind, float score) {
  const float g = kind == Score::distance           ? -score * score / 2
                  : kind == Score::squared_distance ? score / 2
                                                    : score;
  const float cutoff = fmaf(row.slope, g, row.offset);
  const float rounding = 0x1p-20F * (fabsf(row.slope * g) + fabsf(row.offset)) + 0x1p-90F;
  return cutoff - (0x1p-14F * fabsf(cutoff) + rounding);
}

}  // namespace mm::search
