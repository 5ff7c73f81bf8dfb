// The way out for a tile of which a selection wants little (core/screen.hpp). The few runs that
// pass go straight from registers to memory.
#pragma once

#include <math_constants.h>

#include "kernels/hopper/finish.cuh"

namespace mm::hopper {

// It is used like Storer, but only alpha is applied.
template <class C>
class Screener {
  static constexpr int runs = C::shape.tile_n / Screen::run_cols;
  static_assert(C::slabs == 1 && C::shape.tile_n % Screen::run_cols == 0 && runs <= 4);

 public:
  __device__ Screener(const Params& params, ptx::SharedAddress) : params_(params) {}

  // While the tile's last k-tiles are being multiplied.
  __device__ void fetch_floors(const Place& place) {
    const Screen& screen = params_.screen;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = min(row_of(place, half), static_cast<int>(params_.problem.m()) - 1);
      floors_[half] =
          screen.floors != nullptr ? screen.floors[row * screen.floor_stride] : screen.floor;
    }
  }

  // For this tile.
  __device__ void let_all_pass() { floors_[0] = floors_[1] = CUDART_NAN; }

  __device__ __forceinline__ void take(Sums<C>& sums, const Place& place, ptx::SharedAddress) {
    const Screen& screen = params_.screen;
    const View& dst = params_.problem.dst;
    apply_factors(params_.problem, place, sums);
    const int cols = static_cast<int>(dst.cols) - place.col;
    const int own = lane() % 4;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = row_of(place, half);
      const bool inside = row < static_cast<int>(dst.rows);
      auto floor = static_cast<float>(floors_[half]);
      if (screen.absolute && screen.floors != nullptr) floor = fabsf(floor);
      auto* to = reinterpret_cast<float2*>(static_cast<float*>(dst.data) +
                                           dst.offset(row, place.col + 2 * own));
      bool skips = false;  // A row's four lanes each speak for one run.
#pragma unroll
      for (int run = 0; run < runs; ++run) {
        const float* first = sums.value[0] + 32 * run + 2 * half;
        const unsigned votes = __ballot_sync(~0U, inside && !(peak(first) < floor));
        const bool passes = (votes >> (lane() - own) & 15U) != 0;
        if (own == run) skips = !passes;
        if (votes == 0) continue;
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          if (passes && 64 * run + 8 * j + 2 * own < cols)
            to[32 * run + 4 * j] = {first[4 * j], first[4 * j + 1]};
        }
      }
      if (inside && skips && 64 * own < cols) screen.mark(row, place.col + 64 * own) = 1;
    }
  }

  __device__ void send_one() {}
  __device__ void send_all() {}
  __device__ void finish() {}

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
    return params_.screen.absolute ? largest([](float x) { return fabsf(x); })
                                   : largest([](float x) { return x; });
  }

  const Params& params_;
  double floors_[2] = {};
};

}  // namespace mm::hopper
