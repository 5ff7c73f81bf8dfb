// The variants of the persistent kernel for TF32.
#include "kernels/sm90/persistent/instance.cuh"
#include "kernels/sm90/persistent/store.cuh"
#include "kernels/sm90/persistent/transposed_a.cuh"

namespace mm::sm90 {

std::span<const Variant> tf32_variants() {
  using enum Input;
  static const Variant list[] = {
      variant<Sizes<tf32, 128, 64, 8>, Cooperative, Plain, TmaStore>(
          "tf32-128x64", "TF32, rounded by TMA, for a small C"),
      variant<Sizes<tf32, 128, 256, 4>, Cooperative, Plain, TmaStore>("tf32-128x256",
                                                                      "TF32, rounded by TMA"),
      variant<Sizes<tf32, 128, 64, 8>, Cooperative, TransposedA, TransposedStore>(
          "tf32-128x64-turned", "TF32 with an operand that is not K-major, for a small C"),
      variant<Sizes<tf32, 128, 256, 4>, Cooperative, TransposedA, TransposedStore>(
          "tf32-128x256-turned", "TF32 with an operand that is not K-major"),
  };
  return list;
}

}  // namespace mm::sm90
