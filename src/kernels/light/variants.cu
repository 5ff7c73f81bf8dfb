// The light kernel, and its instances.
#include <bit>

#include "kernels/hopper/wgmma.cuh"
#include "kernels/light/variant.hpp"
#include "kernels/overlapped.cuh"
#include "kernels/runs.cuh"

namespace mm::light {
namespace {

namespace ptx = hopper::ptx;
using hopper::Job;

// A place in the ring. A stage is full once its bytes have landed, and empty once each warp that
// multiplies is done with it, in every block of the patch.
class Ring {
 public:
  __device__ Ring(const Params& params, ptx::SharedAddress storage)
      : params_(params),
        storage_(storage),
        a_(storage),
        full_(storage + params.barriers),
        end_(full_ + 16 * params.stages) {}

  // Called by one warp.
  __device__ void initialise() const {
    ptx::init_barrier(full_ + 8 * (threadIdx.x % 32),
                      threadIdx.x % 2 == 0 ? 1 : 4 * params_.grid.patch());
  }

  __device__ ptx::SharedAddress a() const { return a_; }
  __device__ ptx::SharedAddress b() const { return a_ + params_.a_bytes; }
  __device__ ptx::SharedAddress full() const { return full_; }
  __device__ ptx::SharedAddress empty() const { return full_ + 8; }

  __device__ void wait_until_full() const { ptx::wait_barrier(full(), lap_); }
  // On the first lap this waits for a phase before the first, which counts as complete.
  __device__ void wait_until_empty() const { ptx::wait_barrier(empty(), lap_ ^ 1U); }

  __device__ void advance() {
    a_ += params_.stage_bytes;
    full_ += 16;
    if (full_ == end_) {
      a_ = storage_;
      full_ = storage_ + params_.barriers;
      lap_ ^= 1U;
    }
  }

 private:
  const Params& params_;
  ptx::SharedAddress storage_;
  ptx::SharedAddress a_;
  ptx::SharedAddress full_;
  ptx::SharedAddress end_;
  std::uint32_t lap_ = 0;
};

// Run by one thread for A, and by one of another warp for B. Each instruction here waits for the
// one before, and a k-tile takes only some 200 cycles, so the loop is kept short.
template <int tile_k, bool of_a>
__device__ void produce(const Params& params, const Job& job, Ring ring) {
  const hopper::TileGrid& grid = params.grid;
  const CUtensorMap& map = of_a ? params.a : params.b;
  const bool turned = (of_a ? params.form.a : params.form.b) == Major::mn;
  const bool two_strips = !of_a && turned && params.tile_n > 64;
  const int matrix =
      (of_a ? params.problem.a : params.problem.b).batch_stride != 0 ? job.matrix : 0;
  const int first = of_a ? job.row * params.tile_m : job.col * params.tile_n;
  const int step_x = turned ? 0 : tile_k;
  const int step_y = turned ? tile_k : 0;
  int x = turned ? first : job.first_step * tile_k;
  int y = turned ? job.first_step * tile_k : first;
  ptx::prefetch_map(map);
  // The blocks that need a k-tile take turns to ask for it. That is safe even while the kernel
  // before this one may be writing it, and hides the wait for memory behind the wait for that.
  const int place = of_a ? job.col : job.row;
#pragma unroll 1
  for (int i = place; i < min(job.steps, params.prefetched); i += of_a ? grid.across : grid.down) {
    ptx::prefetch_box(map, x + i * step_x, y + i * step_y, matrix);
    if (two_strips) ptx::prefetch_box(map, x + 64, y + i * step_y, matrix);
  }

  // Those of a patch also take turns to load it for them all. Only A's thread has to wait for every
  // stage; B's could miss a phase of one that it does not load.
  const auto loop = [&](int turn_mask, const auto& load) {
    await_operands();
#pragma unroll 1
    for (int i = 0; i < job.steps; ++i, x += step_x, y += step_y, ring.advance()) {
      const bool own_turn = ((i ^ place) & turn_mask) == 0;
      if (of_a || own_turn) ring.wait_until_empty();
      if (of_a) ptx::arrive_expecting(ring.full(), params.stage_bytes);
      if (!own_turn) continue;
      load(of_a ? ring.a() : ring.b(), x);
      if (two_strips) load(ring.b() + 64 * line_bytes, x + 64);
    }
  };
  const hopper::Policy policy = params.policies[of_a ? 0 : 1];
  const int mask_m = (1 << grid.shift_m) - 1;
  const int mask_n = (1 << grid.shift_n) - 1;
  if ((of_a ? mask_n : mask_m) == 0) {
    return loop(0, [&](ptx::SharedAddress to, int at) {
      ptx::load_box(to, map, at, y, matrix, ring.full(), policy);
    });
  }
  const auto sharing = static_cast<std::uint16_t>(
      of_a ? params.first_row_ranks << (job.row & mask_m) : 3 << 2 * (job.col & mask_n));
  loop(of_a ? mask_n : mask_m, [&](ptx::SharedAddress to, int at) {
    ptx::multicast_box(to, map, at, y, matrix, ring.full(), sharing, policy);
  });
}

// wgmma always takes 64 rows and the variant's whole width. What it reads beyond a smaller tile is
// whatever lies next in shared memory, and reaches only sums that are not stored.
//
// Only the first `refilled` k-tiles are released, so no block is signalled after it has ended.
template <Input input, class Sums>
__device__ void multiply(const Params& params, Ring& ring, int k_tiles, int refilled, Sums& sums) {
  // A lane signals each block of the patch.
  const auto lane = static_cast<int>(threadIdx.x % 32);
  const int rank = (static_cast<int>(blockIdx.x) & (params.grid.ranks() - 1)) +
                   (lane & (params.grid.patch() - 1));
  const int released = lane < params.grid.patch() ? max(refilled, 0) : 0;
  hopper::with_form<input>(params.form, [&](auto start) {
    ptx::SharedAddress previous = 0;
#pragma unroll 1
    for (int i = 0; i < k_tiles; ++i, ring.advance()) {
      ring.wait_until_full();
      start(ring.a(), ring.b(), sums, i > 0);
      cute::warpgroup_wait<1>();
      ptx::arrive_if_below(i - 1, released, previous, rank);
      previous = ring.empty();
    }
    cute::warpgroup_wait<0>();
#pragma unroll
    for (auto& sum : sums[0]) cute::warpgroup_fence_operand(sum);
    ptx::arrive_if_below(k_tiles - 1, released, previous, rank);
  });
}

template <Input input, bool drains, class Sum, int count>
__device__ void consume(const Params& params, const Job& job, Ring ring, Sum (&sums)[1][count]) {
  if constexpr (drains) {
    Sum part[1][count] = {};
#pragma unroll 1
    for (int left = job.steps; left > 0; left -= params.run_k_tiles) {
      multiply<input>(params, ring, min(left, params.run_k_tiles), left - params.stages, part);
#pragma unroll
      for (int i = 0; i < count; ++i) sums[0][i] += part[0][i];
    }
  } else {
    multiply<input>(params, ring, job.steps, job.steps - params.stages, sums);
  }
}

// Leaves the block's sums at the start of its shared memory.
template <int width, class Sum>
__device__ void lay_down(const Sum (&sums)[width / 2], ptx::SharedAddress storage) {
  const auto row = static_cast<int>(threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4);
  const ptx::SharedAddress first = storage + row * sums_pitch(width) + threadIdx.x % 4 * 8;
#pragma unroll
  for (int i = 0; i < width / 2; i += 2) {
    ptx::store_shared(first + i / 2 % 2 * 8 * sums_pitch(width) + i / 4 * 32,
                      std::bit_cast<float>(sums[i]), std::bit_cast<float>(sums[i + 1]));
  }
}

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

// Each block of the cluster finishes a share of the tile.
template <class Sum, int width>
__device__ void store(const Params& params, const Job& job, const char* shared) {
  const int top = job.row * params.tile_m;
  const int left = job.col * params.tile_n;
  const int rows = min(params.tile_m, static_cast<int>(params.problem.m()) - top);
  const int cols = min(params.tile_n, static_cast<int>(params.problem.n()) - left);
  if (min(rows, cols) <= 0) return;
  const int ranks = params.grid.ranks();
  const int thread = job.rank * threads + static_cast<int>(threadIdx.x);
  const auto place = [&](int row, int col) { return shared + row * sums_pitch(width) + 4 * col; };
  with_writer<Sum>(params.problem, params.finishing, job.layer,
                   [&](auto length, auto batch, const auto& write) {
                     constexpr int count = decltype(length)::value;
                     const auto take = [&](int row, int col, const auto& sum) {
                       write(top + row, left + col, sum);
                     };
                     const auto own = [&](int row, int col) {
                       return *reinterpret_cast<const Run<Sum, count>*>(place(row, col));
                     };
                     const auto shared_sum = [&](int row, int col) {
                       return gather<Sum, count>(ptx::shared_address(place(row, col)), ranks);
                     };
                     if (ranks == 1)
                       return for_each_run<count, batch>(rows, cols, thread, threads, own, take);
                     for_each_run<count, 1>(rows, cols, thread, ranks * threads, shared_sum, take);
                   });
}

template <Input input, int width, bool drains>
__global__ void __launch_bounds__(threads, Shape{input, width, drains}.resident())
    product(const __grid_constant__ Params params) {
  extern __shared__ __align__(1024) char shared[];
  const ptx::SharedAddress storage = ptx::shared_address(shared);
  const int warp = ptx::warp_index();
  begin_product();
  const Job job = params.grid[blockIdx.x];
  if (warp == 0) {
    Ring(params, storage).initialise();
    ptx::fence_for_async_reads();
  }
  __syncthreads();
  if (params.grid.patch() > 1) ptx::publish_barriers();

  hopper::TensorSum<input> sums[1][width / 2] = {};
  if (warp < 4) {
    touch_parameters(params);
    await_operands();
    consume<input, drains>(params, job, Ring(params, storage), sums);
  } else {
    constexpr int tile_k = hopper::tile_k_of(input);
    if (warp == 4 && ptx::elect_one()) produce<tile_k, true>(params, job, Ring(params, storage));
    if (warp == 5 && ptx::elect_one()) produce<tile_k, false>(params, job, Ring(params, storage));
    __syncwarp();
    await_operands();
  }
  __syncthreads();  // Until here, a warp may still be reading the ring.
  if (warp < 4) lay_down<width>(sums[0], storage);

  if (params.grid.ranks() == 1) {
    __syncthreads();
  } else {
    ptx::sync_cluster();
  }
  store<hopper::TensorSum<input>, width>(params, job, shared);
  __syncwarp();
  // A block must outlive the others' reads of its sums.
  if (params.grid.ranks() > 1) ptx::meet_cluster();
}

template <Input input, int width, bool drains>
Variant variant(const char* name, const char* summary) {
  return {name,
          summary,
          {input, width, drains},
          reinterpret_cast<const void*>(&product<input, width, drains>)};
}

}  // namespace

std::span<const Variant> variants() {
  static const Variant list[] = {
      variant<Input::half, 64, false>("light-64", "wgmma for small, skinny and deep products"),
      variant<Input::half, 96, false>("light-96", "wgmma for small, skinny and deep products"),
      variant<Input::half, 128, false>("light-128", "wgmma for small, skinny and deep products"),
      variant<Input::half, 64, true>("light-64-drained",
                                     "the same, for f32 output or a very long k"),
      variant<Input::fp8, 64, true>("light-fp8", "the same for fp8, with sums moved to f32"),
      variant<Input::int8, 64, false>("light-int8", "the same for i8, exactly"),
  };
  return list;
}

}  // namespace mm::light
