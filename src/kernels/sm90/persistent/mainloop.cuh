// The main loops of the persistent kernel. A producer thread loads k-tiles with TMA, and a consumer
// warpgroup runs wgmma over them.
#pragma once

#include "kernels/sm90/persistent/scheduler.cuh"
#include "kernels/sm90/wgmma.cuh"

namespace mm::sm90 {

template <class Config>
using TileAccumulator =
    Accumulator<Config::shape.input, Config::shape.consumer_rows() / 64, Config::shape.tile_n>;

// Which of a stage's two halves to fill.
struct Halves {
  bool a = true;
  bool b = true;
};

// Tensor cores sum all of k. The other main loops build on it.
template <class Config>
class Plain {
 public:
  using Params = LoadParams;
  using Accumulator = TileAccumulator<Config>;
  static constexpr Summation summation = Summation::plain;

  __device__ Plain(const Params& params, ptx::SharedAddress storage)
      : pipeline(stages(), storage), loads_(params) {}

  template <class Scheduler>
  __device__ void initialise(const Scheduler&) const {
    pipeline.initialise((shape.ping_pong ? 1 : consumers) * loads_.blocks);
  }

  __device__ void prefetch() const {
    ptx::prefetch_map(loads_.a);
    ptx::prefetch_map(loads_.b);
  }

  __device__ bool begin() const { return true; }
  __device__ void begin_consumer() const {}
  __device__ void end_consumer() const {}

  // One thread takes some 400 cycles to ask for both operands, which a small tile cannot spare.
  template <class Scheduler>
  __device__ __forceinline__ void produce(const Scheduler& scheduler, int warp) {
    constexpr bool apart = shape.is_small();
    const auto one_stage = [](const auto& fill) { fill(0, Halves{}); };
    if (warp == 0 && ptx::elect_one()) load<true, !apart>(scheduler, one_stage);
    if constexpr (apart) {
      if (warp == 2 && ptx::elect_one()) load<false, true>(scheduler, one_stage);
    }
  }

  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& accumulator,
                                           Meanwhile&& meanwhile) {
    multiply_run(tile.row, tile.k_tiles, accumulator, meanwhile);
  }

  Pipeline pipeline;

 protected:
  static constexpr Shape shape = Config::shape;

  // For each k-tile it calls fill_stages(fill), and fill(plane, halves) fills the next stage. The
  // thread that loads A also says how many bytes to expect.
  template <bool of_a, bool of_b, class Scheduler, class FillStages>
  __device__ __forceinline__ void load(const Scheduler& scheduler, FillStages&& fill_stages) {
    constexpr int tile_k = shape.tile_k();
    const Rank rank = scheduler.rank();
    scheduler.for_each_load([&](const TileToLoad& tile, const auto& before_k_tile) {
      const int matrix_a = tile.matrix * loads_.batch_steps[0];
      const int matrix_b = tile.matrix * loads_.batch_steps[1];
      int k = tile.first_k_tile * tile_k;
#pragma unroll 1
      for (int left = tile.k_tiles; left > 0; --left, k += tile_k) {
        before_k_tile(left);
        fill_stages([&](int plane, Halves halves) {
          pipeline.wait_until_empty();
          if (of_a) {
            ptx::arrive_expecting(pipeline.full(), (halves.a ? loads_.stage_bytes[0] : 0) +
                                                       (halves.b ? loads_.stage_bytes[1] : 0));
          }
          if (of_a && halves.a) {
            load_share<true>(tile.row, k, matrix_a + plane, rank.col, rank.sharing_a());
          }
          if (of_b && halves.b) {
            load_share<false>(tile.col, k, matrix_b + plane, rank.row, rank.sharing_b());
          }
          pipeline.advance();
        });
      }
    });
    // The block must outlive its partners' last arrivals on its barriers.
    if constexpr (of_a) {
      for (int stage = 0; stage < shape.stages; ++stage, pipeline.advance())
        pipeline.wait_until_empty();
    }
  }

  // By a whole warpgroup. It arrives once in each block of the cluster.
  __device__ void release(int stage) const {
    const unsigned thread = threadIdx.x % 128;
    pipeline.release_if_below(thread, loads_.blocks, stage, static_cast<int>(thread));
  }

  // `row` is the consumer's first within the tile.
  __device__ __forceinline__ void start_k_tile(int row, Accumulator& accumulator, bool accumulate) {
    with_form<shape.input>(loads_.form, [&](auto start) {
      start(pipeline.a() + row * line_bytes, pipeline.b(), accumulator.value, accumulate);
    });
  }

  // accumulator = the product over the next `count` k-tiles.
  template <class Meanwhile>
  __device__ __forceinline__ void multiply_run(int row, int count, Accumulator& accumulator,
                                               Meanwhile&& meanwhile) {
    const auto loop = [&](const auto& start) {
      int previous = 0;
#pragma unroll 1
      for (int i = 0; i < count; ++i) {
        pipeline.wait_until_full();
        start(i > 0);
        cute::warpgroup_wait<1>();
        if (i > 0) release(previous);
        previous = pipeline.stage();
        pipeline.advance();
        meanwhile(count - 1 - i);
      }
      cute::warpgroup_wait<0>();
      accumulator.pin();
      release(previous);
    };
    if constexpr (shape.is_small() && Accumulator::slabs == 1) {
      // So small a batch is too short to hide the choice of its form.
      with_form<shape.input>(loads_.form, [&](auto start) {
        loop([&](bool accumulate) {
          start(pipeline.a() + row * line_bytes, pipeline.b(), accumulator.value, accumulate);
        });
      });
    } else {
      loop([&](bool accumulate) { start_k_tile(row, accumulator, accumulate); });
    }
  }

  const LoadParams& loads_;

  // Each of the blocks that need the k-tile at (first, k) loads a share of its lines, and
  // multicasts it to them all.
  template <bool of_a>
  __device__ void load_share(int first, int k, int matrix, int share, std::uint16_t sharing) const {
    constexpr OperandTile tile = of_a ? shape.widest_a() : shape.widest_b();
    const CUtensorMap& map = of_a ? loads_.a : loads_.b;
    const Policy policy = loads_.policies[of_a ? 0 : 1];
    const auto load_box = [&](int x, int y, int line) {
      const ptx::SharedAddress to = (of_a ? pipeline.a() : pipeline.b()) + line * line_bytes;
      if (sharing == 0) return ptx::load_box(to, map, x, y, matrix, pipeline.full(), policy);
      ptx::multicast_box(to, map, x, y, matrix, pipeline.full(), sharing, policy);
    };
    if (tile.major == Major::k || (of_a ? loads_.form.a : loads_.form.b) == Major::k)
      return load_box(k, first + share * (tile.extent / 2), share * (tile.extent / 2));
    const int line = share * (tile.side / 2);
#pragma unroll
    for (int strip = 0; strip < tile.strips(); ++strip)
      load_box(first + tile.side * strip, k + line, strip * tile.side + line);
  }

 private:
  static __device__ Stages stages() {
    constexpr Stages own = shape.pipeline();
    return own;
  }
};

struct RunParams : LoadParams {
  explicit RunParams(const Setup& setup) : LoadParams(setup), run(setup.plan.run_k_tiles) {}

  int run;  // The most k-tiles that tensor cores sum at a time.
};

// Each run of k-tiles is promoted to an ordinary accumulator. While one consumer adds, the other
// has the tensor cores.
template <class Config>
class Promoted : public Plain<Config> {
 public:
  using Params = RunParams;
  using Accumulator = TileAccumulator<Config>;
  static constexpr Summation summation = Summation::promoted;

  __device__ Promoted(const Params& params, ptx::SharedAddress storage)
      : Plain<Config>(params, storage) {}

  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& total,
                                           Meanwhile&& meanwhile) {
    Accumulator run{};
    for (int count = tile.k_tiles; count > 0;) {
      const int length = min(count, static_cast<const Params&>(this->loads_).run);
      count -= length;
      this->multiply_run(tile.row, length, run, [&](int left) { meanwhile(count + left); });
      total.add(run);
    }
  }
};

// The same with runs of one k-tile, for fp8, whose tensor sums keep only about 14 bits. A consumer
// has to add while the other multiplies, so it does all else while its own batch runs.
template <class Config>
class PromotedEachKTile : public Plain<Config> {
 public:
  using Accumulator = TileAccumulator<Config>;
  static constexpr Summation summation = Summation::promoted;
  using Plain<Config>::Plain;

  __device__ void begin_consumer() const { order_.begin(); }
  __device__ void end_consumer() const { order_.end(); }

  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& total,
                                           Meanwhile&& meanwhile) {
    Pipeline& pipeline = this->pipeline;
    Run run{};
    pipeline.wait_until_full();
#pragma unroll 1
    for (int left = tile.k_tiles - 1; left >= 0; --left) {
      const int stage = pipeline.stage();
#pragma unroll
      for (int round = 0; round < rounds; ++round) {
        order_.wait();
        with_form<Config::shape.input>(this->loads_.form, [&](auto start) {
          start(pipeline.a() + tile.row * line_bytes, pipeline.b() + round * width * line_bytes,
                run.value, false);
        });
        order_.arrive();
        if (round == rounds - 1) {
          pipeline.advance();
          meanwhile(left);
          if (left > 0) pipeline.wait_until_full();
        }
        cute::warpgroup_wait<0>();
        run.pin();
        if (round == rounds - 1) this->release(stage);
        run.for_each(
            [&](float sum, int slab, int i) { total.value[slab][round * Run::count + i] += sum; });
      }
    }
  }

 private:
  // There are no registers for a run as wide as the widest tile, so that goes in halves.
  static constexpr int rounds = ceil_div(Config::shape.tile_n, 192);
  static constexpr int width = Config::shape.tile_n / rounds;
  using Run = sm90::Accumulator<Config::shape.input, Accumulator::slabs, width>;

  OrderBarrier order_;
};

// For runs so long that there is no need to keep registers for their total. It is spilled to the
// block's own part of the workspace.
template <class Config>
class Spilled : public Plain<Config> {
 public:
  struct Params : RunParams {
    explicit Params(const Setup& setup) : RunParams(setup), spill(setup.plan.spill) {}

    float* spill;
  };
  using Accumulator = TileAccumulator<Config>;
  static constexpr Summation summation = Summation::spilled;

  __device__ Spilled(const Params& params, ptx::SharedAddress storage)
      : Plain<Config>(params, storage) {}

  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& accumulator,
                                           Meanwhile&& meanwhile) {
    constexpr int quads = Accumulator::count / 4;
    constexpr int all_quads = Accumulator::slabs * quads;
    constexpr int at_once = 6;
    const auto& params = static_cast<const Params&>(this->loads_);
    auto* const mine = reinterpret_cast<float4*>(params.spill) +
                       blockIdx.x * (all_quads * 128 * consumers) + threadIdx.x % (128 * consumers);
    int count = tile.k_tiles;
#pragma unroll 1
    for (bool spilled = false;; spilled = true) {
      const int length = min(count, params.run);
      count -= length;
      this->multiply_run(tile.row, length, accumulator, [&](int left) { meanwhile(count + left); });
#pragma unroll
      for (int first = 0; first < all_quads; first += at_once) {
        // A vote ends the compiler's view of the branch, so it cannot start more loads than there
        // are registers for.
        if (!__any_sync(~0U, spilled)) continue;
#pragma unroll
        for (int i = first; i < first + at_once; ++i) {
          const float4 old = mine[i * 128 * consumers];
          float* four = accumulator.value[i / quads] + i % quads * 4;
          four[0] += old.x;
          four[1] += old.y;
          four[2] += old.z;
          four[3] += old.w;
        }
      }
      if (count == 0) return;
#pragma unroll
      for (int i = 0; i < all_quads; ++i) {
        const float* four = accumulator.value[i / quads] + i % quads * 4;
        mine[i * 128 * consumers] = {four[0], four[1], four[2], four[3]};
      }
      accumulator = {};
      accumulator.pin();
    }
  }
};

}  // namespace mm::sm90
