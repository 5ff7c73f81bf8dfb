// The products of bytes on Hopper, and their two epilogues.
#include "algorithms/ozaki/entry.hpp"
#include "algorithms/ozaki/epilogues.cuh"
#include "kernels/sm90/persistent/entry.hpp"
#include "kernels/sm90/persistent/fragment.cuh"
#include "kernels/sm90/persistent/instance.cuh"

namespace mm::ozaki {
namespace {

using sm90::Tile;

struct OfStrip : sm90::StoreDefaults {
  struct Params : Strip {
    explicit Params(const sm90::Setup& setup)
        : Strip(*std::any_cast<const Strip*>(setup.launch.fused.epilogue)) {}
  };
  static constexpr sm90::Store kind = sm90::Store::none;

  __device__ OfStrip(const Params& params, sm90::ptx::SharedAddress, int) : strip(params) {}

  const Strip& strip;
};

template <class Config>
struct Guard : OfStrip {
  using OfStrip::OfStrip;

  __device__ __forceinline__ void store(const Tile& tile, sm90::TileAccumulator<Config>& sums,
                                        bool) const {
    flag(sums.value[0], strip, tile.place);
  }
};

template <class Config>
struct Residues : OfStrip {
  using OfStrip::OfStrip;

  __device__ __forceinline__ void store(const Tile& tile, sm90::TileAccumulator<Config>& sums,
                                        bool) const {
    const auto [row, col, matrix] = tile.place;
#pragma unroll
    for (int slab = 0; slab < sums.slabs; ++slab)
      store_residues(sums.value[slab], strip, {row + 64 * slab, col, matrix});
  }
};

template <sm90::Input input, int tile_m, int tile_n, template <class> class Epilogue>
sm90::Variant variant(const char* name) {
  return sm90::variant<sm90::Sizes<input, tile_m, tile_n, 4, 0>,
                       sm90::DecidedBatch<PlaneCount>::Scheduler, sm90::Plain, Epilogue>(name, "");
}

}  // namespace

Operations sm90_guard_kernels() {
  static const sm90::Variant one = variant<sm90::Input::fp8, 128, 256, Guard>("guard");
  static const OperationList<sm90::Persistent> all({std::span(&one, 1)});
  return all.list();
}

Operations sm90_residue_kernels() {
  static const sm90::Variant list[] = {
      variant<sm90::Input::uint8, 128, 256, Residues>("residues-128x256"),
      variant<sm90::Input::uint8, 256, 192, Residues>("residues-256x192")};
  static const OperationList<sm90::Persistent> all({std::span<const sm90::Variant>(list)});
  return all.list();
}

}  // namespace mm::ozaki
