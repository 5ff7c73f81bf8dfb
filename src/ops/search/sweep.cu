// The sweep: hard queries are scored against every vector, in tiles as a product would be. The best
// key of each stretch of columns takes the place of a bin. Keys never tie, so fewer than k
// stretches then need a second look.
#include "kernels/common/dependent_launch.cuh"
#include "ops/search/launch.hpp"
#include "ops/search/shortlist.cuh"

namespace mm::search {
namespace {

constexpr int tile = 32;  // Queries, and columns.
constexpr int tile_threads = tile * pair_lanes;
constexpr int warp_rows = 32 / pair_lanes;

struct Stretches {
  explicit Stretches(const Arguments& arguments)
      : width(static_cast<int>(round_up(arguments.scratch.members(), tile))),
        count(static_cast<int>(ceil_div(arguments.search.corpus.rows, width))) {}

  int width;
  int count;  // For each query.
};

__device__ Key* stretches_of(const Scratch& scratch, int row) {
  return reinterpret_cast<Key*>(scratch.bins + std::int64_t{row} * scratch.bins_each);
}

// A lane's share of a pair's sum, in the order of sums_of(). Its even and odd entries go apart.
struct Part {
  float even = 0;
  float odd = 0;

  template <bool differences>
  __device__ __forceinline__ void add(const float4& x, const float4& y) {
    even = with_term<differences>(with_term<differences>(even, x.x, y.x), x.z, y.z);
    odd = with_term<differences>(with_term<differences>(odd, x.y, y.y), x.w, y.w);
  }

  [[nodiscard]] __device__ float sum() const { return even + odd; }
};

// What sum_over() makes of each, but every lane of a group gets only the one with its number.
__device__ __forceinline__ float own_sum(const Part (&parts)[pair_lanes]) {
  float sums[pair_lanes];
#pragma unroll
  for (int j = 0; j < pair_lanes; ++j) sums[j] = parts[j].sum();
#pragma unroll
  for (int gap = pair_lanes / 2; gap > 0; gap /= 2) {
    const bool upper = (lane() & gap) != 0;
#pragma unroll
    for (int j = 0; j < gap; ++j) {
      const float given = upper ? sums[j] : sums[j + gap];
      sums[j] = (upper ? sums[j + gap] : sums[j]) + __shfl_xor_sync(~0U, given, gap);
    }
  }
  return sums[0];
}

// Of the queries, then of the columns. The entries are four from each lane's unit.
struct Staged {
  float4 entries[2][2 * tile][pair_lanes];
  float squares[2 * tile];
  // These are here to spare registers.
  const char* vectors[2 * tile];
  int rows[tile];
  Key best[tile];
};

// A group of lanes brings one query and one column. A warp then has four queries, and each of its
// lanes ends with their sums for one column. Returns whether any entry is tiny.
template <class T, bool differences>
__device__ __forceinline__ bool sum_tile(Staged& staged, int bytes, bool wanted,
                                         float (&sums)[warp_rows]) {
  constexpr int steps = static_cast<int>(Unit<T>{}.size()) / 4;
  const auto group = static_cast<int>(threadIdx.x / pair_lanes);
  const int own = lane() % pair_lanes;
  Part parts[warp_rows][pair_lanes];
  Part squares[2];
  bool tiny = false;
  const auto load = [&](int side, int first) {
    return unit_at(staged.vectors[side * tile + group], first + own, bytes);
  };
  uint4 raw[2] = {load(0, 0), load(1, 0)};
#pragma unroll 1
  for (int first = 0; first * unit_bytes < bytes; first += pair_lanes) {
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      // Two buffers take turns, so one barrier does for each step.
      auto& entries = staged.entries[(first / pair_lanes * steps + step) % 2];
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        const Unit<T> unit = widened<T>(raw[side]);
        const float* four = &unit[4 * step];
        const float4 quad{four[0], four[1], four[2], four[3]};
        entries[side * tile + group][own] = quad;
        if constexpr (!differences) squares[side].add<false>(quad, quad);
        if constexpr (std::is_same_v<T, float> || std::is_same_v<T, __nv_bfloat16>) {
          for (int i = 0; i < 4; ++i) tiny |= is_tiny(four[i]);
        }
        if (step == steps - 1) raw[side] = load(side, first + pair_lanes);
      }
      __syncthreads();
      if (!wanted) continue;
      float4 xs[warp_rows];
#pragma unroll
      for (int i = 0; i < warp_rows; ++i) xs[i] = entries[group / warp_rows * warp_rows + i][own];
#pragma unroll
      for (int j = 0; j < pair_lanes; ++j) {
        if (differences && j % 2 == 0) __syncwarp();  // Loads from further ahead would spill.
        const float4 y = entries[tile + lane() - own + j][own];
#pragma unroll
        for (int i = 0; i < warp_rows; ++i) parts[i][j].template add<differences>(xs[i], y);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < warp_rows; ++i) sums[i] = own_sum(parts[i]);
  for (int side = 0; side < 2 && !differences; ++side) {
    const float whole = sum_over(pair_lanes, squares[side].sum());
    if (own == 0) staged.squares[side * tile + group] = whole;
  }
  return __syncthreads_or(tiny) != 0;
}

// The best of a warp's columns, each lane having the sums for one.
__device__ Key best_key(const Search& search, int row, int left, const Sums<float>& sums,
                        bool has_tiny) {
  const Query query(search, row);
  Key key = query.key_for(left + lane(), finished(search.score, sums.main, sums.xx, sums.yy));
  if (__any_sync(~0U, leaves_range(search.queries.type, search.score, sums, has_tiny))) {
#pragma unroll 1
    for (int j = 0; j < pair_lanes; ++j) {
      const Key again = query.key_at(left + lane() / pair_lanes * pair_lanes + j);
      if (lane() % pair_lanes == j) key = again;
    }
  }
  const auto score = static_cast<std::uint32_t>(key >> 32U);
  const std::uint32_t best = warp_max(score);
  return Key{best} << 32U | warp_max(score == best ? static_cast<std::uint32_t>(key) : 0);
}

// Neighbouring blocks have the same stretch, and share it through the L2 cache.
template <class T, bool differences>
__global__ void __launch_bounds__(tile_threads, 2)
    sweep_tiles(const __grid_constant__ Arguments arguments, Stretches stretches) {
  __shared__ Staged staged;
  follow_prerequisite();
  const Search& search = arguments.search;
  const List& hard = arguments.scratch.hard;
  const int queries = *hard.count;
  const auto columns = static_cast<int>(search.corpus.rows);
  const int down = (queries + tile - 1) / tile;
  const auto group = static_cast<int>(threadIdx.x / pair_lanes);
  const int first_row = group / warp_rows * warp_rows;
  const bool leads = lane() % pair_lanes == 0;
  for (std::int64_t item = blockIdx.x; item < std::int64_t{down} * stretches.count;
       item += gridDim.x) {
    const int below = queries - static_cast<int>(item % down) * tile;
    const auto stretch = static_cast<int>(item / down);
    if (leads) {
      staged.rows[group] = hard.entries[queries - max(below - group, 1)];
      staged.vectors[group] = vector_of(search.queries, staged.rows[group]);
      staged.best[group] = 0;
    }
    for (int past = 0; past < min(stretches.width, columns - stretch * stretches.width);
         past += tile) {
      const int left = stretch * stretches.width + past;
      if (leads)
        staged.vectors[tile + group] = vector_of(search.corpus, min(left + group, columns - 1));
      __syncwarp();
      float sums[warp_rows];
      const bool has_tiny = sum_tile<T, differences>(
          staged, static_cast<int>(search.queries.cols * sizeof(T)), first_row < below, sums);
      if (first_row >= below) continue;
#pragma unroll
      for (int i = 0; i < warp_rows; ++i) {
        const Key key = best_key(search, staged.rows[first_row + i], left,
                                 {sums[i], differences ? 1 : staged.squares[first_row + i],
                                  differences ? 1 : staged.squares[tile + lane()]},
                                 has_tiny);
        if (lane() == i * pair_lanes) staged.best[group] = max(staged.best[group], key);
      }
    }
    if (leads && group < below)
      stretches_of(arguments.scratch, staged.rows[group])[stretch] = staged.best[group];
    __syncwarp();
  }
}

// A block has a query. The stretches' best give it a last place, and only those that beat it can
// hold more.
__global__ void __launch_bounds__(list_threads, 3)
    merge_stretches(const __grid_constant__ Arguments arguments, Stretches stretches) {
  extern __shared__ Key keys[];
  __shared__ int size;
  __shared__ int queued;
  __shared__ int queue[list_threads];
  follow_prerequisite();
  const auto& [search, scratch, error] = arguments;
  const auto thread = static_cast<int>(threadIdx.x);
  const int width = stretches.width;
  BlockList list(keys, size, search.k);
  for (unsigned item = blockIdx.x; item < *scratch.hard.count; item += gridDim.x) {
    const int row = scratch.hard.entries[item];
    const Query query(search, row);
    const auto best_of = [&](int i) {
      return i < stretches.count ? stretches_of(scratch, row)[i] : 0;
    };
    list.start(&query);
    for (int first = 0; first < stretches.count; first += list_threads)
      list.offer(best_of(first + thread));
    list.settle();
    for (int first = 0; first < stretches.count; first += list_threads) {
      if (thread == 0) queued = 0;
      __syncthreads();
      const Key key = best_of(first + thread);
      if (key > list.last()) queue[atomicAdd(&queued, 1)] = col_in(key) - search.col;
      __syncthreads();
      list.take(queued * width, [&](int i) {
        const int best = queue[i / width];
        const int col = best / width * width + i % width;
        return query.key_at(col == best ? -1 : col);
      });
      __syncthreads();
    }
    list.settle();
    list.store(query);
  }
}

}  // namespace

// Only the GPU knows how many queries are hard, and usually none is.
void launch_sweep(const Arguments& arguments, const Gpu& gpu, cudaStream_t stream) {
  const Search& search = arguments.search;
  const Stretches stretches(arguments);
  const auto blocks = static_cast<unsigned>(gpu.processors);
  with_searched(search.queries.type, [&]<class T>(T) {
    launch_dependent(is_distance(search.score) ? sweep_tiles<T, true> : sweep_tiles<T, false>,
                     2 * blocks, tile_threads, 0, stream, arguments, stretches);
  });
  launch_dependent(merge_stretches, 3 * blocks, list_threads, BlockList::bytes(search.k), stream,
                   arguments, stretches);
}

}  // namespace mm::search
