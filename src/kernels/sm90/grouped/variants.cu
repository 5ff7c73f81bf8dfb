// The epilogue of the grouped kernel, and its instances.
#include "kernels/sm90/grouped/scaled.cuh"
#include "kernels/sm90/persistent/store.cuh"

namespace mm::sm90::grouped {
namespace {

template <class Config>
class GroupStore : public TmaStore<Config> {
 public:
  using Params = GroupStoreParams;
  static constexpr bool reuses_stages = false;

  __device__ GroupStore(const Params& params, ptx::SharedAddress storage, int warp)
      : TmaStore<Config>(params, storage, warp), params_(params) {}

  __device__ __forceinline__ void prepare(const Tile& tile, TileAccumulator<Config>& accumulator) {
    TmaStore<Config>::prepare(tile, accumulator);
    const Problem& problem = params_.of_groups;
    if (is_bare()) return;
    if (problem.alpha.real == 1 && !problem.epilogue.changes_values()) return;
    const Job& job = job_in<Config>(tile.index);
    const Place place{job.row + warp_row(), tile.place.col, job.matrix};
    if (__all_sync(~0U, job.first_k < job.end_k))
      TileFragment<Config>{accumulator, place}.apply_factors(problem);
    if (problem.epilogue.bias.data == nullptr) return;
#pragma unroll
    for (int first = 0; first < Config::shape.tile_n; first += 32) {
      auto& group = reinterpret_cast<float(&)[16]>(accumulator.value[0][first / 2]);
      add_term(problem.epilogue.bias, 1.0F,
               GroupFragment<Config>{group, {place.row, place.col + first, place.matrix}});
    }
  }

  __device__ __forceinline__ void store(const Tile& tile, TileAccumulator<Config>& accumulator,
                                        bool stages_free) {
    if constexpr (!Config::shape.holds) {
      if (is_bare()) return this->store_bare(tile, accumulator);
    }
    TmaStore<Config>::store(tile, accumulator, stages_free);
  }

 private:
  __device__ bool is_bare() const { return !Config::shape.holds && params_.bare; }

  const Params& params_;
};

template <Input input, int tile_n, int stages, Summation summation, int chunks>
struct Config {
  static constexpr Shape shape{.input = input,
                               .tile_m = tile_m,
                               .tile_n = tile_n,
                               .stages = stages,
                               .chunks = chunks,
                               .summation = summation,
                               .registers = registers,
                               .holds = input != Input::fp8};
  static_assert(Layout{shape}.bytes() <= shared_capacity && stages + 2 < job_slots);
};

template <Input input, int tile_n, int stages, Summation summation, int chunks = 2>
Variant variant(const char* name, const char* summary) {
  using C = Config<input, tile_n, stages, summation, chunks>;
  using Sums = std::conditional_t<summation == Summation::plain, Plain<C>, PromotedEachKTile<C>>;
  using Loop = std::conditional_t<input == Input::fp8, Scaled<C>, Mainloop<C, Sums>>;
  const auto start = [](const WalkParams& walk, const MainloopParams& loads,
                        const GroupStoreParams& stores, int blocks, cudaStream_t stream) {
    launch<Kernel<Scheduler<C>, Loop, GroupStore<C>>>(
        {walk, loads, stores}, static_cast<unsigned>(blocks), Layout{C::shape}.bytes(),
        walk.cluster.size(), stream);
  };
  return {name, summary, C::shape, start};
}

}  // namespace

std::span<const Variant> variants() {
  using enum Input;
  using enum Summation;
  constexpr const char* of_fp8 = "groups and block scales of fp8 on wgmma";
  static const Variant list[] = {
      variant<half, 64, 7, plain>("grouped-128x64", "groups of f16 and bf16, for a small C"),
      variant<half, 256, 4, plain>("grouped-128x256", "groups of f16 and bf16 on wgmma"),
      variant<half, 128, 6, promoted>("grouped-128x128-drained",
                                      "the same, for f32 output or a very long k"),
      variant<fp8, 64, 7, promoted>("grouped-fp8-128x64", of_fp8),
      variant<fp8, 128, 5, promoted>("grouped-fp8-128x128", of_fp8),
      variant<fp8, 192, 5, promoted, 1>("grouped-fp8-128x192", of_fp8),
      variant<fp8, 256, 4, promoted>("grouped-fp8-128x256", of_fp8),
      variant<fp8, 256, 3, promoted, 4>("grouped-fp8-128x256-short", "the same, for a short k"),
  };
  return list;
}

}  // namespace mm::sm90::grouped
