// Top-k in two steps. The shortlist pass reads a block once, and lists for each row the few entries
// that outrank the last of its best so far. The merge sorts that list into the row's best. If a
// list overflows, the merge ignores it and goes through that row of the block itself, so the host
// never has to look. It does the same, with no first pass, if k is small and a filter has left
// little to read.
#include "ops/select/passes.hpp"

#include <algorithm>

#include "ops/select/segment.cuh"

namespace mm {
namespace {

using namespace picking;

template <class T>
__global__ void __launch_bounds__(sifting_threads) shortlist(Candidates block, Best best) {
  follow_prerequisite();
  if (warp_unit() >= stretches_in(block.sums.rows, block.sums.cols)) return;
  const auto cutoff_of = [&](std::int64_t row) {
    return cutoff_above<T>(best.picks[(row + 1) * best.k - 1], block.absolute);
  };
  sift_stretch<T>(block, cutoff_of,
                  [&](std::int64_t row, const Segment<T>& segment, unsigned mask) {
                    if (!__any_sync(all_lanes, mask != 0)) return;
                    const Tally<int> passed = tally(__popc(mask));
                    int start = 0;
                    if (lane() == 0) start = atomicAdd(best.counts + row, passed.total);
                    start = __shfl_sync(all_lanes, start, 0);
                    if (start + passed.total > best.capacity) return;
                    Pick* next = best.lists + row * best.capacity + start + passed.before;
                    segment.for_each(mask, block.col, [&](const Pick& pick) { *next++ = pick; });
                  });
}

// A merge has one CUDA block for each row, with a thread for this many places of list_room.
constexpr int merged_each = 8;
constexpr int most_merging_threads = list_room(most_top_k) / merged_each;

// Calls body(i) for this thread's share of the indices below `count`.
template <class Body>
__device__ void spread(int count, const Body& body) {
  for (int i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x)) body(i);
}

// One row's best. Every thread of the CUDA block makes the same calls.
template <class T>
struct Row {
  Pick* kept;   // k of them, in global memory.
  Pick* old;    // A copy of those, in shared memory unless k is large.
  Pick* found;  // Shared, with list_room places.
  int k;
  Precedes<T> precedes;

  // `old` can be read after the next barrier.
  __device__ void load() const {
    spread(k, [&](int i) { old[i] = kept[i]; });
  }

  // Makes `kept` the best of `old` and the first `count` found. It begins and ends with a barrier.
  __device__ void absorb(int count) const {
    sort(count);
    // An entry's new place is the number of those before it in both lists.
    const auto move = [&](const Pick& pick, int place) {
      if (place < k) kept[place] = pick;
    };
    spread(k, [&](int i) { move(old[i], i + preceding(old[i], found, count)); });
    spread(count, [&](int i) { move(found[i], i + preceding(found[i], old, k)); });
    __syncthreads();
  }

  // Batcher's bitonic network, on a power of two of places.
  __device__ void sort(int count) const {
    int size = 1;
    while (size < count) size *= 2;
    spread(size - count, [&](int i) { found[count + i] = no_pick<T>(); });
    __syncthreads();
    for (int run = 2; run <= size; run *= 2) {
      for (int gap = run / 2; gap > 0; gap /= 2) {
        spread(size / 2, [&](int pair) {
          const int low = 2 * pair - (pair & (gap - 1));
          const Pick x = found[low];
          const Pick y = found[low + gap];
          if (precedes(y, x) != ((low & run) == 0)) return;
          found[low] = y;
          found[low + gap] = x;
        });
        __syncthreads();
      }
    }
  }

  [[nodiscard]] __device__ int preceding(const Pick& pick, const Pick* sorted, int count) const {
    int low = 0;
    for (int high = count; low < high;) {
      const int middle = (low + high) / 2;
      if (precedes(sorted[middle], pick)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

// The runs of a row that a filter did not skip, in any order.
struct StoredRuns {
  static constexpr int most = 512;

  __device__ void find(const Candidates& block, std::int64_t i) {
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    const auto runs = static_cast<int>(ceil_div(block.sums.cols, Filter::run_cols));
    for (auto first = static_cast<int>(threadIdx.x); first < runs;
         first += merged_each * blockDim.x) {
      bool stored[merged_each];
#pragma unroll
      for (int each = 0; each < merged_each; ++each) {
        const std::int64_t run = first + each * blockDim.x;
        stored[each] = run < runs && !block.skips(i, run * Filter::run_cols);
      }
#pragma unroll
      for (int each = 0; each < merged_each; ++each) {
        if (stored[each]) list[atomicAdd(&count, 1)] = first + each * blockDim.x;
      }
    }
    __syncthreads();
  }

  // The column of an entry of those runs, or one past all if there are not so many.
  [[nodiscard]] __device__ std::int64_t col_of(std::int64_t entry) const {
    const std::int64_t run = entry / Filter::run_cols;
    return (run < count ? list[run] : most) * Filter::run_cols + entry % Filter::run_cols;
  }

  int count;
  std::uint16_t list[most];
};

// Goes through row i of the block in pieces of list_room entries. The last piece comes first: if
// the row ascends, nothing else then passes.
template <class T>
__device__ void absorb_row(const Candidates& block, std::int64_t i, const Row<T>& row) {
  __shared__ int passed;
  __shared__ StoredRuns stored;
  const bool filtered = block.filter.skipped != nullptr;
  if (filtered) stored.find(block, i);
  const auto col_of = [&](std::int64_t entry) { return filtered ? stored.col_of(entry) : entry; };
  const T* line = block.line<T>(i);
  const int room = list_room(row.k);
  const auto pieces = static_cast<int>(
      ceil_div(filtered ? stored.count * Filter::run_cols : block.sums.cols, room));
  for (int piece = 0; piece < pieces; ++piece) {
    const std::int64_t first =
        std::int64_t{piece == 0 ? pieces - 1 : piece - 1} * room + threadIdx.x;
    T values[merged_each];
#pragma unroll
    for (int each = 0; each < merged_each; ++each) {
      const std::int64_t j = col_of(first + each * blockDim.x);
      values[each] = j < block.sums.cols ? line[j] : T{};
    }
    if (threadIdx.x == 0) passed = 0;
    __syncthreads();
    const Pick last = row.old[row.k - 1];
    // A tie may win here, as `last` may lie to its right.
    const Rank<T> cutoff =
        last.index < 0 ? lowest_cutoff<T>() : rank_of(picked_value<T>(last), block.absolute);
#pragma unroll
    for (int each = 0; each < merged_each; ++each) {
      const std::int64_t j = col_of(first + each * blockDim.x);
      if (rank_of(values[each], block.absolute) >= cutoff && block.offers(i, j)) {
        const Pick pick = make_pick(block.col + j, values[each]);
        if (row.precedes(pick, last)) row.found[atomicAdd(&passed, 1)] = pick;
      }
    }
    __syncthreads();
    const int count = passed;
    __syncthreads();  // Before the next piece clears it.
    if (count == 0) continue;
    row.absorb(count);
    row.load();
  }
}

// It leaves the row's count at 0 for the next filter.
template <class T>
__global__ void __launch_bounds__(most_merging_threads, 8)
    merge(Candidates block, Best best, bool shortlisted) {
  extern __shared__ Pick merged[];
  follow_prerequisite();
  const std::int64_t i = blockIdx.x;
  const bool afresh = block.col == best.first_col;
  const int listed = shortlisted ? best.counts[i] : best.capacity + 1;
  if (listed == 0) return;

  Pick* const old = best.copies != nullptr ? best.copies + i * best.k : merged + list_room(best.k);
  const Row<T> row{best.picks + i * best.k, old, merged, best.k, {block.absolute}};
  if (afresh) spread(row.k, [&](int place) { row.kept[place] = no_pick<T>(); });
  row.load();  // Each thread reads back its own places.
  if (listed > best.capacity) {
    absorb_row(block, i, row);
  } else {
    spread(listed, [&](int place) { row.found[place] = best.lists[i * best.capacity + place]; });
    row.absorb(listed);
  }
  if (threadIdx.x == 0) best.counts[i] = 0;  // Either way there was a barrier since it was read.
}

// Of w entries in random order, about k * w / seen outrank the last of the best of those seen. So
// early columns are taken in widths that grow, and are expected to fill at most half of a list.
std::int64_t width_after(std::int64_t seen, int k) {
  const int room = list_room(k);
  return std::max<std::int64_t>(std::min(3 * seen, seen * room / (2 * k)) / room, 1) * room;
}

template <class T>
void keep_best(const Candidates& block, const Best& best, cudaStream_t stream) {
  const View& sums = block.sums;
  const int room = list_room(best.k);
  const bool filtered = block.filter.skipped != nullptr;
  const std::int64_t widest = filtered ? StoredRuns::most * Filter::run_cols : sums.cols;
  for (std::int64_t done = 0; done < sums.cols;) {
    Candidates part = block;
    part.col += done;
    const std::int64_t width =
        std::min({width_after(part.col - best.first_col, best.k), widest, sums.cols - done});
    part.sums = sums.block(0, done, sums.rows, width);
    if (filtered) part.filter.skipped = &block.filter.mark(0, done);
    const bool shortlisted = part.col > best.first_col && !(filtered && best.k <= 16);
    if (shortlisted) {
      launch_dependent(shortlist<T>, grid_for_warps(stretches_in(sums.rows, width)),
                       sifting_threads, 0, stream, part, best);
    }
    launch_dependent(merge<T>, dim3(static_cast<unsigned>(sums.rows)), room / merged_each,
                     (room + (best.copies != nullptr ? 0 : best.k)) * sizeof(Pick), stream, part,
                     best, shortlisted);
    done += width;
  }
}

}  // namespace

void KeepBest::launch(CUstream_st* stream) const {
  with_ordered(block.sums.type, [&](auto zero) { keep_best<decltype(zero)>(block, best, stream); });
}

}  // namespace mm
