// The main loop of the bf16x3 kernel.
#pragma once

#include "kernels/sm90/bf16x3/pieces.cuh"
#include "kernels/sm90/unaligned_tile.cuh"

namespace mm::sm90::bf16x3 {

// The column in the tile of a thread's accumulator. Its row is first_row() + i / 2 % 2 * 8.
__device__ inline int column_of(int i) {
  return i / 4 * 8 + static_cast<int>(threadIdx.x % 4) * 2 + i % 2;
}

template <Shape shape>
class Mainloop {
  static constexpr int tile_n = shape.tile_n;
  static_assert(shape.shared_bytes() <= shared_capacity);

 public:
  using Params = LoadParams;
  using Accumulator = sm90::Accumulator<Input::half, 1, tile_n>;

  __device__ Mainloop(const Params& params, ptx::SharedAddress storage)
      : pipeline(constant<shape.loaded()>(), storage),
        split_(constant<shape.split()>(), storage + constant<shape.split_offset()>()),
        params_(params) {}

  // Each thread that reads or copies f32 arrives for itself, and TMA once. Racecheck does not see
  // one lane's arrival as standing for its warp.
  template <class Scheduler>
  __device__ void initialise(const Scheduler&) const {
    pipeline.initialise(3 * 128, 128 + 1);
    split_.initialise(8, 4);
  }

  __device__ void prefetch() const {
    if (params_.a.by_tma) ptx::prefetch_map(params_.a.map);
    if (params_.b.by_tma) ptx::prefetch_map(params_.b.map);
  }

  __device__ bool begin() const { return true; }
  __device__ void begin_consumer() const { order_.begin(); }
  __device__ void end_consumer() const { order_.end(); }

  template <class Scheduler>
  __device__ __forceinline__ void produce(const Scheduler& scheduler, int warp) {
    if (warp < 4) {
      scheduler.for_each_tile(pipeline, [&](const auto& tile) { load(tile.job(), tile.k_tiles); });
    } else {
      scheduler.for_each_tile(pipeline, [&](const auto& tile) { split(tile.k_tiles); });
    }
  }

  // While one consumer promotes a k-tile and splits its next, the other has the tensor cores.
  template <class Tile, class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& total, Meanwhile&&) {
    const int matrix = shape.unaligned_a ? tile.job().matrix : 0;
#pragma unroll 1
    for (int step = 0; step < tile.k_tiles; ++step) {
      pipeline.wait_until_full();
      PiecesOfA a;
      if (!if_unaligned(matrix, [&](const auto& source) { a.read(pipeline.a(), source); }))
        a.read(pipeline.a(), params_.a.major);
      a.split();
      pipeline.release();
      split_.wait_until_full();
      Accumulator run;
      order_.wait();
      start(a, run);
      order_.arrive();
      cute::warpgroup_wait<0>();
      run.pin();
      __syncwarp();
      split_.release_if_below(threadIdx.x % 32, 1, split_.stage(), 0);
      split_.advance();
      promote(run, total, tile, step);
    }
  }

  Pipeline pipeline;

 private:
  static constexpr float unscale = 1 / (prescale * prescale);
  static constexpr float too_large = 0x1p126F;

  template <auto value>
  static __device__ auto constant() {
    return value;
  }

  // Calls body(A's UnalignedTile), if that is how A is loaded.
  template <class Body>
  __device__ __forceinline__ bool if_unaligned(int matrix, Body&& body) const {
    if (!shape.unaligned_a || params_.unaligned.data == nullptr) return false;
    if (params_.a.major == Major::k) {
      body(UnalignedTile<4, Major::k>(params_.unaligned, matrix));
    } else {
      body(UnalignedTile<4, Major::mn>(params_.unaligned, matrix));
    }
    return true;
  }

  __device__ __forceinline__ void load(const Job& job, int k_tiles) {
    const Loader<tile_m> a(params_.a, job.rows, job);
    const Loader<tile_n> b(params_.b, job.cols, job);
#pragma unroll 1
    for (int k = job.first_k, left = k_tiles; left > 0; --left, k += tile_k) {
      pipeline.wait_until_empty();
      if (threadIdx.x == 0) {
        ptx::arrive_expecting(pipeline.full(), a.tma_bytes() + b.tma_bytes());
        a.load(pipeline.a(), k, pipeline.full());
        b.load(pipeline.b(), k, pipeline.full());
      }
      const auto copy = [&](const auto& source) { source.copy(pipeline.a(), job.rows.first, k); };
      if (!if_unaligned(job.matrix, copy)) a.copy(pipeline.a(), k, job.end_k);
      b.copy(pipeline.b(), k, job.end_k);
      __syncwarp();
      if (!a.by_tma() || !b.by_tma()) {
        ptx::arrive_after_copies(pipeline.full());
      } else if (threadIdx.x % 32 == 0) {
        ptx::arrive(pipeline.full(), 32);
      }
      pipeline.advance();
    }
  }

  __device__ __forceinline__ void split(int k_tiles) {
#pragma unroll 1
    for (; k_tiles > 0; --k_tiles) {
      pipeline.wait_until_full();
      split_.wait_until_empty();
      split_b<tile_n>(pipeline.b(), params_.b.major, split_.a());
      ptx::fence_for_async_reads();
      pipeline.release();
      __syncwarp();
      ptx::arrive_if_below(threadIdx.x % 32, 1, split_.full(), 0);
      split_.advance();
    }
  }

  // The small products go first, so that they are not truncated against the large ones.
  __device__ __forceinline__ void start(const PiecesOfA& a, Accumulator& run) const {
    constexpr int order[products][2] = {{2, 0}, {0, 2}, {1, 1}, {1, 0}, {0, 1}, {0, 0}};
    cute::warpgroup_arrive();
#pragma unroll
    for (int i = 0; i < 4 * products; ++i) {
      const ptx::SharedAddress b = split_.a() + order[i / 4][1] * tile_n * line_bytes;
      wgmma<Type::bf16>(a.words[order[i / 4][0]] + i % 4 * 4, describe<Major::k>(b, i % 4),
                        run.value[0], i > 0, std::make_index_sequence<Accumulator::count>{});
    }
    cute::warpgroup_commit_batch();
  }

  // An Inf, a NaN or an overflow of the scaled values shows in the run. Those sums are formed again
  // by plain arithmetic, unless their totals are NaN already.
  template <class Tile>
  __device__ __forceinline__ void promote(Accumulator& run, Accumulator& total, const Tile& tile,
                                          int step) const {
    float sizes[2] = {};
    run.for_each([&](float sum, int, int i) { sizes[i % 2] += fabsf(sum); });
    if (__all_sync(~0U, sizes[0] + sizes[1] < too_large)) {
      return total.for_each(
          [&](float& sum, int, int i) { sum = fmaf(run.value[0][i], unscale, sum); });
    }
    std::uint64_t spoilt = 0;
    total.for_each([&](float& sum, int, int i) {
      if (fabsf(run.value[0][i]) < too_large) {
        sum = fmaf(run.value[0][i], unscale, sum);
      } else if (!isnan(sum)) {
        spoilt |= std::uint64_t{1} << i;
      }
    });
    if (__all_sync(~0U, spoilt == 0)) return;
    multiply_plainly(tile.job(), step, run);
    total.for_each([&](float& sum, int, int i) {
      if ((spoilt >> i & 1U) != 0) sum += run.value[0][i];
    });
  }

  // One k-tile, from global memory. A lane loads every 32nd column, and they share them.
  __device__ __forceinline__ void multiply_plainly(const Job& job, int step,
                                                   Accumulator& run) const {
    const View& a = params_.a.vectors;
    const View& b = params_.b.vectors;
    const int first = job.first_k + step * tile_k;
    const auto start_of = [&](const View& view, int vector) {
      return static_cast<const float*>(view.data) + view.offset(vector, first, job.matrix);
    };
    const float* rows[2] = {start_of(a, job.rows[first_row()]),
                            start_of(a, job.rows[first_row() + 8])};
    const float* cols[tile_n / 32];
#pragma unroll
    for (int i = 0; i < tile_n / 32; ++i)
      cols[i] = start_of(b, job.cols[32 * i + static_cast<int>(threadIdx.x % 32)]);
    run = {};
#pragma unroll 2
    for (int k = 0; k < min(tile_k, min(static_cast<int>(a.cols), job.end_k) - first); ++k) {
      const float x[2] = {rows[0][k * a.col_stride], rows[1][k * a.col_stride]};
#pragma unroll
      for (int i = 0; i < Accumulator::count; i += 16) {
        const float own = cols[i / 16][k * b.col_stride];
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          const int upper = j / 2 * 4 + j % 2;
          const float y = __shfl_sync(~0U, own, column_of(upper));
          run.value[0][i + upper] += x[0] * y;
          run.value[0][i + upper + 2] += x[1] * y;
        }
      }
    }
  }

  Pipeline split_;
  const Params& params_;
  OrderBarrier order_{roles.first_consumer};
};

}  // namespace mm::sm90::bf16x3
