// A warp's look at a segment, 4 KB of one row of sums, at the speed of memory.
#pragma once

#include "kernels/common/dependent_launch.cuh"
#include "ops/select/pick.hpp"

namespace mm::picking {

inline constexpr int lanes = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

// For kernels that give each warp one unit of work. No GPU's memory holds 2^32 units.
inline constexpr int sifting_threads = 256;

inline dim3 grid_for_warps(std::int64_t units) {
  return {static_cast<unsigned>(ceil_div(units, sifting_threads / lanes))};
}

__device__ inline unsigned warp_unit() {
  return blockIdx.x * (sifting_threads / lanes) + threadIdx.x / lanes;
}

__device__ inline int lane() { return static_cast<int>(threadIdx.x % lanes); }

template <class Count>
struct Tally {
  Count before;  // In the lanes below this one.
  Count total;
};

// The whole warp must call it.
template <class Count>
__device__ Tally<Count> tally(Count own) {
  Count sum = own;
#pragma unroll
  for (int step = 1; step < lanes; step *= 2) {
    const Count below = __shfl_up_sync(all_lanes, sum, step);
    if (lane() >= step) sum += below;
  }
  return {sum - own, __shfl_sync(all_lanes, sum, lanes - 1)};
}

// In each of its loads, the lanes take 16 bytes each, side by side. A lane has a mask of its own
// entries, in which load i has `per_load` bits from bit i * per_load on.
template <class T>
class Segment {
 public:
  static constexpr int loads = 8;
  static constexpr int per_load = 16 / sizeof(T);
  static constexpr int cols = loads * lanes * per_load;

  // It starts at (row, col) of the block, and col is a multiple of per_load. `runs` has a bit for
  // each of a filter's runs from there on that was not skipped.
  __device__ Segment(const Candidates& block, std::int64_t row, std::int64_t col, unsigned runs)
      : block_(block), row_(row), col_(col + lane() * per_load) {
    const T* line = block.line<T>(row);
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const std::int64_t j = col_of(i * per_load);
      const bool stored = j < block.sums.cols &&
                          (runs >> (i * lanes + lane()) * per_load / Filter::run_cols & 1U) != 0;
      held_[i] = stored ? *reinterpret_cast<const Load*>(line + j) : Load{};
      if (stored) stored_ |= ((1U << per_load) - 1) << (i * per_load);
    }
  }

  // The mask of those that are offered and pass the cutoff.
  [[nodiscard]] __device__ unsigned passing(Rank<T> cutoff) const {
    unsigned mask = 0;
#pragma unroll
    for (int bit = 0; bit < loads * per_load; ++bit) {
      const T value = held_[bit / per_load].values[bit % per_load];
      if (rank_of(value, block_.absolute) >= cutoff) mask |= 1U << bit;
    }
    unsigned offered = mask &= stored_;
    for (; mask != 0; mask &= mask - 1) {
      const int bit = __ffs(static_cast<int>(mask)) - 1;
      if (!block_.offers(row_, col_of(bit))) offered &= ~(1U << bit);
    }
    return offered;
  }

  // Calls take(pick) for each entry of the mask, from left to right. A pick's index is `origin`
  // plus its column in the block. Registers cannot be indexed, so the value is read again.
  template <class Take>
  __device__ void for_each(unsigned mask, std::int64_t origin, const Take& take) const {
    for (; mask != 0; mask &= mask - 1) {
      const std::int64_t j = col_of(__ffs(static_cast<int>(mask)) - 1);
      take(make_pick(origin + j, block_.line<T>(row_)[j]));
    }
  }

 private:
  struct alignas(16) Load {
    T values[per_load];
  };

  [[nodiscard]] __device__ std::int64_t col_of(int bit) const {
    return col_ + bit / per_load * (lanes * per_load) + bit % per_load;
  }

  const Candidates& block_;
  std::int64_t row_;
  std::int64_t col_;  // Of this lane's first entry.
  unsigned stored_ = 0;
  Load held_[loads];
};

// Calls visit(row, segment, mask of its entries that pass cutoff_of(row)) for the segments of this
// warp's stretch, in order. Those that a filter left out entirely are passed over.
template <class T, class Cutoff, class Visit>
__device__ void sift_stretch(const Candidates& block, const Cutoff& cutoff_of, const Visit& visit) {
  constexpr int runs_each = Segment<T>::cols / Filter::run_cols;
  static_assert(stretch_cols % Segment<T>::cols == 0 && stretch_cols == 64 * Filter::run_cols);
  const auto across = static_cast<unsigned>(stretches_in(1, block.sums.cols));
  const std::int64_t row = warp_unit() / across;
  std::int64_t col = warp_unit() % across * stretch_cols;
  const Rank<T> cutoff = cutoff_of(row);
  const auto stored = [&](int run) {
    const std::int64_t j = col + run * Filter::run_cols;
    return j < block.sums.cols && !block.skips(row, j);
  };
  const bool halves[2] = {stored(lane()), stored(lanes + lane())};
  std::uint64_t runs = __ballot_sync(all_lanes, halves[0]) |
                       std::uint64_t{__ballot_sync(all_lanes, halves[1])} << 32U;
#pragma unroll 1
  for (; runs != 0; runs >>= runs_each, col += Segment<T>::cols) {
    if (runs % (1U << runs_each) == 0) continue;
    const Segment<T> segment(block, row, col, static_cast<unsigned>(runs));
    visit(row, segment, segment.passing(cutoff));
  }
}

}  // namespace mm::picking
