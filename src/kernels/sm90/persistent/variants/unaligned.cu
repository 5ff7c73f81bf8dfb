// The variants of the persistent kernel that read an unaligned operand where it is.
#include "kernels/sm90/persistent/instance.cuh"
#include "kernels/sm90/persistent/store.cuh"
#include "kernels/sm90/persistent/unaligned_a.cuh"

namespace mm::sm90 {

std::span<const Variant> unaligned_variants() {
  static const Variant list[] = {
      variant<UnalignedSizes<64, 7>, Copying, UnalignedA, TmaStore>(
          "hopper-128x64-unaligned", "wgmma, for a narrow C and a large unaligned operand"),
      variant<UnalignedSizes<128, 5>, Copying, UnalignedA, TmaStore>(
          "hopper-128x128-unaligned", "wgmma, for a narrow C and a large unaligned operand"),
  };
  return list;
}

}  // namespace mm::sm90
