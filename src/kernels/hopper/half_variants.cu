// The variants of the Hopper kernel for f16 and bf16. Each is built for both, in all four layouts.
#include "kernels/hopper/kernel.cuh"

namespace mm::hopper {

MM_SHAPE(Drained, .tile_m = 128, .tile_n = 192, .stages = 5, .cluster_m = 2, .chunks = 1,
         .drains = true);
MM_SHAPE(Wide, .tile_m = 128, .tile_n = 256, .stages = 4, .cluster_m = 2);
MM_SHAPE(Large, .tile_m = 256, .tile_n = 192, .stages = 3, .cluster_n = 2);

std::span<const Variant> half_variants() {
  static constexpr Variant list[] = {
      variant<Drained>("hopper-128x192-drained", "TMA and wgmma, for f32 output or a very long k"),
      variant<Wide>("hopper-128x256", "TMA and wgmma, storing one tile during the next"),
      variant<Large>("hopper-256x192", "TMA and wgmma, moving the fewest bytes"),
  };
  return list;
}

}  // namespace mm::hopper
