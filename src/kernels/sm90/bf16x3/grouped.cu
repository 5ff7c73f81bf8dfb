// The instance of the bf16x3 kernel for grouped products, and its scheduler.
#include "kernels/common/group_walk.cuh"
#include "kernels/sm90/bf16x3/instance.cuh"

namespace mm::sm90::bf16x3 {
namespace {

class GroupTiles {
 public:
  struct Params : GroupGrid {
    explicit Params(const Setup& setup)
        : GroupGrid(setup.problem, bf16x3::tile_m, setup.shape.tile_n,
                    setup.launch.gpu.processors) {}
  };
  static constexpr Roles roles = bf16x3::roles;

  explicit __device__ GroupTiles(const Params& params) : grid_(params) {}

  __device__ bool shares_stages() const { return false; }
  __device__ void on_k_tile(int) const {}

  __device__ bool begin() const {
    follow_prerequisite();
    return true;
  }

  template <class Body>
  __device__ __forceinline__ void for_each_tile(Pipeline&, Body&& body) const {
    for (auto index = static_cast<int>(blockIdx.x);; index += static_cast<int>(gridDim.x)) {
      const Job own = job(index);
      const int k_tiles =
          __shfl_sync(~0U, own.rows.count == 0 ? -1 : ceil_div(own.end_k - own.first_k, tile_k), 0);
      if (k_tiles < 0) return;
      body(Tile<GroupTiles>{*this, index, k_tiles});
    }
  }

  template <class Tile>
  __device__ bool frees_stages(const Tile&) const {
    return false;
  }

  // No role has registers to keep a walk from one tile to the next.
  __device__ __forceinline__ Job job(int index) const {
    const GroupTile tile = GroupWalk(grid_).find(index);
    return {{tile.row, min(tile.rows, tile_m)},
            {tile.col, min(grid_.tile_n, grid_.n - tile.col)},
            tile.matrix,
            0,
            tile.matrix,
            tile.first_k,
            tile.end_k};
  }

 private:
  const GroupGrid& grid_;
};

}  // namespace

std::span<const Variant> grouped_variants() {
  static const Variant list[] = {variant<square, GroupTiles, DirectStore>(
      "grouped-split-bf16", "groups of f32 as three bf16 pieces")};
  return list;
}

}  // namespace mm::sm90::bf16x3
