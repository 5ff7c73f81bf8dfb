// The main loops of the grouped kernel. One producer warp loads the operands, and another the
// scales.
#pragma once

#include "kernels/sm90/grouped/scheduler.cuh"
#include "kernels/sm90/persistent/mainloop.cuh"

namespace mm::sm90::grouped {

// Tensor cores sum all of k.
template <class Config>
class Whole : public Plain<Config> {
 public:
  using Params = MainloopParams;
  using Accumulator = TileAccumulator<Config>;

  __device__ Whole(const Params& params, ptx::SharedAddress storage)
      : Plain<Config>(params, storage) {}

  __device__ void initialise(const Scheduler<Config>&) const {
    this->pipeline.initialise(consumers * params().blocks, has_scales() ? 1 + 32 : 1);
  }

  __device__ __forceinline__ void produce(const Scheduler<Config>& scheduler, int warp) {
    if (warp == 0) {
      scheduler.for_each_job([&](const Job& job, int slot) {
        if (ptx::elect_one()) load(scheduler.rank(), job, slot);
        __syncwarp();
      });
    } else if (warp == 2 && has_scales()) {
      scheduler.for_each_job([&](const Job& job, int) { load_scales(job, scheduler.grid().n); });
    }
  }

  // A consumer that has none of the group's rows leaves the tensor cores to the other.
  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& accumulator,
                                           Meanwhile&& meanwhile) {
    clear_other_groups(tile, 0);
    if (__all_sync(~0U, job_in<Config>(tile.index).rows > tile.row))
      return this->multiply_run(tile.row, tile.k_tiles, accumulator, meanwhile);
#pragma unroll 1
    for (int left = tile.k_tiles - 1; left >= 0; --left, this->pipeline.advance()) {
      this->pipeline.wait_until_full();
      sync_consumer();
      this->release(this->pipeline.stage());
      meanwhile(left);
    }
  }

 protected:
  static constexpr Shape shape = Config::shape;
  static constexpr bool is_fp8 = shape.input == Input::fp8;

  __device__ const Params& params() const { return static_cast<const Params&>(this->loads_); }
  __device__ bool has_scales() const { return is_fp8 && params().scales.any(); }

  static __device__ float* scales_in(int stage) {
    constexpr Layout layout{shape};
    constexpr int first = layout.scales();
    constexpr int bytes = layout.scale_bytes();
    return reinterpret_cast<float*>(shared_at(first + stage * bytes));
  }

  __device__ bool scales_each_column() const {
    constexpr bool has_room = Layout{shape}.scales_each_column();
    return is_fp8 && has_room && params().scales.each_column;
  }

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

  // Scales of any strides are copied a word at a time. Those that are not wanted become 0.
  __device__ __forceinline__ void load_scales(const Job& job, int n) {
    Pipeline& pipeline = this->pipeline;
    const ScaleParams& scales = params().scales;
    const bool has_terms = job.first_k < job.end_k;
    const int rows = has_terms ? job.rows : 0;
    const int cols = has_terms ? n - job.col : 0;
    int block = job.first_k / scale_block;
#pragma unroll 1
    for (int left = max(job.k_tiles, 1); left > 0; --left, ++block, pipeline.advance()) {
      const ptx::SharedAddress to = ptx::shared_address(scales_in(pipeline.stage()) + lane());
      const auto copy = [&](const VectorScales& from, int word, int vector, bool inside) {
        if (from.view.data == nullptr) return;
        ptx::copy_word(to + 4 * word,
                       inside ? from.address(vector, block, job.matrix) : from.view.data, inside);
      };
      pipeline.wait_until_empty();
#pragma unroll 1
      for (int i = 0; i < tile_m; i += 32)
        copy(scales.a, i, job.row + i + lane(), i + lane() < rows);
      if (scales_each_column()) {
#pragma unroll 1
        for (int i = 0; i < shape.tile_n; i += 32)
          copy(scales.b, tile_m + i, job.col + i + lane(), i + lane() < cols);
      } else if (const int col = lane() * scale_block; col < shape.tile_n) {
        copy(scales.b, tile_m, job.col + col, col < cols);
      }
      ptx::arrive_after_copies(pipeline.full());
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
  }
};

// Each k-tile is promoted to an ordinary accumulator, and scaled as it is, 128 columns at a time.
// While one consumer adds, the other has the tensor cores.
template <class Config>
class Scaled : public Whole<Config> {
  using Base = Whole<Config>;
  using Base::is_fp8;
  using Base::shape;
  static constexpr int width = std::min(shape.tile_n, scale_block);
  static constexpr int rounds = shape.tile_n / width;
  using Run = sm90::Accumulator<shape.input, 1, width>;

 public:
  using Accumulator = TileAccumulator<Config>;
  using Base::Base;

  __device__ void begin_consumer() const { order_.begin(); }
  __device__ void end_consumer() const { order_.end(); }

  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& total,
                                           Meanwhile&& meanwhile) {
    Pipeline& pipeline = this->pipeline;
    const ScaleParams& given = this->params().scales;
    const bool each_column = this->scales_each_column();
    Run run{};
    if (!is_fp8) this->clear_other_groups(tile, 0);
#pragma unroll 1
    for (int left = tile.k_tiles - 1; left >= 0; --left) {
      if (is_fp8) this->clear_other_groups(tile, tile.k_tiles - 1 - left);
      const int stage = pipeline.stage();
      const float* scales = this->scales_in(stage);
#pragma unroll
      for (int round = 0; round < rounds; ++round) {
        order_.wait();
        with_form<shape.input>(this->params().form, [&](auto start) {
          start(pipeline.a() + tile.row * line_bytes, pipeline.b() + round * width * line_bytes,
                run.value, false);
        });
        order_.arrive();
        float factors[2] = {1, 1};
        for (int half = 0; half < 2 && is_fp8; ++half) {
          if (given.a.view.data != nullptr)
            factors[half] = scales[warp_row() + lane() / 4 + 8 * half];
          if (given.b.view.data != nullptr && !each_column) factors[half] *= scales[tile_m + round];
        }
        const bool last = round == rounds - 1;
        if (last) {
          if (is_fp8 && !each_column) sync_consumer();
          pipeline.advance();
          meanwhile(left);
          if (left > 0) pipeline.wait_until_full();
        }
        cute::warpgroup_wait<0>();
        run.pin();
        float* sums = total.value[0] + round * Run::count;
        if (each_column) {
          const auto* columns = reinterpret_cast<const float2*>(scales + tile_m) + lane() % 4;
          run.for_each([&](float sum, int, int i) {
            const float2 two = columns[i / 4 * 4];
            sums[i] = fmaf(sum, factors[i / 2 % 2] * (i % 2 == 0 ? two.x : two.y), sums[i]);
          });
          sync_consumer();
        }
        if (last) this->release(stage);
        if (!each_column)
          run.for_each(
              [&](float sum, int, int i) { sums[i] = fmaf(sum, factors[i / 2 % 2], sums[i]); });
      }
    }
  }

 private:
  OrderBarrier order_;
};

}  // namespace mm::sm90::grouped
