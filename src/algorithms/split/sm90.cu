// The products of hi and lo planes on Hopper, with the guard in their epilogue.
#include "algorithms/split/entry.hpp"
#include "algorithms/split/guard.cuh"
#include "kernels/sm90/persistent/entry.hpp"
#include "kernels/sm90/persistent/hi_lo.cuh"
#include "kernels/sm90/persistent/instance.cuh"
#include "kernels/sm90/persistent/store.cuh"
#include "kernels/sm90/persistent/store_filtered.cuh"

namespace mm::split {
namespace {

using namespace sm90;

// Unscales a warp's sums. Those that are flagged become 0, and join the mask. Returns whether any
// sum has yet to be added to.
template <int count>
__device__ __forceinline__ bool guard(const Workspace& work, const Place& place,
                                      float (&sums)[count]) {
  const int row = place.row + lane() / 4;
  const Scale rows[2] = {work.a.scales_of(place.matrix)[row],
                         work.a.scales_of(place.matrix)[row + 8]};
  const auto* pairs =
      reinterpret_cast<const float4*>(work.b.scales_of(place.matrix) + place.col) + lane() % 4;
  // For the sums from `first` on. The columns' scales are too many to keep in registers.
  const auto for_each = [&](int first, int length, auto&& body) {
    int zero = 0;
    settle(zero);
#pragma unroll
    for (int j = first / 4; j < (first + length) / 4; ++j) {
      const float4 pair = pairs[zero + 4 * j];
      const Scale cols[2] = {{pair.x, __float_as_uint(pair.y)}, {pair.z, __float_as_uint(pair.w)}};
#pragma unroll
      for (int i = 4 * j; i < 4 * j + 4; ++i) body(i, rows[i / 2 % 2], cols[i % 2]);
    }
  };

  bool near = false;
  bool owed = false;
  for_each(0, count, [&](int i, const Scale& of_row, const Scale& of_col) {
    near |= is_near(sums[i], of_row, of_col);
    owed |= is_short(of_row) | is_short(of_col);
  });
  if (__any_sync(~0U, near)) {
#pragma unroll
    for (int first = 0; first < count; first += 16) {
      std::uint32_t flags[2] = {};  // For 32 columns of each row.
      for_each(first, 16, [&](int i, const Scale& of_row, const Scale& of_col) {
        if (!is_flagged(sums[i], of_row, of_col)) return;
        flags[i / 2 % 2] |= 1U << (i % 16 / 4 * 8 + i % 2);
        sums[i] = 0;
      });
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const std::uint32_t bits = flags[half] << (lane() % 4 * 2);
        if (bits != 0) flag(work.mask, {row + 8 * half, place.col + 2 * first, place.matrix}, bits);
        owed |= bits != 0;
        __syncwarp();
      }
    }
  }
  for_each(0, count, [&](int i, const Scale& of_row, const Scale& of_col) {
    sums[i] = unscaled(sums[i], of_row, of_col);
  });
  return __any_sync(~0U, owed);
}

// The guard, before another epilogue. With a split k it is left to the reducer.
template <class Config, class Base>
class Guarded : public Base {
  static_assert(TileAccumulator<Config>::slabs == 1 &&
                2 * std::max(Config::shape.tile_m, Config::shape.tile_n) <= longest_tile_side);

 public:
  struct Params : Base::Params {
    explicit Params(const Setup& setup)
        : Base::Params(setup),
          work(*std::any_cast<const Workspace*>(setup.launch.fused.epilogue)),
          guards(!setup.plan.split.reduces) {}

    Workspace work;
    bool guards;
  };

  static void reduce(const Problem& problem, const SplitK& split, const Launch& launch) {
    launch_guarded_reducer(problem, split, launch);
  }

  __device__ Guarded(const Params& params, ptx::SharedAddress storage, int warp)
      : Base(params, storage, warp), params_(params) {}

  __device__ __forceinline__ void prepare(const Tile& tile, TileAccumulator<Config>& accumulator) {
    Base::prepare(tile, accumulator);
    // A fix-up adds to what has been stored.
    if (params_.guards && guard(params_.work, tile.place, accumulator.value[0])) Base::keep_all();
  }

 private:
  const Params& params_;
};

template <class Config>
using Stored = Guarded<Config, TmaStore<Config>>;
template <class Config>
using Filtered = Guarded<Config, FilteredStore<Config>>;

}  // namespace

Operations sm90_scaled_kernels() {
  static const Variant list[] = {
      variant<Sizes<Input::hi_lo, 128, 64, 8>, Cooperative, HiLo, Stored>(
          "split-128x64", "f32 as hi and lo fp16, for a small C"),
      variant<Sizes<Input::hi_lo, 128, 128, 6>, Cooperative, HiLo, Stored, Filtered>(
          "split-128x128", "f32 as hi and lo fp16"),
  };
  static const OperationList<Persistent> all({std::span<const Variant>(list)});
  return all.list();
}

Operations sm90_unscaled_kernels() {
  static const Variant wide =
      variant<Sizes<Input::hi_lo, 128, 192, 5, 1>, Cooperative, HiLo, Stored, Filtered>(
          "split-128x192", "f32 as hi and lo fp16, moving the fewest bytes if the data allow");
  static const OperationList<Persistent> all({std::span(&wide, 1)});
  return all.list();
}

}  // namespace mm::split
