// The variants of the Hopper kernel for f32.
#include "kernels/hopper/kernel.cuh"

namespace mm::hopper {

MM_SHAPE(Tf32Small, .input = Input::tf32, .tile_m = 128, .tile_n = 64, .stages = 8);
MM_SHAPE(Tf32Wide, .input = Input::tf32, .tile_m = 128, .tile_n = 256, .stages = 4);
MM_SHAPE(TurnedSmall, .input = Input::tf32, .tile_m = 128, .tile_n = 64, .stages = 8,
         .turns_a = true);
MM_SHAPE(TurnedWide, .input = Input::tf32, .tile_m = 128, .tile_n = 256, .stages = 4,
         .turns_a = true);
MM_SHAPE(SplitSmall, .input = Input::pieces, .tile_m = 128, .tile_n = 64, .stages = 8,
         .drains = true);
MM_SHAPE(SplitSquare, .input = Input::pieces, .tile_m = 128, .tile_n = 128, .stages = 6,
         .drains = true);
MM_SHAPE(SplitWide, .input = Input::pieces, .tile_m = 128, .tile_n = 192, .stages = 5, .chunks = 1,
         .drains = true, .screens = true);

std::span<const Variant> f32_variants() {
  static const Variant list[] = {
      variant<SplitSmall>("split-128x64", "f32 as fp16 pieces, for a small C"),
      variant<SplitSquare>("split-128x128", "f32 as fp16 pieces"),
      variant<SplitWide>("split-128x192", "f32 as fp16 pieces, moving the fewest bytes"),
      variant<Tf32Small>("tf32-128x64", "TF32, rounded by TMA, for a small C"),
      variant<Tf32Wide>("tf32-128x256", "TF32, rounded by TMA"),
      variant<TurnedSmall>("tf32-128x64-turned",
                           "TF32 with an operand that is not K-major, for a small C"),
      variant<TurnedWide>("tf32-128x256-turned", "TF32 with an operand that is not K-major"),
  };
  return list;
}

}  // namespace mm::hopper
