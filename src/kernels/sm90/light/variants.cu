// The light kernel's scheduler, main loop and epilogue, and its instances.
#include <bit>

#include "kernels/common/store.cuh"
#include "kernels/sm90/kernel.cuh"
#include "kernels/sm90/light/variant.hpp"
#include "kernels/sm90/wgmma.cuh"

namespace mm::light {
namespace {

namespace ptx = sm90::ptx;
using Job = TileGrid::Job;

// A block has one tile, so the scheduler stands for that too.
template <int resident>
struct OneTile {
  using Params = TileGrid;
  static constexpr sm90::Roles roles{threads / 32, 4, 0, resident};

  explicit __device__ OneTile(const TileGrid& all) : grid(all) {
    begin_product();
    job = grid[blockIdx.x];
  }

  __device__ bool shares_stages() const { return grid.cluster_tiles() > 1; }
  __device__ bool begin() const { return true; }
  __device__ void on_k_tile(int) const {}
  __device__ bool frees_stages(const OneTile&) const { return true; }

  template <class Body>
  __device__ __forceinline__ void for_each_tile(sm90::Pipeline&, Body&& body) const {
    wait_for_operands();
    body(*this);
  }

  const TileGrid& grid;
  Job job;
};

// A stage is empty once each warp that multiplies is done with it, in every block of the cluster
// tile. wgmma always takes 64 rows and the whole width. What it reads beyond a smaller tile is
// whatever lies next in shared memory, and reaches only accumulators that are not stored.
template <Input input, int width, bool promotes>
class Mainloop {
 public:
  using Params = LoadParams;
  using Accumulator = sm90::Accumulator<input, 1, width>;

  __device__ Mainloop(const Params& params, ptx::SharedAddress storage)
      : pipeline(params.stages, storage), params_(params) {}

  template <class Tile>
  __device__ void initialise(const Tile& tile) const {
    pipeline.initialise(4 * tile.grid.cluster_tiles());
  }

  __device__ void prefetch() const {}
  __device__ bool begin() const { return true; }
  __device__ void begin_consumer() const {}
  __device__ void end_consumer() const {}

  template <class Tile>
  __device__ __forceinline__ void produce(const Tile& tile, int warp) const {
    if (warp == 0 && ptx::elect_one()) load<true>(tile.grid, tile.job, pipeline);
    if (warp == 1 && ptx::elect_one()) load<false>(tile.grid, tile.job, pipeline);
    __syncwarp();
    wait_for_operands();
  }

  template <class Tile, class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& total, Meanwhile&&) {
    const int steps = tile.job.steps;
    if constexpr (promotes) {
      Accumulator run{};
#pragma unroll 1
      for (int left = steps; left > 0; left -= params_.run) {
        multiply_run(tile.grid, min(left, params_.run), left - pipeline.stages(), run);
        total.add(run);
      }
    } else {
      total.pin();  // Or ptxas finds its zeros among the wgmmas, and serialises them.
      multiply_run(tile.grid, steps, steps - pipeline.stages(), total);
    }
  }

  sm90::Pipeline pipeline;

 private:
  // Run by one thread for A, and by one of another warp for B. Each instruction here waits for the
  // one before, and a k-tile takes only some 200 cycles, so the loop is kept short.
  template <bool of_a>
  __device__ void load(const TileGrid& grid, const Job& job, sm90::Pipeline own) const {
    constexpr int tile_k = sm90::tile_k_of(input);
    const CUtensorMap& map = of_a ? params_.a : params_.b;
    const bool transposed = (of_a ? params_.form.a : params_.form.b) == Major::mn;
    const bool two_strips = !of_a && transposed && params_.tile_n > 64;
    const int matrix = params_.batched[of_a ? 0 : 1] ? job.matrix : 0;
    const int first = of_a ? job.row * params_.tile_m : job.col * params_.tile_n;
    const int step_x = transposed ? 0 : tile_k;
    const int step_y = transposed ? tile_k : 0;
    int x = transposed ? first : job.first_step * tile_k;
    int y = transposed ? job.first_step * tile_k : first;
    ptx::prefetch_map(map);
    // The blocks that need a k-tile take turns to ask for it. That is safe even while the kernel
    // before this one may be writing it, and hides the wait for memory behind the wait for that.
    const int place = of_a ? job.col : job.row;
#pragma unroll 1
    for (int i = place; i < min(job.steps, params_.prefetched);
         i += of_a ? grid.across : grid.down) {
      ptx::prefetch_box(map, x + i * step_x, y + i * step_y, matrix);
      if (two_strips) ptx::prefetch_box(map, x + 64, y + i * step_y, matrix);
    }

    // Those of a cluster also take turns to load it for them all. Only A's thread has to wait for
    // every stage; B's could miss a phase of one that it does not load.
    const auto loop = [&](int turn_mask, const auto& load_box) {
      wait_for_operands();
#pragma unroll 1
      for (int i = 0; i < job.steps; ++i, x += step_x, y += step_y, own.advance()) {
        const bool own_turn = ((i ^ place) & turn_mask) == 0;
        if (of_a || own_turn) own.wait_until_empty();
        if (of_a) ptx::arrive_expecting(own.full(), params_.stages.bytes);
        if (!own_turn) continue;
        load_box(of_a ? own.a() : own.b(), x);
        if (two_strips) load_box(own.b() + 64 * line_bytes, x + 64);
      }
    };
    const sm90::Policy policy = params_.policies[of_a ? 0 : 1];
    const int mask_m = (1 << grid.shift_m) - 1;
    const int mask_n = (1 << grid.shift_n) - 1;
    if ((of_a ? mask_n : mask_m) == 0) {
      return loop(0, [&](ptx::SharedAddress to, int at) {
        ptx::load_box(to, map, at, y, matrix, own.full(), policy);
      });
    }
    const auto sharing = static_cast<std::uint16_t>(
        of_a ? params_.first_row_ranks << (job.row & mask_m) : 3 << 2 * (job.col & mask_n));
    loop(of_a ? mask_n : mask_m, [&](ptx::SharedAddress to, int at) {
      ptx::multicast_box(to, map, at, y, matrix, own.full(), sharing, policy);
    });
  }

  // Only the first `refilled` k-tiles are released, so no block is signalled after it has ended.
  __device__ __forceinline__ void multiply_run(const TileGrid& grid, int k_tiles, int refilled,
                                               Accumulator& accumulator) {
    // A lane signals each block of the cluster tile.
    const auto lane = static_cast<int>(threadIdx.x % 32);
    const int rank =
        (static_cast<int>(blockIdx.x) & (grid.ranks() - 1)) + (lane & (grid.cluster_tiles() - 1));
    const int released = lane < grid.cluster_tiles() ? max(refilled, 0) : 0;
    sm90::with_form<input>(params_.form, [&](auto start) {
      int previous = 0;
#pragma unroll 1
      for (int i = 0; i < k_tiles; ++i, pipeline.advance()) {
        pipeline.wait_until_full();
        start(pipeline.a(), pipeline.b(), accumulator.value, i > 0);
        cute::warpgroup_wait<1>();
        pipeline.release_if_below(i - 1, released, previous, rank);
        previous = pipeline.stage();
      }
      cute::warpgroup_wait<0>();
      accumulator.pin();
      pipeline.release_if_below(k_tiles - 1, released, previous, rank);
    });
  }

  const Params& params_;
};

// The sum over the cluster's blocks, in the order of their ranks.
template <class Sum, int length>
__device__ Run<Sum, length> gather(ptx::SharedAddress place, int ranks) {
  Run<Sum, length> total{};
#pragma unroll 1
  for (int first = 0; first < ranks; first += 4) {
    std::uint32_t words[4][length] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (i < ranks) ptx::load_cluster(words[i], ptx::in_block(place, first + i));
    }
#pragma unroll
    for (int i = 0; i < 4 * length; ++i)
      total.at[i % length] += std::bit_cast<Sum>(words[i / length][i % length]);
  }
  return total;
}

// The accumulators pass through the start of shared memory. All threads of the cluster then add up
// and store a share of the tile.
template <class Sum, int width>
class ClusterStore : public sm90::EpilogueDefaults {
  static constexpr int pitch = accumulator_pitch(width);

 public:
  using Params = StoreParams;

  struct Kept {
    float words[width / 2];
  };

  __device__ ClusterStore(const Params&, ptx::SharedAddress, int) {}

  template <class Accumulator>
  static __device__ __forceinline__ void keep(const Accumulator& accumulator, Kept& kept) {
#pragma unroll
    for (int i = 0; i < width / 2; ++i)
      kept.words[i] = std::bit_cast<float>(accumulator.value[0][i]);
  }

  template <class Tile>
  static __device__ __forceinline__ void finish_block(const Params& params, const Tile& tile,
                                                      const char* shared, const Kept& kept) {
    constexpr sm90::Roles roles = Tile::roles;
    // Until here, a consumer may still be reading the pipeline. One barrier for all warps is the
    // form that both racecheck and synccheck can follow.
    __syncthreads();
    if (!roles.is_producer(ptx::warp_index())) {
      const auto row = static_cast<int>(threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4);
      const ptx::SharedAddress first =
          ptx::shared_address(shared) + row * pitch + threadIdx.x % 4 * 8;
#pragma unroll
      for (int i = 0; i < width / 2; i += 2)
        ptx::store_shared(first + i / 2 % 2 * 8 * pitch + i / 4 * 32, kept.words[i],
                          kept.words[i + 1]);
    }
    const int ranks = tile.grid.ranks();
    if (ranks == 1) {
      __syncthreads();
    } else {
      ptx::sync_cluster();
    }
    store_share(params, tile.job, ranks, shared);
    __syncwarp();
    // A block must outlive the others' reads of its accumulators.
    if (ranks > 1) ptx::meet_cluster();
  }

 private:
  static __device__ void store_share(const Params& params, const Job& job, int ranks,
                                     const char* shared) {
    const int top = job.row * params.tile_m;
    const int left = job.col * params.tile_n;
    const int rows = min(params.tile_m, static_cast<int>(params.problem.m()) - top);
    const int cols = min(params.tile_n, static_cast<int>(params.problem.n()) - left);
    if (min(rows, cols) <= 0) return;
    const int thread = job.rank * threads + static_cast<int>(threadIdx.x);
    const auto place = [&](int row, int col) { return shared + row * pitch + 4 * col; };
    const auto loop = [&](auto length, auto batch, const auto& write) {
      constexpr int count = decltype(length)::value;
      const auto take = [&](int row, int col, const auto& sum) {
        write(top + row, left + col, sum);
      };
      const auto own = [&](int row, int col) {
        return *reinterpret_cast<const Run<Sum, count>*>(place(row, col));
      };
      const auto total = [&](int row, int col) {
        return gather<Sum, count>(ptx::shared_address(place(row, col)), ranks);
      };
      if (ranks == 1) return for_each_run<count, batch>(rows, cols, thread, threads, own, take);
      for_each_run<count, 1>(rows, cols, thread, ranks * threads, total, take);
    };
    with_writer<Sum>(params.problem, params.path, job.layer, loop);
  }
};

template <Input input, int width, bool promotes>
void launch(const TileGrid& grid, const LoadParams& loads, const StoreParams& stores,
            int shared_bytes, cudaStream_t stream) {
  sm90::launch<sm90::Kernel<OneTile<Shape{input, width, promotes}.resident()>,
                            Mainloop<input, width, promotes>,
                            ClusterStore<sm90::AccumulatorOf<input>, width>>>(
      {grid, loads, stores}, grid.blocks, shared_bytes, grid.cluster(), stream);
}

template <Input input, int width, bool promotes>
Variant variant(const char* name, const char* summary) {
  return {name, summary, {input, width, promotes}, launch<input, width, promotes>};
}

}  // namespace

std::span<const Variant> variants() {
  static const Variant list[] = {
      variant<Input::half, 64, false>("light-64", "wgmma for small, skinny and deep products"),
      variant<Input::half, 96, false>("light-96", "wgmma for small, skinny and deep products"),
      variant<Input::half, 128, false>("light-128", "wgmma for small, skinny and deep products"),
      variant<Input::half, 64, true>("light-64-drained",
                                     "the same, for f32 output or a very long k"),
      variant<Input::fp8, 64, true>("light-fp8", "the same for fp8, promoted to f32"),
      variant<Input::int8, 64, false>("light-int8", "the same for i8, exactly"),
  };
  return list;
}

}  // namespace mm::light
