// The main loop for a large A of 16 bits that TMA cannot take, beside a narrow B. An aligned copy
// would triple the traffic, so A is read where it is and passes through registers.
#pragma once

#include "kernels/sm90/persistent/mainloop.cuh"
#include "kernels/sm90/unaligned_tile.cuh"

namespace mm::sm90 {

// Cooperative, with registers for producers that all copy.
template <class Config>
struct Copying : Cooperative<Config> {
  static constexpr Roles roles{threads / 32, 0, 4, 1, 56, 224};
  using Cooperative<Config>::Cooperative;
};

// Each k-tile is promoted, since a consumer has to wait for it anyway.
template <class Config>
class UnalignedA : public Plain<Config> {
  template <Major major>
  using TileOfA = UnalignedTile<2, major>;

 public:
  struct Params : LoadParams {
    explicit Params(const Setup& setup)
        : LoadParams(setup),
          lines(operands::lines_of(setup.plan.a.lines)),
          slices(setup.plan.schedule.slices) {}

    operands::Lines lines;
    int slices;
  };
  using Accumulator = TileAccumulator<Config>;
  static constexpr Summation summation = Summation::promoted;

  __device__ UnalignedA(const Params& params, ptx::SharedAddress storage)
      : Plain<Config>(params, storage) {}

  // Each thread that reads or copies arrives for itself, and TMA once.
  template <class Scheduler>
  __device__ void initialise(const Scheduler&) const {
    this->pipeline.initialise(128 * consumers, 128 + 1);
  }

  __device__ void prefetch() const { ptx::prefetch_map(params().b); }

  template <class Scheduler>
  __device__ __forceinline__ void produce(const Scheduler& scheduler, int) {
    static_assert(Config::shape.unaligned_a && Config::shape.tile_m == UnalignedShape::vectors);
    Pipeline& pipeline = this->pipeline;
    scheduler.for_each_load([&](const TileToLoad& tile, const auto&) {
      int k = tile.first_k_tile * UnalignedShape::terms;
#pragma unroll 1
      for (int left = tile.k_tiles; left > 0; --left, k += UnalignedShape::terms) {
        pipeline.wait_until_empty();
        if (params().form.a == Major::k) {
          TileOfA<Major::k>(params().lines, tile.matrix).copy(pipeline.a(), tile.row, k);
        } else {
          TileOfA<Major::mn>(params().lines, tile.matrix).copy(pipeline.a(), tile.row, k);
        }
        ptx::arrive_after_copies(pipeline.full());
        if (threadIdx.x == 127) {
          ptx::arrive_expecting(pipeline.full(), params().stage_bytes[1]);
          this->template load_share<false>(tile.col, k, tile.matrix * params().batch_steps[1], 0,
                                           0);
        }
        __syncwarp();
        pipeline.advance();
      }
    });
    ptx::wait_for_copies();
  }

  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& total,
                                           Meanwhile&& meanwhile) {
    Pipeline& pipeline = this->pipeline;
    const int row = tile.row + static_cast<int>(threadIdx.x % 128 / 32) * 16 + lane() / 4;
    const int matrix = tile.place.matrix / params().slices;
    with_form<Input::half>(params().form, [&]<class Start>(Start start) {
      using Source = TileOfA<Start::of_a>;
      const Source source(params().lines, matrix);
      const int firsts[2] = {source.offset(row, lane() % 4 * 2),
                             source.offset(row, lane() % 4 * 2 + 1)};
#pragma unroll 1
      for (int left = tile.k_tiles - 1; left >= 0; --left) {
        pipeline.wait_until_full();
        std::uint16_t halves[16][2];
#pragma unroll
        for (int i = 0; i < 32; ++i) {
          ptx::load_shared(halves[i / 2][i % 2], pipeline.a() + firsts[i % 2] +
                                                     i / 2 % 2 * 8 * Source::vector_step +
                                                     i / 4 * 8 * Source::term_step);
        }
        std::uint32_t a[16];
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          a[i] = __byte_perm(halves[i][0], halves[i][1], 0x5410);
          cute::warpgroup_fence_operand(a[i]);
        }
        Accumulator run;
        start(a, pipeline.b(), run.value[0]);
        meanwhile(left);
        cute::warpgroup_wait<0>();
        run.pin();
        pipeline.release();
        total.add(run);
      }
    });
  }

 private:
  __device__ const Params& params() const { return static_cast<const Params&>(this->loads_); }
};

}  // namespace mm::sm90
