// The ping-pong variants of the persistent kernel for f16 and bf16.
#include "kernels/sm90/persistent/instance.cuh"
#include "kernels/sm90/persistent/store.cuh"

namespace mm::sm90 {

std::span<const Variant> ping_pong_variants() {
  using enum Input;
  static const Variant list[] = {
      variant<Sizes<half, 64, 96, 8>, PingPong, Plain, TmaStore>("hopper-64x96",
                                                                 "TMA and wgmma, for a small C"),
      variant<Sizes<half, 64, 128, 8>, PingPong, Plain, TmaStore>("hopper-64x128",
                                                                  "TMA and wgmma, for a small C"),
      variant<Sizes<half, 128, 128, 5, 4>, PingPong, Plain, TmaStore>("hopper-128x128-alternating",
                                                                      "TMA and wgmma, ping-pong"),
      variant<Sizes<half, 128, 160, 5, 1>, PingPong, Plain, TmaStore>("hopper-128x160-alternating",
                                                                      "TMA and wgmma, ping-pong"),
      variant<Sizes<half, 128, 192, 4, 4>, PingPong, Plain, TmaStore>("hopper-128x192-alternating",
                                                                      "TMA and wgmma, ping-pong"),
  };
  return list;
}

}  // namespace mm::sm90
