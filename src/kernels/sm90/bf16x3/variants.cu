// The instances of the bf16x3 kernel for ordinary products.
#include "kernels/sm90/bf16x3/instance.cuh"

namespace mm::sm90::bf16x3 {

std::span<const Variant> variants() {
  static const Variant list[] = {
      variant<narrow, AllTiles, DirectStore>(
          "split-bf16-128x64", "f32 as three bf16 pieces, split as it is read, for a short side"),
      variant<square, AllTiles, DirectStore>("split-bf16-128x128",
                                             "f32 as three bf16 pieces, split as it is read"),
  };
  return list;
}

}  // namespace mm::sm90::bf16x3
