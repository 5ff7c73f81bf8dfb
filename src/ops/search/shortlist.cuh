// One query's best keys, as a warp keeps them and as a block does. All its threads make each call.
#pragma once

#include "ops/search/score.cuh"

namespace mm::search {

// For a k of up to 32. Each lane has one place.
class WarpList {
 public:
  __device__ WarpList(const Query& query, int k)
      : k_(k), own_(lane() < k ? query.kept(lane()) : 0), last_(__shfl_sync(~0U, own_, k - 1)) {}

  [[nodiscard]] __device__ Key last() const { return last_; }

  // Each group of lanes has one.
  __device__ void offer(Key key) {
    constexpr unsigned leaders = 0x01010101U;
    for (unsigned left = __ballot_sync(~0U, key > last_) & leaders; left != 0; left &= left - 1) {
      const Key next = __shfl_sync(~0U, key, __ffs(static_cast<int>(left)) - 1);
      const Key above = __shfl_up_sync(~0U, own_, 1);
      if (own_ < next) own_ = lane() == 0 || above > next ? next : above;
      last_ = __shfl_sync(~0U, own_, k_ - 1);
    }
  }

  __device__ void store(const Query& query) const {
    if (lane() < k_) query.keep(lane(), own_);
  }

 private:
  int k_;
  Key own_;
  Key last_;
};

inline constexpr int list_threads = 256;

// Batcher's bitonic network, with the largest first. Each run is merged with its neighbour's mirror
// image, so every exchange goes the same way, and the places past `count` need not exist. It
// follows a barrier, and ends with one.
static __device__ __noinline__ void sort_keys(Key* keys, int count) {
  for (int run = 2; run < 2 * count; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      for (int pair = static_cast<int>(threadIdx.x);; pair += list_threads) {
        const int low = 2 * pair - (pair & (gap - 1));
        if (low >= count) break;
        const int high = gap == run / 2 ? low ^ (run - 1) : low + gap;
        if (high >= count) continue;
        const Key x = keys[low];
        const Key y = keys[high];
        if (x >= y) continue;
        keys[low] = y;
        keys[high] = x;
      }
      __syncthreads();
    }
  }
}

// In shared memory. Keys that beat the last gather behind the k that are sorted.
class BlockList {
 public:
  static __host__ __device__ int capacity(int k) { return k + (k > 256 ? 4 : 2) * batch_pairs; }
  static std::size_t bytes(int k) { return capacity(k) * sizeof(Key); }

  // `size` is in shared memory too.
  __device__ BlockList(Key* keys, int& size, int k) : keys_(keys), size_(size), k_(k) {}

  // With the query's best so far, or with none.
  __device__ void start(const Query* query) {
    __syncthreads();
    sorted_ = query != nullptr && query->kept(0) != 0 ? k_ : 0;
    for (int i = thread(); i < sorted_; i += list_threads) keys_[i] = query->kept(i);
    if (thread() == 0) size_ = sorted_;
    __syncthreads();
    last_ = sorted_ > 0 ? keys_[k_ - 1] : 0;
  }

  // It lags until settle().
  [[nodiscard]] __device__ Key last() const { return last_; }

  // Takes the keys of a batch, one from each thread. Returns whether any beat the last.
  __device__ bool offer(Key key) {
    const bool beats = key > last_;
    push(key);
    const bool any = __syncthreads_or(beats) != 0;
    if (any) make_room();
    return any;
  }

  // Takes key_at(i) for each i below `count`, with a group of lanes for each. Whole warps call
  // that, so it may be asked for up to three more.
  template <class KeyAt>
  __device__ __forceinline__ void take(int count, const KeyAt& key_at) {
    for (int first = 0; first < count; first += batch_pairs) {
      const int end = min(first + batch_pairs, count);
#pragma unroll 1
      for (int i = first + thread() / 32 * 4; i < end; i += list_threads / pair_lanes) {
        const Key key = key_at(i + lane() / pair_lanes);
        if (lane() % pair_lanes == 0) push(key);
      }
      __syncthreads();
      make_room();
    }
  }

  __device__ void settle() { sort_beyond(sorted_); }

  // Once it is settled.
  [[nodiscard]] __device__ Key at(int place) const { return place < sorted_ ? keys_[place] : 0; }

  __device__ void store(const Query& query) const {
    for (int i = thread(); i < k_; i += list_threads) query.keep(i, at(i));
  }

 private:
  static __device__ int thread() { return static_cast<int>(threadIdx.x); }

  __device__ void push(Key key) {
    if (key > last_) keys_[atomicAdd(&size_, 1)] = key;
  }

  __device__ void make_room() { sort_beyond(capacity(k_) - batch_pairs); }

  // No key has been pushed since a barrier.
  __device__ void sort_beyond(int most) {
    const int size = size_;
    __syncthreads();
    if (size <= most) return;
    sort_keys(keys_, size);
    sorted_ = min(size, k_);
    last_ = size >= k_ ? keys_[k_ - 1] : 0;
    if (thread() == 0) size_ = sorted_;
    __syncthreads();
  }

  Key* keys_;
  int& size_;
  int k_;
  int sorted_ = 0;
  Key last_ = 0;
};

}  // namespace mm::search
