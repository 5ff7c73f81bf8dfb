// The persistent kernel's main loops, fed from jobs.
#pragma once

#include "kernels/sm90/grouped/scheduler.cuh"
#include "kernels/sm90/persistent/mainloop.cuh"

namespace mm::sm90::grouped {

template <class Config, class Base>
class Mainloop : public Base {
 public:
  using Params = MainloopParams;
  using Accumulator = TileAccumulator<Config>;

  __device__ Mainloop(const Params& params, ptx::SharedAddress storage) : Base(params, storage) {}

  __device__ __forceinline__ void produce(const Scheduler<Config>& scheduler, int warp) {
    if (warp != 0) return;
    scheduler.for_each_job([&](const Job& job, int slot) {
      if (ptx::elect_one()) load(scheduler.rank(), job, slot);
      __syncwarp();
    });
  }

  // A consumer that has none of the group's rows leaves the tensor cores to the other, unless they
  // take turns.
  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& accumulator,
                                           Meanwhile&& meanwhile) {
    clear_other_groups(tile, 0);
    if (shape.summation == Summation::plain &&
        __all_sync(~0U, job_in<Config>(tile.index).rows <= tile.row)) {
#pragma unroll 1
      for (int left = tile.k_tiles - 1; left >= 0; --left, this->pipeline.advance()) {
        this->pipeline.wait_until_full();
        sync_consumer();
        this->release(this->pipeline.stage());
        meanwhile(left);
      }
    } else {
      Base::multiply(tile, accumulator, meanwhile);
    }
  }

 protected:
  static constexpr Shape shape = Config::shape;
  static constexpr bool is_fp8 = shape.input == Input::fp8;

  __device__ const Params& params() const { return static_cast<const Params&>(this->loads_); }

  // In a full stage. Both operands are cleared, since 0 times another group's NaN would be NaN. A
  // line of fp8 runs along k, and one of 16-bit elements across it.
  __device__ __forceinline__ void clear_other_groups(const Tile& tile, int step) const {
    constexpr int tile_k = shape.tile_k();
    if (!params().along_k) return;
    const Job& job = job_in<Config>(tile.index);
    const int first = job.first_k - job.start - step * tile_k;
    const int end = job.end_k - job.start - step * tile_k;
    if (__all_sync(~0U, first <= 0 && end >= tile_k)) return;
    const auto thread = static_cast<int>(threadIdx.x) - 128;
    const int byte = thread % 8 * 16;
    // Those bytes of a word that lie before this k.
    const auto before = [&](int k, int word) {
      return __funnelshift_lc(~0U, 0, 8 * min(max(k - byte - 4 * word, 0), 4));
    };
#pragma unroll 1
    for (int line = thread / 8; line < tile_m + shape.tile_n; line += 128 * consumers / 8) {
      const ptx::SharedAddress unit = this->pipeline.a() + swizzled(line, byte);
      std::uint32_t words[4] = {};
      if constexpr (is_fp8) {
        ptx::load_shared_unit(unit, words);
#pragma unroll
        for (int i = 0; i < 4; ++i) words[i] &= before(end, i) & ~before(first, i);
      }
      if (is_fp8 || line % tile_k < first) ptx::store_shared_unit(unit, words);
    }
    ptx::fence_for_async_reads();
    sync_consumers();
  }

 private:
  __device__ __forceinline__ void load(const Rank& rank, const Job& job, int slot) {
    constexpr int tile_k = shape.tile_k();
    Pipeline& pipeline = this->pipeline;
    const Params& loads = params();
    pipeline.wait_until_empty();
    job_in<Config>(slot) = job;
    if (job.k_tiles == 0) {
      ptx::arrive(pipeline.full(), 1);
      // The block must outlive its partners' last arrivals on its barriers.
      for (int stage = 1; stage < shape.stages; ++stage) {
        pipeline.advance();
        pipeline.wait_until_empty();
      }
      return;
    }
    const int matrix_a = job.matrix * loads.batch_steps[0];
    const int matrix_b = job.matrix * loads.batch_steps[1];
    int k = job.start;
#pragma unroll 1
    for (int left = job.k_tiles; left > 0; --left, k += tile_k, pipeline.advance()) {
      pipeline.wait_until_empty();
      ptx::arrive_expecting(pipeline.full(), loads.stage_bytes[0] + loads.stage_bytes[1]);
      this->template load_share<true>(job.row, k, matrix_a, rank.col, rank.sharing_a());
      this->template load_share<false>(job.col, k, matrix_b, rank.row, rank.sharing_b());
    }
  }
};

}  // namespace mm::sm90::grouped
