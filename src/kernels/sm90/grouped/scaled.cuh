// The main loop for fp8, which scales each k-tile as it promotes it to an ordinary accumulator.
// While one consumer adds, the other has the tensor cores. Two more producer warps copy the scales.
#pragma once

#include "kernels/sm90/grouped/mainloop.cuh"

namespace mm::sm90::grouped {

static __device__ const float no_scale = 1;

template <class Config>
class Scaled : public Mainloop<Config, Plain<Config>> {
  using Base = Mainloop<Config, Plain<Config>>;
  using Base::shape;
  // A tile whose run would not fit beside its total takes two rounds.
  static constexpr int rounds = shape.tile_n > 192 ? 2 : 1;
  static constexpr int width = shape.tile_n / rounds;
  static constexpr int strip = Layout{shape}.strip();
  static constexpr int strips = shape.tile_n / strip;
  using Run = sm90::Accumulator<shape.input, 1, width>;

 public:
  using Accumulator = TileAccumulator<Config>;

  // Unless it is shuffled, ptxas forms the address anew for each k-tile, from a slow register.
  __device__ Scaled(const MainloopParams& params, ptx::SharedAddress storage)
      : Base(params, __shfl_sync(~0U, storage, 0)) {}

  __device__ void initialise(const Scheduler<Config>&) const {
    this->pipeline.initialise(consumers * this->params().blocks, 1 + 2 * 32);
  }

  __device__ __forceinline__ void produce(const Scheduler<Config>& scheduler, int warp) {
    if (warp < 2) return Base::produce(scheduler, warp);
    scheduler.for_each_job(
        [&](const Job& job, int) { load_scales(job, warp == 2, scheduler.grid().n); });
    asm volatile("cp.async.wait_all;" ::: "memory");
  }

  __device__ void begin_consumer() const { order_.begin(); }
  __device__ void end_consumer() const { order_.end(); }

  // The loop has no time for a branch between two batches, so it has a copy for each case.
  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& total,
                                           Meanwhile&& meanwhile) {
    this->clear_other_groups(tile, 0);
    with_form<shape.input>(
        this->params().form, [&](auto start) __attribute__((always_inline)) {
          if constexpr (Layout{shape}.scales_each_column()) {
            if (this->params().scales.each_column) return loop<true>(tile, total, meanwhile, start);
          }
          loop<false>(tile, total, meanwhile, start);
        });
  }

 private:
  // A thread's scales for one k-tile.
  struct Factors {
    float rows[2];
    float strips[Scaled::strips];
  };

  __device__ ptx::SharedAddress scales_in(int stage) const {
    constexpr int bytes = Layout{shape}.scale_bytes();
    return scales_ + stage * bytes;
  }

  __device__ const float* floats_in(int stage) const {
    return static_cast<const float*>(__cvta_shared_to_generic(scales_in(stage)));
  }

  // Of a stage that has become full. The next turn's barrier shows that all warps have read them.
  template <bool each_column>
  __device__ __forceinline__ Factors read_factors() const {
    const float* scales = floats_in(this->pipeline.stage());
    Factors factors;
    for (int half = 0; half < 2; ++half) factors.rows[half] = scales[row_ + 8 * half];
    for (int i = 0; i < strips; ++i) factors.strips[i] = each_column ? 1 : scales[tile_m + i];
    return factors;
  }

  // All else is done while a batch runs, so that adding it leads straight to starting the next.
  template <bool each_column, class Meanwhile, class Start>
  __device__ __forceinline__ void loop(const Tile& tile, Accumulator& total, Meanwhile& meanwhile,
                                       Start start) {
    Pipeline& pipeline = this->pipeline;
    Run run{};
    Factors factors = read_factors<each_column>();
    const auto begin = [&](int round) {
      order_.wait();
      start(pipeline.a() + tile.row * line_bytes, pipeline.b() + round * width * line_bytes,
            run.value, false);
      order_.arrive();
    };
    const auto add = [&](int round, int stage) {
      const auto* columns = reinterpret_cast<const float2*>(floats_in(stage) + tile_m) + lane() % 4;
      cute::warpgroup_wait<0>();
      run.pin();
      if (round == rounds - 1 && !each_column) this->release(stage);
      run.for_each([&](float sum, int, int i) {
        const int at = round * Run::count + i;
        float of_b = factors.strips[2 * at / strip];
        if constexpr (each_column) of_b = i % 2 == 0 ? columns[i / 4 * 4].x : columns[i / 4 * 4].y;
        total.value[0][at] = fmaf(sum, factors.rows[i / 2 % 2] * of_b, total.value[0][at]);
      });
      if constexpr (each_column) {
        sync_consumer();
        this->release(stage);
      }
    };
    // Returns the stage, whose last batch is running.
    const auto reach_last_round = [&] {
      const int stage = pipeline.stage();
      if constexpr (rounds == 2) {
        add(0, stage);
        begin(1);
      }
      pipeline.advance();
      return stage;
    };
    const auto begin_next = [&](int stage) {
      const Factors next = read_factors<each_column>();
      add(rounds - 1, stage);
      begin(0);
      factors = next;
    };
    begin(0);
    int left = tile.k_tiles - 1;
#pragma unroll 1
    for (; left >= this->params().busy_k_tiles; --left) {
      const int stage = reach_last_round();
      pipeline.wait_until_full();
      begin_next(stage);
    }
#pragma unroll 1
    for (;; --left) {
      const int stage = reach_last_round();
      meanwhile(left);
      if (left == 0) return add(rounds - 1, stage);
      pipeline.wait_until_full();
      if (left == 1) this->clear_other_groups(tile, tile.k_tiles - 1);
      begin_next(stage);
    }
  }

  // Scales of any strides are copied a word at a time. A vector past the edge gets the last one's.
  __device__ __forceinline__ void load_scales(const Job& job, bool of_a, int n) {
    constexpr int most = tile_m / 32;
    Pipeline& pipeline = this->pipeline;
    const ScaleParams& scales = this->params().scales;
    const VectorScales& given = of_a ? scales.a : scales.b;
    const int first = of_a ? job.row : job.col;
    const int vectors = of_a ? job.rows : n - job.col;
    const int spacing = of_a || scales.each_column ? 1 : strip;
    const int words = of_a ? tile_m : scales.each_column ? shape.tile_n : strips;
    const bool wanted = given.view.data != nullptr && job.first_k < job.end_k && vectors > 0;
    const std::int64_t step = wanted ? given.view.col_stride : 0;
    const std::int64_t stride = wanted ? given.view.row_stride : 0;
    const float* top = wanted ? given.address(0, job.start / scale_block, job.matrix) : &no_scale;
    const float* from[most];
    for (int i = 0; i < most; ++i) {
      const int vector = first + min((32 * i + lane()) * spacing, vectors - 1);
      from[i] = top + (vector >> given.shift) * stride;
    }
#pragma unroll 1
    for (int left = max(job.k_tiles, 1); left > 0; --left, pipeline.advance()) {
      const ptx::SharedAddress to =
          scales_in(pipeline.stage()) + 4 * ((of_a ? 0 : tile_m) + lane());
      pipeline.wait_until_empty();
      for (int i = 0; i < most; from[i++] += step) {
        if (32 * i + lane() < words) ptx::copy_word(to + 128 * i, from[i], true);
      }
      ptx::arrive_after_copies(pipeline.full());
    }
  }

  OrderBarrier order_;
  static constexpr int first_scale = Layout{shape}.scales();
  ptx::SharedAddress scales_ = this->pipeline.a() + first_scale;
  int row_ = warp_row() + lane() / 4;
};

}  // namespace mm::sm90::grouped
