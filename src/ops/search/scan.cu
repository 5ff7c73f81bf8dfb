// The scan: with no screen, each query is scored against slices of the corpus, at memory's speed.
#include "kernels/common/dependent_launch.cuh"
#include "ops/search/launch.hpp"
#include "ops/search/shortlist.cuh"

namespace mm::search {
namespace {

// Neighbouring blocks have the same slice, and share it through the L2 cache.
__global__ void __launch_bounds__(list_threads, 3)
    scan_slices(const __grid_constant__ Arguments arguments, int slices) {
  extern __shared__ Key keys[];
  __shared__ int size;
  follow_prerequisite();
  const Search& search = arguments.search;
  const auto item = static_cast<int>(blockIdx.x);
  const auto queries = static_cast<int>(search.queries.rows);
  const Query query(search, item % queries);
  const int slice = item / queries;
  const auto left = static_cast<int>(search.corpus.rows * slice / slices);
  const int count = static_cast<int>(search.corpus.rows * (slice + 1) / slices) - left;
  BlockList list(keys, size, search.k);
  list.start(slices == 1 ? &query : nullptr);
  list.take(count, [&](int i) { return query.key_at(i < count ? left + i : -1); });
  list.settle();
  if (slices == 1) return list.store(query);
  for (auto i = static_cast<int>(threadIdx.x); i < search.k; i += list_threads)
    arguments.scratch.keys[item * search.k + i] = list.at(i);
}

// A block has a query. It takes the best of every slice, then the second best, and so on, until a
// whole rank has nothing to add.
__global__ void __launch_bounds__(list_threads)
    merge_slices(const __grid_constant__ Arguments arguments, int slices) {
  extern __shared__ Key keys[];
  __shared__ int size;
  follow_prerequisite();
  const Search& search = arguments.search;
  const auto row = static_cast<int>(blockIdx.x);
  const Query query(search, row);
  BlockList list(keys, size, search.k);
  list.start(&query);
  for (int first = 0, in_vain = 0; first < slices * search.k && in_vain < slices;
       first += list_threads) {
    const int i = first + static_cast<int>(threadIdx.x);
    const int rank = i / slices;
    const int item = i % slices * static_cast<int>(gridDim.x) + row;
    const bool added =
        list.offer(rank < search.k ? arguments.scratch.keys[item * search.k + rank] : 0);
    in_vain = added ? 0 : in_vain + list_threads;
  }
  list.settle();
  list.store(query);
}

}  // namespace

void launch_scan(const Arguments& arguments, cudaStream_t stream) {
  const auto queries = static_cast<unsigned>(arguments.search.queries.rows);
  const int slices = std::max(1, arguments.scratch.lists / static_cast<int>(queries));
  const std::size_t bytes = BlockList::bytes(arguments.search.k);
  launch_dependent(scan_slices, queries * slices, list_threads, bytes, stream, arguments, slices);
  if (slices == 1) return;
  launch_dependent(merge_slices, queries, list_threads, bytes, stream, arguments, slices);
}

}  // namespace mm::search
