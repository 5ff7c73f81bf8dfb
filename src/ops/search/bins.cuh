// What the screen makes of a warp's 16 rows of a span, as tensor cores of any generation leave
// them. It has no branch, so its time does not depend on the data.
#pragma once

#include "kernels/common/warp.cuh"
#include "ops/search/terms.cuh"

namespace mm::search {

// NaN is ignored.
struct TopTwo {
  float first = -0x1.fffep127F;  // Nearly the lowest, with no place.
  float second = first;

  __device__ __forceinline__ void add(float x) {
    float lesser;
#if __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(lesser) : "f"(first), "f"(x));
#else
    lesser = first < x ? first : x;
#endif
    second = fmaxf(second, lesser);
    first = fmaxf(first, x);
  }
};

// Of a lane's entry i in a row, from its first.
__device__ constexpr std::uint32_t place_of_entry(int i) { return i / 2 * 8 + i % 2; }

// That of entry i * step. Four places share a constant, so it takes one instruction.
template <int step>
__device__ __forceinline__ float with_place(float bound, int i) {
  static_assert(Bin::place_mask == 255);
  std::uint32_t places = 0;
  for (int j = 0; j < 4; ++j) places |= place_of_entry((i / 4 * 4 + j) * step) % 256 << 8 * j;
  return __uint_as_float(__byte_perm(__float_as_uint(bound), places, 0x3214 + i % 4));
}

// A lane's entries of a row are taken as a grid, of which only the largest of each row and column
// is kept. The best of all is where the best of those meet, and the second best of all is the
// second best of one kind or the other. That takes under three comparisons for an entry.
template <int count>
struct Grid {
  static constexpr int across = count % 32 == 0 ? 8 : 4;  // Fewer take fewer registers.

  __device__ __forceinline__ void add(int i, float bound) {
    rows[i / across] = i % across == 0 ? bound : fmaxf(rows[i / across], bound);
    cols[i % across] = i < across ? bound : fmaxf(cols[i % across], bound);
  }

  __device__ __forceinline__ Bin bin() const {
    TopTwo of_rows;
    TopTwo of_cols;
#pragma unroll
    for (int i = 0; i < count / across; ++i) of_rows.add(with_place<across>(rows[i], i));
#pragma unroll
    for (int i = 0; i < across; ++i) of_cols.add(with_place<1>(cols[i], i));
    const std::uint32_t rest = (__float_as_uint(of_cols.first) & Bin::place_mask) | lane() % 4 * 2;
    return {__uint_as_float(__float_as_uint(of_rows.first) | rest),
            fmaxf(of_rows.second, of_cols.second)};
  }

  float rows[count / across];
  float cols[across];
};

__device__ __forceinline__ void store_if(bool wanted, Bin* to, const Bin& bin) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.v2.f32 [%1], {%2, %3}; }" ::"r"(
                   wanted ? 1 : 0),
               "l"(to), "f"(bin.first), "f"(bin.second)
               : "memory");
}

// The Row::factor of this lane's two rows.
__device__ __forceinline__ void load_factors(const Arguments& arguments, int top, float* two) {
  const auto last = static_cast<int>(arguments.search.queries.rows) - 1;
  for (int half = 0; half < 2; ++half)
    two[half] = arguments.scratch.rows[min(top + 8 * half + lane() / 4, last)].factor;
}

// columns(j) gives the two Columns of this lane's entries 2 j and 2 j + 1, as a float4.
template <int span, class Sum, class Columns>
__device__ __forceinline__ void keep_bins(const Arguments& arguments, const Sum (&sums)[span / 2],
                                          int top, int left, const float* factors,
                                          const Columns& columns) {
  Grid<span / 4> grids[2];
#pragma unroll
  for (int j = 0; j < span / 8; ++j) {
    const float4 two = columns(j);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Sum raw = sums[4 * j + i];
      const float sum = std::is_integral_v<Sum> ? __int2float_rn(static_cast<int>(raw)) : raw;
      grids[i / 2].add(2 * j + i % 2, i % 2 == 0 ? fmaf(sum, two.x, factors[i / 2] * two.y)
                                                 : fmaf(sum, two.z, factors[i / 2] * two.w));
    }
  }
  const Scratch& scratch = arguments.scratch;
  const Bin upper = grids[0].bin();
  const Bin lower = grids[1].bin();
  const auto store = [&](bool wanted, int half, int bin, const Bin& value) {
    const int row = top + 8 * half + lane() / 4;
    store_if(wanted && row < arguments.search.queries.rows && bin < scratch.bins_each,
             scratch.bins + std::int64_t{row} * scratch.bins_each + bin, value);
  };
  if (scratch.narrow) {
    store(true, 0, left / span * 4 + lane() % 4, upper);
    return store(true, 1, left / span * 4 + lane() % 4, lower);
  }
  // Even lanes gather the upper row, and odd lanes the lower.
  const auto bin_of = [&](bool is_lower) {
    return Bin{is_lower ? lower.first : upper.first, is_lower ? lower.second : upper.second};
  };
  const Bin pair = joined(bin_of(lane() % 2 != 0), from_lane(bin_of(lane() % 2 == 0), 1));
  store(lane() % 4 < 2, lane() % 2, left / span, joined(pair, from_lane(pair, 2)));
}

}  // namespace mm::search
