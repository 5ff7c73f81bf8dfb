// The store for a tile of which a selection wants little (core/filter.hpp). The few runs that
// pass go straight from registers to memory.
#pragma once

#include <math_constants.h>

#include "kernels/sm90/persistent/fragment.cuh"

namespace mm::sm90 {

// Only alpha and the scales are applied.
template <class Config>
class FilteredStore : public StoreDefaults {
  static constexpr int runs = Config::shape.tile_n / Filter::run_cols;
  static_assert(TileAccumulator<Config>::slabs == 1 &&
                Config::shape.tile_n % Filter::run_cols == 0 && runs <= 4);

 public:
  struct Params {
    explicit Params(const Setup& setup)
        : problem(setup.problem), filter(*problem.epilogue.filter) {}

    Problem problem;
    Filter filter;
  };
  static constexpr Store kind = Store::tma;  // It stands in for that one.

  __device__ FilteredStore(const Params& params, ptx::SharedAddress, int) : params_(params) {}

  __device__ void on_k_tile(const Tile& tile, int left) {
    if (!is_time_to_prefetch(tile, left)) return;
    const Place& place = tile.place;
    const Filter& filter = params_.filter;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = min(row_of(place, half), static_cast<int>(params_.problem.m()) - 1);
      cutoffs_[half] =
          filter.cutoffs != nullptr ? filter.cutoffs[row * filter.cutoff_stride] : filter.cutoff;
    }
  }

  __device__ void keep_all() { cutoffs_[0] = cutoffs_[1] = CUDART_NAN; }

  __device__ __forceinline__ void store(const Tile& tile, TileAccumulator<Config>& accumulator,
                                        bool) {
    const Place& place = tile.place;
    const Filter& filter = params_.filter;
    const View& dst = params_.problem.dst;
    TileFragment<Config>{accumulator, place}.apply_factors(params_.problem);
    const int cols = static_cast<int>(dst.cols) - place.col;
    const int own = lane() % 4;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = row_of(place, half);
      const bool inside = row < static_cast<int>(dst.rows);
      auto cutoff = static_cast<float>(cutoffs_[half]);
      if (filter.absolute && filter.cutoffs != nullptr) cutoff = fabsf(cutoff);
      auto* to = reinterpret_cast<float2*>(static_cast<float*>(dst.data) +
                                           dst.offset(row, place.col + 2 * own));
      bool skips = false;  // A row's four lanes each speak for one run.
#pragma unroll
      for (int run = 0; run < runs; ++run) {
        const float* first = accumulator.value[0] + 32 * run + 2 * half;
        const unsigned votes = __ballot_sync(~0U, inside && !(peak(first) < cutoff));
        const bool passes = (votes >> (lane() - own) & 15U) != 0;
        if (own == run) skips = !passes;
        if (votes == 0) continue;
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          if (passes && 64 * run + 8 * j + 2 * own < cols)
            to[32 * run + 4 * j] = {first[4 * j], first[4 * j + 1]};
        }
      }
      if (inside && skips && 64 * own < cols) filter.mark(row, place.col + 64 * own) = 1;
    }
  }

 private:
  static __device__ int row_of(const Place& place, int half) {
    return place.row + 8 * half + lane() / 4;
  }

  // Of this lane's entries in a run.
  __device__ __forceinline__ float peak(const float* first) const {
    const auto largest = [&](auto rank) {
      float found = rank(first[0]);
#pragma unroll
      for (int i = 1; i < 16; ++i) found = fmaxf(found, rank(first[i / 2 * 4 + i % 2]));
      return found;
    };
    return params_.filter.absolute ? largest([](float x) { return fabsf(x); })
                                   : largest([](float x) { return x; });
  }

  const Params& params_;
  double cutoffs_[2] = {};
};

}  // namespace mm::sm90
