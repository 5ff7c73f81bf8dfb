// The variants of the Hopper kernel for f16 and bf16.
#include "kernels/hopper/kernel.cuh"

namespace mm::hopper {

MM_SHAPE(Half64, .tile_m = 128, .tile_n = 64, .stages = 8);
MM_SHAPE(Half96, .tile_m = 128, .tile_n = 96, .stages = 6);
MM_SHAPE(Half128, .tile_m = 128, .tile_n = 128, .stages = 6);
MM_SHAPE(Half160, .tile_m = 128, .tile_n = 160, .stages = 5, .chunks = 1);
MM_SHAPE(Half192, .tile_m = 128, .tile_n = 192, .stages = 5, .chunks = 1);
MM_SHAPE(Half224, .tile_m = 128, .tile_n = 224, .stages = 4);
MM_SHAPE(Half256, .tile_m = 128, .tile_n = 256, .stages = 4, .screens = true);
MM_SHAPE(Alternating128, .tile_m = 128, .tile_n = 128, .stages = 5, .chunks = 4,
         .alternates = true);
MM_SHAPE(Alternating160, .tile_m = 128, .tile_n = 160, .stages = 5, .chunks = 1,
         .alternates = true);
MM_SHAPE(Alternating192, .tile_m = 128, .tile_n = 192, .stages = 4, .chunks = 4,
         .alternates = true);
MM_SHAPE(Low96, .tile_m = 64, .tile_n = 96, .stages = 8, .alternates = true);
MM_SHAPE(Low128, .tile_m = 64, .tile_n = 128, .stages = 8, .alternates = true);
MM_SHAPE(HalfRows, .tile_m = 128, .tile_n = 256, .stages = 3, .chunks = 5, .whole_rows = true);
MM_SHAPE(HalfLarge, .tile_m = 256, .tile_n = 192, .stages = 3);
MM_SHAPE(HalfParked, .tile_m = 256, .tile_n = 192, .stages = 3, .parks = true);
MM_SHAPE(HalfDrained, .tile_m = 128, .tile_n = 192, .stages = 5, .chunks = 1, .drains = true,
         .screens = true);

std::span<const Variant> half_variants() {
  static const Variant list[] = {
      variant<Half64>("hopper-128x64", "TMA and wgmma, for a small C"),
      variant<Half96>("hopper-128x96", "TMA and wgmma, for a C that this width fills"),
      variant<Half128>("hopper-128x128", "TMA and wgmma, for a C that this width fills"),
      variant<Half160>("hopper-128x160", "TMA and wgmma, for a C that this width fills"),
      variant<Half192>("hopper-128x192", "TMA and wgmma, for a C that this width fills"),
      variant<Half224>("hopper-128x224", "TMA and wgmma, for a C that this width fills"),
      variant<Half256>("hopper-128x256", "TMA and wgmma, storing one tile during the next"),
      variant<Alternating128>("hopper-128x128-alternating", "TMA and wgmma, for a short k"),
      variant<Alternating160>("hopper-128x160-alternating", "TMA and wgmma, for a short k"),
      variant<Alternating192>("hopper-128x192-alternating", "TMA and wgmma, for a short k"),
      variant<Low96>("hopper-64x96", "TMA and wgmma, for a small C"),
      variant<Low128>("hopper-64x128", "TMA and wgmma, for a small C"),
      variant<HalfRows>("hopper-128x256-rows", "TMA and wgmma, for a short k and an unaligned C"),
      variant<HalfLarge>("hopper-256x192", "TMA and wgmma, moving the fewest bytes"),
      variant<HalfParked>("hopper-256x192-parked",
                          "TMA and wgmma, for a large C and a very long k"),
      variant<HalfDrained>("hopper-128x192-drained",
                           "TMA and wgmma, for f32 output or a very long k"),
  };
  return list;
}

}  // namespace mm::hopper
