// The variants of the persistent kernel for fp8 and i8, whose operands are K-major.
#include "kernels/sm90/persistent/instance.cuh"
#include "kernels/sm90/persistent/store.cuh"

namespace mm::sm90 {

std::span<const Variant> byte_variants() {
  using enum Input;
  static const Variant list[] = {
      variant<Sizes<fp8, 128, 64, 8>, Cooperative, PromotedEachKTile, TmaStore>(
          "fp8-128x64", "fp8 on tensor cores, promoted to f32"),
      variant<Sizes<fp8, 128, 128, 6>, Cooperative, PromotedEachKTile, TmaStore>(
          "fp8-128x128", "fp8 on tensor cores, promoted to f32"),
      variant<Sizes<fp8, 128, 176, 5>, Cooperative, PromotedEachKTile, TmaStore>(
          "fp8-128x176", "fp8 on tensor cores, promoted to f32"),
      variant<Sizes<fp8, 128, 192, 5, 1>, Cooperative, PromotedEachKTile, TmaStore>(
          "fp8-128x192", "fp8 on tensor cores, promoted to f32"),
      variant<Sizes<fp8, 128, 256, 4>, Cooperative, PromotedEachKTile, TmaStore>(
          "fp8-128x256", "fp8 on tensor cores, promoted to f32"),
      variant<Sizes<int8, 128, 64, 8>, Cooperative, Plain, TmaStore>("int8-128x64",
                                                                     "i8 on tensor cores, exactly"),
      variant<Sizes<int8, 128, 128, 6>, Cooperative, Plain, TmaStore>(
          "int8-128x128", "i8 on tensor cores, exactly"),
      variant<Sizes<int8, 128, 192, 4, 4>, Cooperative, Plain, TmaStore>(
          "int8-128x192", "i8 on tensor cores, exactly"),
      variant<Sizes<int8, 128, 256, 4>, Cooperative, Plain, TmaStore>(
          "int8-128x256", "i8 on tensor cores, exactly"),
  };
  return list;
}

}  // namespace mm::sm90
