// A threshold in three steps: count each stretch's matches, add up the counts, and list. The last
// reads only the stretches that have any. There are no atomics, so each match has a fixed place.
#include "ops/select/passes.hpp"

#include "ops/select/segment.cuh"

namespace mm {
namespace {

using namespace picking;

template <class T, class Visit>
__device__ void sift_matches(const Candidates& block, const Matches& matches, const Visit& visit) {
  sift_stretch<T>(
      block, [&](std::int64_t) { return picked_value<Rank<T>>(matches.cutoff); }, visit);
}

template <class T>
__global__ void __launch_bounds__(sifting_threads) count(Candidates block, Matches matches) {
  follow_prerequisite();
  if (warp_unit() >= stretches_in(block.sums.rows, block.sums.cols)) return;
  int own = 0;
  sift_matches<T>(block, matches,
                  [&](std::int64_t, const Segment<T>&, unsigned mask) { own += __popc(mask); });
  const int total = tally(own).total;
  if (lane() == 0) matches.starts[warp_unit()] = total;
}

// Turns counts into starts, and appends their sum. One CUDA block does it, with a warp for each of
// 32 equal ranges.
__global__ void __launch_bounds__(lanes* lanes) add_up(std::int64_t* starts, std::int64_t size) {
  __shared__ std::int64_t totals[lanes];
  follow_prerequisite();
  const int warp = static_cast<int>(threadIdx.x / lanes);
  const std::int64_t range = ceil_div(size, lanes * lanes) * lanes;
  const std::int64_t begin = warp * range + lane();
  const auto count_at = [&](std::int64_t i) { return i < size ? starts[i] : 0; };

  std::int64_t own = 0;
  for (std::int64_t step = 0; step < range; step += lanes) own += count_at(begin + step);
  const std::int64_t total = tally(own).total;
  if (lane() == 0) totals[warp] = total;
  __syncthreads();

  const Tally<std::int64_t> ranges = tally(totals[lane()]);
  std::int64_t start = __shfl_sync(all_lanes, ranges.before, warp);
  for (std::int64_t step = 0; step < range; step += lanes) {
    const Tally<int> counts = tally(static_cast<int>(count_at(begin + step)));
    if (begin + step < size) starts[begin + step] = start + counts.before;
    start += counts.total;
  }
  if (threadIdx.x == 0) starts[size] = ranges.total;
}

template <class T>
__global__ void __launch_bounds__(sifting_threads)
    list(Candidates block, Matches matches, std::int64_t first) {
  follow_prerequisite();
  if (warp_unit() >= stretches_in(block.sums.rows, block.sums.cols)) return;
  // Places in matches.picks, which may lie outside it.
  std::int64_t start = matches.starts[warp_unit()] - first;
  const std::int64_t end = matches.starts[warp_unit() + 1] - first;
  if (start == end || end <= 0 || start >= matches.capacity) return;

  sift_matches<T>(block, matches, [&](std::int64_t row, const Segment<T>& segment, unsigned mask) {
    if (!__any_sync(all_lanes, mask != 0)) return;
    constexpr int bits = Segment<T>::per_load;
#pragma unroll 1
    for (int load = 0; load < Segment<T>::loads; ++load) {
      const unsigned part = mask & (((1U << bits) - 1) << (load * bits));
      const Tally<int> counts = tally(__popc(part));
      std::int64_t place = start + counts.before;
      segment.for_each(part, (block.row + row) * matches.n + block.col, [&](const Pick& pick) {
        if (place >= 0 && place < matches.capacity) matches.picks[place] = pick;
        ++place;
      });
      start += counts.total;
    }
  });
}

template <class T>
void list_matches(const Candidates& block, const Matches& matches, std::int64_t first,
                  cudaStream_t stream) {
  const std::int64_t stretches = stretches_in(block.sums.rows, block.sums.cols);
  const dim3 grid = grid_for_warps(stretches);
  if (first == 0) {
    launch_dependent(count<T>, grid, sifting_threads, 0, stream, block, matches);
    launch_dependent(add_up, dim3(1), lanes * lanes, 0, stream, matches.starts, stretches);
  }
  launch_dependent(list<T>, grid, sifting_threads, 0, stream, block, matches, first);
}

}  // namespace

void ListMatches::launch(CUstream_st* stream) const {
  with_ordered(block.sums.type,
               [&](auto zero) { list_matches<decltype(zero)>(block, matches, first, stream); });
}

}  // namespace mm
