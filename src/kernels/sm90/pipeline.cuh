// The pipeline of stages in shared memory through which k-tiles pass from TMA to wgmma.
//
// A stage's `full` barrier completes when all its bytes have landed, from whichever blocks loaded
// them. Its `empty` barrier completes when the consumers of every block that shares the loads are
// done with it, because a multicast from this block also overwrites that stage in the others.
#pragma once

#include "kernels/sm90/ptx.cuh"

namespace mm::sm90 {

// One role's place in it. With constant Stages, all but the stage and the phase folds away.
class Pipeline {
 public:
  __device__ Pipeline(const Stages& stages, ptx::SharedAddress storage)
      : stages_(stages), storage_(storage) {}

  // By one thread: a barrier for each lane would be a slow loop, since mbarrier.init takes uniform
  // registers. A stage is empty after `releases` arrivals, and full after `fills`.
  __device__ void initialise(int releases, int fills = 1) const {
    for (int stage = 0; stage < stages_.count; ++stage) {
      ptx::init_barrier(full(stage), fills);
      ptx::init_barrier(empty(stage), releases);
    }
  }

  __device__ int stages() const { return stages_.count; }
  __device__ int stage() const { return stage_; }
  __device__ ptx::SharedAddress a() const { return storage_ + stage_ * stages_.bytes; }
  __device__ ptx::SharedAddress b() const { return a() + stages_.a_bytes; }
  __device__ ptx::SharedAddress full() const { return full(stage_); }

  // At first this waits for a phase before the first, which counts as complete.
  __device__ void wait_until_empty() const { ptx::wait_barrier(empty(stage_), phase_ ^ 1U); }
  __device__ void wait_until_full() const { ptx::wait_barrier(full(stage_), phase_); }

  // Once the wgmmas on that stage have completed, arrives in one block of the cluster, if `count`
  // is below `limit`. A branch would keep the caller's descriptors out of uniform registers.
  __device__ void release_if_below(unsigned count, unsigned limit, int stage, int rank) const {
    ptx::arrive_if_below(count, limit, empty(stage), rank);
  }

  // For this thread alone, which then moves on.
  __device__ void release() {
    ptx::arrive(empty(stage_), 1);
    advance();
  }

  __device__ void advance() {
    if (++stage_ == stages_.count) {
      stage_ = 0;
      phase_ ^= 1U;
    }
  }

  __device__ void skip(int count) {
    const auto ahead = static_cast<unsigned>(stage_ + count);
    stage_ = static_cast<int>(ahead % stages_.count);
    phase_ ^= ahead / stages_.count % 2;
  }

 private:
  __device__ ptx::SharedAddress full(int stage) const {
    return storage_ + stages_.barriers + Stages::barrier_bytes * stage;
  }
  __device__ ptx::SharedAddress empty(int stage) const { return full(stage) + 8; }

  Stages stages_;
  ptx::SharedAddress storage_;
  int stage_ = 0;
  std::uint32_t phase_ = 0;
};

// Makes two consumer warpgroups use the tensor cores in turn. Left alone they can fall into step,
// finish together, and leave the tensor cores idle, which costs over a tenth.
class OrderBarrier {
 public:
  explicit __device__ OrderBarrier(int first_warp = 4)
      : mine_(ptx::warp_index() / 4 + 1 - first_warp / 4) {}

  __device__ void wait() const { ptx::named_barrier_sync(mine_, 256); }
  __device__ void arrive() const { ptx::named_barrier_arrive(3 - mine_, 256); }

  // The first consumer is given the first turn, and takes up the last.
  __device__ void begin() const {
    if (mine_ == 2) arrive();
  }
  __device__ void end() const {
    if (mine_ == 1) wait();
  }

 private:
  int mine_;  // 1 or 2. Barrier 0 is the block's own.
};

}  // namespace mm::sm90
