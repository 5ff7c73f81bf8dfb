// The main loop and the store for TF32 whose A is MN-major. wgmma reads 32-bit operands from shared
// memory only K-major, so A is transposed on its way through registers.
//
// Which rows of A a thread loads is then free to choose. It takes two neighbours, as one access,
// and a half-warp's pairs lie 64 bytes apart so that the swizzle spreads them over all the banks.
// The accumulators come out in that order of rows, and go straight from registers to memory.
#pragma once

#include "kernels/common/store.cuh"
#include "kernels/sm90/persistent/fragment.cuh"

namespace mm::sm90 {

// The first of this thread's two rows, among its consumer's 64.
__device__ inline int transposed_row() {
  const auto warp = static_cast<int>(threadIdx.x / 32 % 4);
  const auto group = static_cast<int>(threadIdx.x % 32 / 4);
  return warp / 2 * 32 + group / 2 % 2 * 16 + warp % 2 * 8 + group / 4 * 4 + group % 2 * 2;
}

// While one consumer fills its registers, the other has the tensor cores.
template <class Config>
class TransposedA : public Plain<Config> {
 public:
  using Accumulator = TileAccumulator<Config>;
  using Plain<Config>::Plain;

  template <class Meanwhile>
  __device__ void multiply(const Tile& tile, Accumulator& accumulator, Meanwhile&&) {
    static_assert(Accumulator::slabs == 1 && Config::shape.store == Store::transposed);
    constexpr int side = Config::shape.tile_k();
    Pipeline& pipeline = this->pipeline;
    const int mine = tile.row + transposed_row();
    const auto first_k = static_cast<int>(threadIdx.x % 4);
#pragma unroll 1
    for (int i = 0; i < tile.k_tiles; ++i) {
      pipeline.wait_until_full();
      std::uint32_t a[16];
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        const int line = mine / side * side + 4 * j + first_k;
        ptx::load_shared_pair(pipeline.a() + swizzled(line, mine % side * 4), a + 2 * j);
      }
      cute::warpgroup_arrive();
#pragma unroll
      for (int step = 0; step < 4; ++step) {
        wgmma<Type::f32>(a + 4 * step, describe<Major::k>(pipeline.b(), step), accumulator.value[0],
                         i > 0 || step > 0, std::make_index_sequence<Accumulator::count>{});
      }
      cute::warpgroup_commit_batch();
      cute::warpgroup_wait<0>();
      this->release(pipeline.stage());
      pipeline.advance();
    }
    accumulator.pin();
  }
};

template <class Config>
class TransposedStore : public StoreDefaults {
 public:
  struct Params {
    explicit Params(const Setup& setup) : problem(setup.problem) {
      View pair = problem.dst.transposed();
      pair.cols = 2;
      by_pairs = divides_into(pair, 2) && problem.beta == 0;
    }

    Problem problem;
    bool by_pairs;  // Whether two neighbours in a column can be written as one, with no addend.
  };
  static constexpr Store kind = Store::transposed;

  __device__ TransposedStore(const Params& params, ptx::SharedAddress, int) : params_(params) {}

  __device__ void store(const Tile& tile, const TileAccumulator<Config>& accumulator, bool) const {
    constexpr int tile_n = Config::shape.tile_n;
    const Problem& problem = params_.problem;
    const int top = tile.place.row / 64 * 64;
    const int row = top + transposed_row();
    const int first_col = tile.place.col + static_cast<int>(threadIdx.x % 4) * 2;
    const auto entry = [&](const View& view, int below, int col) {
      return &element_at<float>(view, view.offset(row + below, col, tile.place.matrix));
    };
    const auto each_column = [&](auto&& body) {
#pragma unroll
      for (int j = 0; j < tile_n / 4; ++j) {
        const float* pair = &accumulator.value[0][j / 2 * 4 + j % 2];
        body(first_col + j / 2 * 8 + j % 2, Run<float, 2>{pair[0], pair[2]});
      }
    };
    if (params_.by_pairs && top + 64 <= problem.m() && tile.place.col + tile_n <= problem.n()) {
      return each_column([&](int col, Run<float, 2> values) {
        store_run(problem, entry(problem.dst, 0, col), values);
      });
    }
    each_column([&](int col, Run<float, 2> values) {
      const auto inside = [&](int below) { return row + below < problem.m() && col < problem.n(); };
      apply_epilogue<Scope::linear>(problem, values.at, [&](const View& view, float(&old)[2]) {
        for (int below = 0; below < 2; ++below)
          old[below] = inside(below) ? *entry(view, below, col) : 0;
      });
      for (int below = 0; below < 2; ++below) {
        if (inside(below)) *entry(problem.dst, below, col) = values.at[below];
      }
      __syncwarp();
    });
  }

 private:
  const Params& params_;
};

}  // namespace mm::sm90
