// The compiled variants of the Hopper kernel. Each is built for f16 and bf16 in all four layouts.
#include "kernels/hopper/kernel.cuh"

namespace mm::hopper {

// A shape is wrapped in a type so that it can name a kernel.
#define MM_SHAPE(Name, ...)                    \
  struct Name {                                \
    static constexpr Shape shape{__VA_ARGS__}; \
  }

MM_SHAPE(Drained, .tile_m = 128, .tile_n = 192, .stages = 5, .cluster_m = 2, .chunks = 1,
         .drains = true);
MM_SHAPE(Wide, .tile_m = 128, .tile_n = 256, .stages = 4, .cluster_m = 2);
MM_SHAPE(Large, .tile_m = 256, .tile_n = 192, .stages = 3, .cluster_n = 2);

template <class Named>
constexpr Variant variant(const char* name, const char* summary) {
  return {name, summary, Named::shape, instance<Named>};
}

std::span<const Variant> variants() {
  static constexpr Variant list[] = {
      variant<Drained>("hopper-128x192-drained", "TMA and wgmma, for f32 output or a very long k"),
      variant<Wide>("hopper-128x256", "TMA and wgmma, storing one tile during the next"),
      variant<Large>("hopper-256x192", "TMA and wgmma, moving the fewest bytes"),
  };
  return list;
}

}  // namespace mm::hopper
