// The kernels that score what the screen leaves in doubt. A query goes over its bins in three
// rounds:
//
//   1. the first entries of about k of the best bins, which give a cutoff;
//   2. the first entries of the others that pass it;
//   3. the rest of each bin whose second bound still passes.
#include "kernels/common/dependent_launch.cuh"
#include "ops/search/launch.hpp"
#include "ops/search/shortlist.cuh"
#include "ops/search/terms.cuh"

namespace mm::search {
namespace {

// A query and its bins.
class Screened : public Query {
 public:
  __device__ Screened(const Arguments& arguments, int row, bool is_measured = true)
      : Query(arguments.search, row),
        arguments_(arguments),
        bins_(arguments.scratch.bins + std::int64_t{row} * arguments.scratch.bins_each),
        terms_(is_measured ? arguments.scratch.rows[row] : Row{}) {}

  // For one that has not been measured yet. The whole warp calls it.
  __device__ void measure() {
    const Search& search = arguments_.search;
    const Measured found = with_searched(search.queries.type, [&]<class T>(T) {
      return measured<T>(vector(), static_cast<int>(search.queries.cols), pair_lanes,
                         search.score == Score::cosine);
    });
    terms_ = row_of(arguments_, found, 0);
  }

  [[nodiscard]] __device__ const Row& terms() const { return terms_; }
  [[nodiscard]] __device__ Kind kind() const { return terms_.kind; }
  [[nodiscard]] __device__ int bins() const { return scratch().bins_each; }

  // Past the end, nothing passes.
  [[nodiscard]] __device__ Bin bin(int index) const {
    return index < bins() ? bins_[index] : Bin{CUDART_NAN_F, CUDART_NAN_F};
  }

  [[nodiscard]] __device__ float cutoff(Key last) const {
    return cutoff_for(terms_, arguments_.search.score, score_in(last));
  }

  [[nodiscard]] __device__ int first_col(int index, const Bin& bin) const {
    return left_of(index) + static_cast<int>(__float_as_uint(bin.first) & Bin::place_mask);
  }

  // The column of one of a bin's members, or -1 for its first.
  [[nodiscard]] __device__ int other_col(int index, int member) const {
    const int col =
        left_of(index) + (scratch().narrow ? member / 2 * 8 + index % 4 * 2 + member % 2 : member);
    return col == first_col(index, bins_[index]) ? -1 : col;
  }

  // Wild columns are scored apart.
  [[nodiscard]] __device__ Key tame_key_at(int col) const {
    const bool inside = col >= 0 && col < arguments_.search.corpus.rows;
    const float term = inside ? scratch().columns[col].term : 0;
    const Key key = key_at(col);
    return isnan(term) ? 0 : key;
  }

  [[nodiscard]] __device__ Key wild_key_at(int i, int count) const {
    return key_at(i < count ? scratch().wild.entries[i] : -1);
  }

 private:
  [[nodiscard]] __device__ const Scratch& scratch() const { return arguments_.scratch; }
  [[nodiscard]] __device__ int left_of(int index) const {
    return (scratch().narrow ? index / 4 : index) * scratch().span;
  }

  const Arguments& arguments_;
  const Bin* bins_;
  Row terms_;
};

// Which bins a round takes.
struct Round {
  int number;
  float best;  // The least first bound of round 1.

  [[nodiscard]] __device__ bool takes(const Bin& bin, float cutoff) const {
    if (number == 3) return bin.second >= cutoff;
    return bin.first >= cutoff && (bin.first >= best) == (number == 1);
  }
};

// Round 1 starts from the maxima of some groups of bins, and from the one that has this rank.
struct Start {
  int groups;
  int rank;
};

constexpr int warps_threads = 128;
constexpr int ahead = 4;  // Bins that a thread loads at once.

// A warp has a query. One that takes more than `budget` scores is hard.
__device__ __forceinline__ void rerank(const Arguments& arguments, int row, Start start,
                                       int budget) {
  const auto& [search, scratch, error] = arguments;
  const Screened query(arguments, row);
  const int wild = *scratch.wild.count;
  WarpList list(query, search.k);

  float largest = -INFINITY;
#pragma unroll 4
  for (int i = lane(); i < query.bins(); i += 32) largest = fmaxf(largest, query.bin(i).first);
  std::uint32_t own = ordered(largest);
  for (int rank = 1; rank < start.rank; ++rank) {
    if (lane() == __ffs(static_cast<int>(__ballot_sync(~0U, own == warp_max(own)))) - 1) own = 0;
  }
  Round round{1, unordered(warp_max(own))};

  if (query.kind() == Kind::void_) return list.store(query);
  budget = query.kind() == Kind::wild ? -1 : budget - wild;
  const int group = lane() / pair_lanes;
  for (int i = 0; i < wild && budget >= 0; i += 4) list.offer(query.wild_key_at(i + group, wild));

  float cutoff = query.cutoff(list.last());
  bool has_seconds = false;
  for (; round.number <= (has_seconds ? 3 : 2); ++round.number) {
    for (int first = 0; first < query.bins() && budget >= 0; first += 32 * ahead) {
      unsigned wanted = 0;
#pragma unroll
      for (int i = 0; i < ahead; ++i) {
        const Bin bin = query.bin(first + 32 * i + lane());
        wanted |= round.takes(bin, cutoff) ? 1U << i : 0;
        has_seconds |= round.number == 2 && bin.second >= cutoff;
      }
      // In rounds 1 and 2 each group takes a lane's next bin, and in round 3 all share one.
      for (unsigned lanes; (lanes = __ballot_sync(~0U, wanted != 0)) != 0 && budget >= 0;) {
        const int takers = round.number == 3 ? 1 : 4;
        const int next = first + 32 * (__ffs(static_cast<int>(wanted)) - 1) + lane();
        if (__popc(lanes & ((1U << lane()) - 1)) < takers) wanted &= wanted - 1;
        for (int i = 0; i < group % takers; ++i) lanes &= lanes - 1;
        const int index = __shfl_sync(~0U, next, __ffs(static_cast<int>(lanes)) - 1);
        const Bin bin = query.bin(lanes != 0 ? index : INT_MAX);
        const int count = round.number < 3 ? 4 : bin.second >= cutoff ? scratch.members() : 0;
        for (int i = group; i < count; i += 4) {
          list.offer(query.tame_key_at(round.number == 3 ? query.other_col(index, i)
                                       : lanes != 0      ? query.first_col(index, bin)
                                                         : -1));
        }
        budget -= count;
        cutoff = query.cutoff(list.last());
      }
    }
    has_seconds = __any_sync(~0U, has_seconds);
  }
  if (budget >= 0) return list.store(query);
  if (lane() == 0) append(scratch.hard, row);
}

// For a k of 1, a group of lanes has a query, and scores its best bound. Usually no other comes
// near, and that settles it.
__global__ void __launch_bounds__(warps_threads, 6)
    settle_nearest(const __grid_constant__ Arguments arguments) {
  follow_prerequisite();
  const Search& search = arguments.search;
  const auto wanted = static_cast<int>((blockIdx.x * warps_threads + threadIdx.x) / pair_lanes);
  const int row = min(wanted, static_cast<int>(search.queries.rows) - 1);
  Screened query(arguments, row, !arguments.measures_late());
  const int own = lane() % pair_lanes;
  if (128 * own < search.queries.cols * size_of(search.queries.type))
    prefetch_early(query.vector() + 128 * own);
  const Key kept = query.kept(0);
  const int wild = *arguments.scratch.wild.count;
  Bin best{-INFINITY, -INFINITY};
  int index = 0;
  const auto join = [&](const Bin& bin, int its_index) {
    if (bin.first > best.first || (bin.first == best.first && its_index < index)) index = its_index;
    best = joined(best, bin);
  };
#pragma unroll 4
  for (int i = own; i < query.bins(); i += pair_lanes) join(query.bin(i), i);
  for (int gap = 1; gap < pair_lanes; gap *= 2)
    join(from_lane(best, gap), __shfl_xor_sync(~0U, index, gap));
  const Key key = max(kept, query.tame_key_at(query.first_col(index, best)));
  if (arguments.measures_late()) query.measure();
  if (row != wanted || own != 0) return;
  Row terms = query.terms();
  if (terms.kind == Kind::tame && wild == 0 && best.second < query.cutoff(key)) {
    query.keep(0, key);
    terms.kind = Kind::settled;
  }
  arguments.scratch.rows[row] = terms;
}

// A warp takes those of `each` queries that are not settled.
__global__ void __launch_bounds__(warps_threads)
    rerank_by_warps(const __grid_constant__ Arguments arguments, Start start, int budget,
                    int each) {
  follow_prerequisite();
  const int first = each * static_cast<int>(blockIdx.x * (warps_threads / 32) + threadIdx.x / 32);
  const bool open = lane() < each && first + lane() < arguments.search.queries.rows &&
                    arguments.scratch.rows[first + lane()].kind != Kind::settled;
  for (unsigned left = __ballot_sync(~0U, open); left != 0; left &= left - 1)
    rerank(arguments, first + __ffs(static_cast<int>(left)) - 1, start, budget);
}

// The same with a block for each query.
__global__ void __launch_bounds__(list_threads, 3)
    rerank_by_blocks(const __grid_constant__ Arguments arguments, Start start, int budget) {
  constexpr int worth_scoring = 512;
  extern __shared__ Key keys[];
  __shared__ int size;
  __shared__ int queued;
  __shared__ int queue[worth_scoring + ahead * list_threads];
  follow_prerequisite();
  const auto& [search, scratch, error] = arguments;
  const auto row = static_cast<int>(blockIdx.x);
  const auto thread = static_cast<int>(threadIdx.x);
  const Screened query(arguments, row);

  for (int group = thread; group < start.groups; group += list_threads) {
    float largest = -INFINITY;
#pragma unroll 4
    for (int i = group; i < query.bins(); i += start.groups)
      largest = fmaxf(largest, query.bin(i).first);
    keys[group] = ordered(largest);
  }
  if (thread == 0) queued = 0;
  __syncthreads();
  sort_keys(keys, start.groups);
  Round round{1, unordered(static_cast<std::uint32_t>(keys[start.rank - 1]))};

  BlockList list(keys, size, search.k);
  list.start(&query);
  if (query.kind() == Kind::void_) return list.store(query);
  const int wild = *scratch.wild.count;
  budget = query.kind() == Kind::wild ? -1 : budget - wild;
  if (budget >= 0) list.take(wild, [&](int i) { return query.wild_key_at(i, wild); });

  for (; round.number <= 3 && budget >= 0; ++round.number) {
    const int each = round.number == 3 ? scratch.members() : 1;
    for (int first = 0; first < query.bins() && budget >= 0; first += ahead * list_threads) {
      const float cutoff = query.cutoff(list.last());
      Bin bins[ahead];
#pragma unroll
      for (int i = 0; i < ahead; ++i) bins[i] = query.bin(first + i * list_threads + thread);
#pragma unroll
      for (int i = 0; i < ahead; ++i) {
        const int index = first + i * list_threads + thread;
        if (!round.takes(bins[i], cutoff)) continue;
        queue[atomicAdd(&queued, 1)] = round.number == 3 ? index : query.first_col(index, bins[i]);
      }
      __syncthreads();
      const int count = queued;
      __syncthreads();
      if (count <= worth_scoring && first + ahead * list_threads < query.bins()) continue;
      budget -= count * each;
      if (thread == 0) queued = 0;
      list.take(budget < 0 ? 0 : count * each, [&](int i) {
        return query.tame_key_at(i >= count * each   ? -1
                                 : round.number == 3 ? query.other_col(queue[i / each], i % each)
                                                     : queue[i]);
      });
      __syncthreads();
    }
    list.settle();
  }
  if (budget >= 0) return list.store(query);
  if (thread == 0) append(scratch.hard, row);
}

// At least `rank` bins are as good as the maximum with that rank, and for a large k far more. So
// then it aims at just over k of them.
Start start_for(const Search& search, int groups) {
  const double wanted = search.k + (search.omits_diagonal ? 1 : 0);
  const double likely = groups * -std::expm1(-(wanted + 3 * std::sqrt(wanted)) / groups);
  return {groups, static_cast<int>(std::min({wanted, std::ceil(likely), 1.0 * groups}))};
}

}  // namespace

void launch_rerank(const Arguments& arguments, const Gpu& gpu, cudaStream_t stream) {
  const Search& search = arguments.search;
  const std::int64_t queries = search.queries.rows;
  const int bins = arguments.scratch.bins_each;
  // The fewer queries there are, the longer the GPU would stand idle for one of them.
  const auto budget = static_cast<int>(
      2048 + 64 * search.k + (search.corpus.rows * std::min<std::int64_t>(queries, 8192) >> 18));
  if (search.k < 32 && (bins <= 512 || queries >= 16 * gpu.processors)) {
    const bool settles = arguments.settles();
    if (settles) {
      launch_dependent(settle_nearest,
                       static_cast<unsigned>(ceil_div(queries, warps_threads / pair_lanes)),
                       warps_threads, 0, stream, arguments);
    }
    const auto each =
        static_cast<int>(settles ? std::clamp<std::int64_t>(queries >> 15, 1, 16) : 1);
    return launch_dependent(
        rerank_by_warps, static_cast<unsigned>(ceil_div(queries, each * warps_threads / 32)),
        warps_threads, 0, stream, arguments, start_for(search, 32), budget, each);
  }
  const int groups = std::min(std::max(list_threads, search.k), bins);
  launch_dependent(rerank_by_blocks, static_cast<unsigned>(queries), list_threads,
                   BlockList::bytes(search.k), stream, arguments, start_for(search, groups),
                   budget);
}

}  // namespace mm::search
