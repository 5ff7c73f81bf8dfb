// The main loop for operands in hi and lo planes (common/hi_lo.hpp).
//
// A k-tile takes two stages: first the lo planes of A and B, then the hi planes. If an operand has
// no lo parts, that half of the first stage and its product are left out.
//
// The products with lo are the corrections. A narrow tile gives them accumulators of their own,
// which join a run now and then, so that lo can have a scale. A wide one has no registers for that,
// and rescaling its run before hi * hi would cost a tenth of its speed. There they go first in each
// run, so that they are not truncated against the large product.
#pragma once

#include "kernels/common/hi_lo.hpp"
#include "kernels/sm90/persistent/mainloop.cuh"

namespace mm::sm90 {

template <class Config>
class HiLo : public Promoted<Config> {
 public:
  struct Params : RunParams {
    explicit Params(const Setup& setup)
        : RunParams(setup), flags(*std::any_cast<const HiLoFlags*>(setup.launch.fused.mainloop)) {}

    HiLoFlags flags;
  };
  using Accumulator = TileAccumulator<Config>;

  __device__ HiLo(const Params& params, ptx::SharedAddress storage)
      : Promoted<Config>(params, storage) {}

  __device__ bool begin() {
    wait_for_prerequisite();
    const HiLoFlags& flags = params().flags;
    lo_ = {__any_sync(~0U, *flags.has_lo[0]) != 0, __any_sync(~0U, *flags.has_lo[1]) != 0};
    return __any_sync(~0U, *flags.cancelled) == 0;
  }

  __device__ void begin_consumer() const { order_.begin(); }
  __device__ void end_consumer() const { order_.end(); }

  template <class Scheduler>
  __device__ __forceinline__ void produce(const Scheduler& scheduler, int warp) {
    if (warp != 0 || !ptx::elect_one()) return;
    this->template load<true, true>(scheduler, [&](const auto& fill) {
      if (lo_.a || lo_.b) fill(1, lo_);
      fill(0, Halves{});
    });
  }

  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& total,
                                           Meanwhile&& meanwhile) {
    if (lo_.a && lo_.b) {
      multiply_planes<true, true>(tile, total, meanwhile);
    } else if (lo_.a) {
      multiply_planes<true, false>(tile, total, meanwhile);
    } else if (lo_.b) {
      multiply_planes<false, true>(tile, total, meanwhile);
    } else if (params().run == 1) {
      multiply_planes<false, false>(tile, total, meanwhile);
    } else {
      Promoted<Config>::multiply(tile, total, meanwhile);
    }
  }

 private:
  __device__ const Params& params() const { return static_cast<const Params&>(this->loads_); }

  // Each k-tile is promoted. While one consumer adds, the other multiplies.
  template <bool lo_a, bool lo_b, class Meanwhile>
  __device__ __forceinline__ void multiply_planes(const Tile& tile, Accumulator& total,
                                                  Meanwhile&& meanwhile) {
    constexpr bool has_lo = lo_a || lo_b;
    constexpr bool apart = has_lo && Config::shape.sums_lo_apart();
    Pipeline& hi = this->pipeline;
    Accumulator run{};
    Accumulator small{};
    Accumulator& corrections = apart ? small : run;
    bool carries = false;
#pragma unroll 1
    for (int left = tile.k_tiles - 1; left >= 0; --left) {
      const Pipeline lo = hi;
      if constexpr (has_lo) {
        lo.wait_until_full();
        hi.advance();
      }
      hi.wait_until_full();
      order_.wait();
      with_form<Input::hi_lo>(params().form, [&](auto start) {
        const int skip = tile.row * line_bytes;
        if constexpr (lo_a) start(lo.a() + skip, hi.b(), corrections.value, carries);
        if constexpr (lo_b) start(hi.a() + skip, lo.b(), corrections.value, carries || lo_a);
        start(hi.a() + skip, hi.b(), run.value, has_lo && !apart);
      });
      order_.arrive();
      if constexpr (has_lo) {
        cute::warpgroup_wait<1>();
        this->release(lo.stage());
      }
      cute::warpgroup_wait<0>();
      run.pin();
      this->release(hi.stage());
      hi.advance();
      if constexpr (apart) {
        small.pin();
        carries = left % longest_lo_run != 0;
        if (!carries) {
          total.for_each([&](float& sum, int slab, int i) {
            sum += fmaf(small.value[slab][i], 1 / lo_scale, run.value[slab][i]);
          });
        }
      }
      if (!apart || carries) total.add(run);
      meanwhile(left);
    }
  }

  static constexpr int longest_lo_run =
      32;  // In k-tiles. docs/internals/emulation.md has what it loses.

  Halves lo_{false, false};
  OrderBarrier order_;
};

}  // namespace mm::sm90
