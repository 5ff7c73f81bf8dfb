// The scheduler of the grouped kernel. A job is written before the arrival that fills its first
// stage, and the one after the last takes a stage with nothing in it.
#pragma once

#include "kernels/common/group_walk.cuh"
#include "kernels/sm90/grouped/params.hpp"
#include "kernels/sm90/persistent/scheduler.cuh"

namespace mm::sm90::grouped {

inline constexpr int registers = 232;  // Of a consumer's thread, since the walk needs 40.

// By a consumer warpgroup. Barriers 1 and 2 are OrderBarrier's.
__device__ inline void sync_consumer() { ptx::named_barrier_sync(2 + ptx::warp_index() / 4, 128); }
__device__ inline void sync_consumers() { ptx::named_barrier_sync(5, 128 * consumers); }

__device__ inline char* shared_at(int offset) {
  extern __shared__ __align__(1024) char shared[];
  return shared + offset;
}

template <class Config>
__device__ Job& job_in(int slot) {
  constexpr int jobs = Layout{Config::shape}.jobs();
  return reinterpret_cast<Job*>(shared_at(jobs))[slot % job_slots];
}

// A consumer warp's first row within the tile.
__device__ inline int warp_row() { return (ptx::warp_index() - 4) * chunk_rows; }

template <class Config>
class Scheduler {
 public:
  using Params = WalkParams;
  static constexpr Roles roles{threads / 32, 0, 4, 1, 40, registers};

  explicit __device__ Scheduler(const Params& params) : params_(params) {}

  __device__ Rank rank() const { return {params_.cluster}; }
  __device__ bool shares_stages() const { return params_.cluster.m * params_.cluster.n > 1; }
  __device__ void on_k_tile(int) const {}
  __device__ bool frees_stages(const Tile&) const { return false; }
  __device__ const GroupGrid& grid() const { return params_.grid; }

  __device__ bool begin() const {
    launch_dependents();
    return true;
  }

  // By a whole producer warp, for the one after the last too. A tile with no terms gets one k-tile
  // from past the end of k, which TMA fills with zeros.
  template <class Body>
  __device__ __forceinline__ void for_each_job(Body&& body) const {
    constexpr int tile_k = Config::shape.tile_k();
    constexpr bool is_fp8 = Config::shape.input == Input::fp8;
    GroupWalk walk(params_.grid);
    wait_for_prerequisite();
    for (int slot = 0;; ++slot) {
      const Rank own = rank();
      Job job{walk.find(own.cluster + slot * own.clusters), 0, 0};
      if (job.rows > 0) {
        job.row += own.row * tile_m;
        job.rows = min(max(job.rows - own.row * tile_m, 0), tile_m);
        job.col += own.col * Config::shape.tile_n;
        if (job.first_k == job.end_k) job.first_k = job.end_k = round_up(params_.grid.k, tile_k);
        // The k-tiles of fp8 are whole blocks. Of the others, only the first holds other groups.
        job.start = is_fp8 ? job.first_k & -scale_block : job.first_k;
        job.k_tiles = max(ceil_div(job.end_k - job.start, tile_k), 1);
        if (!is_fp8 && params_.grid.groups.are(Along::k))
          job.start = job.end_k - job.k_tiles * tile_k;
      }
      body(job, slot);
      if (job.k_tiles == 0) return;
    }
  }

  // The tile's place is in the sliding dst, if there is one.
  template <class Body>
  __device__ __forceinline__ void for_each_tile(Pipeline& pipeline, Body&& body) const {
    for (int slot = 0;; ++slot) {
      pipeline.wait_until_full();
      sync_consumer();  // So a release stands for each thread's reads of earlier jobs.
      const Job& job = job_in<Config>(slot);
      const auto uniform = [](int value) { return __shfl_sync(~0U, value, 0); };
      const int k_tiles = uniform(job.k_tiles);
      if (k_tiles == 0) return;
      const bool slides = params_.grid.groups.are(Along::m);
      body(Tile{{uniform(slides ? tile_m - job.rows : job.row) + warp_row(), uniform(job.col),
                 uniform(slides ? job.row + job.rows : job.matrix)},
                warp_row() / 64 * 64,
                k_tiles,
                slot});
    }
  }

 private:
  const Params& params_;
};

}  // namespace mm::sm90::grouped
