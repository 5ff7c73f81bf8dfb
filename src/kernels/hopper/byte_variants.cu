// The variants of the Hopper kernel for fp8 and i8, whose operands are K-major.
#include "kernels/hopper/kernel.cuh"

namespace mm::hopper {

MM_SHAPE(Fp8Narrow, .input = Input::fp8, .tile_m = 128, .tile_n = 64, .stages = 8, .drains = true);
MM_SHAPE(Fp8Square, .input = Input::fp8, .tile_m = 128, .tile_n = 128, .stages = 6, .drains = true);
MM_SHAPE(Fp8Medium, .input = Input::fp8, .tile_m = 128, .tile_n = 176, .stages = 5, .drains = true);
MM_SHAPE(Fp8Wide, .input = Input::fp8, .tile_m = 128, .tile_n = 192, .stages = 5, .chunks = 1,
         .drains = true);
MM_SHAPE(Int8Narrow, .input = Input::int8, .tile_m = 128, .tile_n = 64, .stages = 8);
MM_SHAPE(Int8Square, .input = Input::int8, .tile_m = 128, .tile_n = 128, .stages = 6);
MM_SHAPE(Int8Medium, .input = Input::int8, .tile_m = 128, .tile_n = 192, .stages = 4, .chunks = 4);
MM_SHAPE(Int8Wide, .input = Input::int8, .tile_m = 128, .tile_n = 256, .stages = 4);

std::span<const Variant> byte_variants() {
  static const Variant list[] = {
      variant<Fp8Narrow>("fp8-128x64", "fp8 on tensor cores, with sums moved to f32"),
      variant<Fp8Square>("fp8-128x128", "fp8 on tensor cores, with sums moved to f32"),
      variant<Fp8Medium>("fp8-128x176", "fp8 on tensor cores, with sums moved to f32"),
      variant<Fp8Wide>("fp8-128x192", "fp8 on tensor cores, with sums moved to f32"),
      variant<Int8Narrow>("int8-128x64", "i8 on tensor cores, exactly"),
      variant<Int8Square>("int8-128x128", "i8 on tensor cores, exactly"),
      variant<Int8Medium>("int8-128x192", "i8 on tensor cores, exactly"),
      variant<Int8Wide>("int8-128x256", "i8 on tensor cores, exactly"),
  };
  return list;
}

}  // namespace mm::hopper
