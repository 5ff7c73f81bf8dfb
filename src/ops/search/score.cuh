// A pair's score in plain arithmetic, and its key. Every kernel of a search sums in the same order,
// so equal vectors tie.
#pragma once

#include "ops/search/scratch.hpp"
#include "ops/search/vectors.cuh"

namespace mm::search {

inline constexpr int pair_lanes = 8;  // That share one pair.

template <class Real>
struct Sums {
  Real main;  // Of products, or of squared differences.
  Real xx;
  Real yy;
};

template <bool differences>
__device__ __forceinline__ float with_term(float sum, float x, float y) {
  return differences ? fmaf(x - y, x - y, sum) : fmaf(x, y, sum);
}

template <class T, bool differences>
__device__ __forceinline__ Sums<float> sums_of(const char* x, const char* y, int length) {
  Sums<float> parts[2] = {};
  for_each_unit<2>({x, y}, length * static_cast<int>(sizeof(T)), pair_lanes,
                   [&](int, const uint4* raw) {
                     const Unit<T> xs = widened<T>(raw[0]);
                     const Unit<T> ys = widened<T>(raw[1]);
#pragma unroll
                     for (int i = 0; i < static_cast<int>(xs.size()); ++i) {
                       auto& [main, xx, yy] = parts[i % 2];
                       main = with_term<differences>(main, xs[i], ys[i]);
                       if constexpr (!differences) {
                         xx = fmaf(xs[i], xs[i], xx);
                         yy = fmaf(ys[i], ys[i], yy);
                       }
                     }
                   });
  const float main = sum_over(pair_lanes, parts[0].main + parts[1].main);
  if constexpr (differences) return {main, 1, 1};
  return {main, sum_over(pair_lanes, parts[0].xx + parts[1].xx),
          sum_over(pair_lanes, parts[0].yy + parts[1].yy)};
}

__device__ inline Sums<double> wide_sums_of(const char* x, const char* y, int length, Type type,
                                            bool differences) {
  Sums<double> sums{};
#pragma unroll 1
  for (int l = lane() % pair_lanes; l < length; l += pair_lanes) {
    const double a = load<float>(View{const_cast<char*>(x), type}, l);
    const double b = load<float>(View{const_cast<char*>(y), type}, l);
    sums = {sums.main + (differences ? (a - b) * (a - b) : a * b), sums.xx + a * a,
            sums.yy + b * b};
  }
  return {sum_over(pair_lanes, sums.main), sum_over(pair_lanes, sums.xx),
          sum_over(pair_lanes, sums.yy)};
}

// Between vectors with no such entry, a sum of squares is either exactly 0 or over 2^-100.
__device__ inline bool is_tiny(float entry) { return entry != 0 && fabsf(entry) < 0x1p-26F; }

// Whether the squares are too near the ends of f32's range.
__device__ inline bool leaves_range(Type type, Score score, const Sums<float>& sums,
                                    bool has_tiny = true) {
  if (type == Type::f16 || type == Type::i8 || score == Score::product) return false;
  const auto strays = [&](float squares, float bound) {
    return (has_tiny && squares < 1 / bound) || squares > bound;
  };
  return is_distance(score) ? strays(sums.main, 0x1p100F)
                            : strays(sums.xx, 0x1p60F) || strays(sums.yy, 0x1p60F);
}

// The whole warp calls it, for four pairs. Squares that leave the range of f32 are summed again.
static __device__ __noinline__ float score_of(const char* x, const char* y, int length, Type type,
                                              Score score, bool wanted) {
  const bool differences = is_distance(score);
  const Sums<float> sums = with_searched(type, [&]<class T>(T) {
    return differences ? sums_of<T, true>(x, y, length) : sums_of<T, false>(x, y, length);
  });
  const float value = finished(score, sums.main, sums.xx, sums.yy);
  const bool doubted = leaves_range(type, score, sums);
  if (!__any_sync(~0U, wanted && doubted)) return value;
  const Sums<double> wide = wide_sums_of(x, y, length, type, differences);
  return doubted ? finished(score, wide.main, wide.xx, wide.yy) : value;
}

// In the order of the numbers, and never 0.
__device__ inline std::uint32_t ordered(float x) {
  const std::uint32_t bits = __float_as_uint(x + 0.0F);
  return bits ^ (static_cast<int>(bits) < 0 ? ~0U : 1U << 31U);
}

// 0 gives minus infinity.
__device__ inline float unordered(std::uint32_t bits) {
  return bits == 0 ? -INFINITY
                   : __uint_as_float(bits ^ (static_cast<int>(bits) < 0 ? 1U << 31U : ~0U));
}

__device__ inline Key key_of(float score, std::int64_t col) {
  return Key{ordered(score)} << 32U | ~static_cast<std::uint32_t>(col);
}

__device__ inline float score_in(Key key) {
  return unordered(static_cast<std::uint32_t>(key >> 32U));
}

__device__ inline std::uint32_t col_in(Key key) { return ~static_cast<std::uint32_t>(key); }

// One query against the columns of a search.
class Query {
 public:
  __device__ Query(const Search& search, int row)
      : search_(search), row_(row), vector_(vector_of(search.queries, row)) {}

  [[nodiscard]] __device__ const char* vector() const { return vector_; }

  // The whole warp calls it, with a column for each group of lanes. One outside gives no key.
  [[nodiscard]] __device__ Key key_at(int col) const {
    const bool offered = offers(col);
    return key_for(col, score_of(vector_, offered ? vector_of(search_.corpus, col) : vector_,
                                 static_cast<int>(search_.queries.cols), search_.queries.type,
                                 search_.score, offered));
  }

  [[nodiscard]] __device__ Key key_for(int col, float score) const {
    return offers(col) && !isnan(score) ? key_of(score, search_.col + col) : 0;
  }

  // One of its best so far.
  [[nodiscard]] __device__ Key kept(int place) const {
    if (search_.afresh) return 0;
    const Pick pick = picks()[place];
    return pick.index < 0 ? 0 : key_of(picked_value<float>(pick), pick.index);
  }

  __device__ void keep(int place, Key key) const {
    const float score = is_distance(search_.score) ? -fabsf(score_in(key)) : score_in(key);
    picks()[place] = key == 0 ? no_pick<float>() : make_pick(col_in(key), score);
  }

 private:
  [[nodiscard]] __device__ bool offers(int col) const {
    return col >= 0 && col < search_.corpus.rows &&
           !(search_.omits_diagonal && search_.col + col == search_.row + row_);
  }

  [[nodiscard]] __device__ Pick* picks() const {
    return search_.picks + std::int64_t{row_} * search_.k;
  }

  const Search& search_;
  int row_;
  const char* vector_;
};

}  // namespace mm::search
