// Further widths of the persistent kernel for f16 and bf16. With only a wave or two of tiles, the
// time is that of the narrowest which still covers C.
#include "kernels/sm90/persistent/instance.cuh"
#include "kernels/sm90/persistent/store.cuh"

namespace mm::sm90 {
namespace {

template <int tile_n, int stages, int chunks = 2>
Variant filling(const char* name) {
  return variant<Sizes<Input::half, 128, tile_n, stages, chunks>, Cooperative, Plain, TmaStore>(
      name, "TMA and wgmma, for a C that this width fills");
}

}  // namespace

std::span<const Variant> filling_variants() {
  static const Variant list[] = {
      filling<96, 6>("hopper-128x96"),      filling<112, 6>("hopper-128x112"),
      filling<176, 5, 1>("hopper-128x176"), filling<208, 4>("hopper-128x208"),
      filling<224, 4>("hopper-128x224"),
  };
  return list;
}

}  // namespace mm::sm90
