// The cooperative variants of the persistent kernel for f16 and bf16.
#include "kernels/sm90/persistent/instance.cuh"
#include "kernels/sm90/persistent/store.cuh"
#include "kernels/sm90/persistent/store_filtered.cuh"
#include "kernels/sm90/persistent/store_rows.cuh"

namespace mm::sm90 {

std::span<const Variant> half_variants() {
  using enum Input;
  static const Variant list[] = {
      variant<Sizes<half, 128, 64, 8>, Cooperative, Plain, TmaStore>(
          "hopper-128x64", "TMA and wgmma, for a small C"),
      variant<Sizes<half, 128, 256, 4>, Cooperative, Plain, TmaStore, FilteredStore>(
          "hopper-128x256", "TMA and wgmma, storing one tile during the next"),
      variant<Sizes<half, 128, 256, 3, 5>, Cooperative, Plain, RowStore>(
          "hopper-128x256-rows", "TMA and wgmma, for a short k and an unaligned C"),
      variant<Sizes<half, 256, 192, 3>, Cooperative, Plain, TmaStore>(
          "hopper-256x192", "TMA and wgmma, moving the fewest bytes"),
      variant<Sizes<half, 256, 192, 3>, Cooperative, Spilled, TmaStore>(
          "hopper-256x192-parked", "TMA and wgmma, for a large C and a very long k"),
      variant<Sizes<half, 128, 192, 5, 1>, Cooperative, Promoted, TmaStore, FilteredStore>(
          "hopper-128x192-drained", "TMA and wgmma, for f32 output or a very long k"),
  };
  return list;
}

}  // namespace mm::sm90
