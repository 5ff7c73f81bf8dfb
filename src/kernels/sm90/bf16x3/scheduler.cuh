// The scheduler of the bf16x3 kernel: a persistent grid walks a Schedule.
#pragma once

#include "kernels/sm90/bf16x3/params.hpp"
#include "kernels/sm90/kernel.cuh"

namespace mm::sm90::bf16x3 {

inline constexpr Roles roles{16, 0, 8, 1, 48, 208};

// A tile's rows or columns.
struct Vectors {
  int first;
  int count;                  // Those that are inside C.
  const int* list = nullptr;  // If they are gathered, in place of `first`.

  // Past the count, it is some vector that exists.
  __device__ int operator[](int i) const {
    return i >= count ? 0 : list != nullptr ? list[i] : first + i;
  }
};

// One slice of one tile.
struct Job {
  __device__ bool is_gathered() const { return rows.list != nullptr || cols.list != nullptr; }

  Vectors rows;
  Vectors cols;
  int matrix;
  int slice;
  int layer;  // The matrix of the partial sums, or of dst.
  int first_k;
  int end_k = INT_MAX;  // If it ends before the operands do, TMA is not used.
};

// The main loop has no registers for a job, so it is worked out where it is needed.
template <class Scheduler>
struct Tile {
  __device__ Job job() const { return scheduler.job(index); }

  const Scheduler& scheduler;
  int index;
  int k_tiles;
};

// For a scheduler that has count(), job(index) and a schedule.
template <class Scheduler, class Body>
__device__ __forceinline__ void walk(const Scheduler& scheduler, const Schedule& schedule,
                                     Body&& body) {
  for (auto index = static_cast<int>(blockIdx.x); index < scheduler.count();
       index += static_cast<int>(gridDim.x)) {
    const int slice = __shfl_sync(~0U, scheduler.job(index).slice, 0);
    body(Tile<Scheduler>{scheduler, index, schedule.k_tiles_in(slice)});
  }
}

class AllTiles {
 public:
  struct Params {
    explicit Params(const Setup& setup)
        : schedule(setup.schedule),
          m(static_cast<int>(setup.problem.m())),
          n(static_cast<int>(setup.problem.n())),
          tile_n(setup.shape.tile_n) {}

    Schedule schedule;
    int m;
    int n;
    int tile_n;
  };
  static constexpr Roles roles = bf16x3::roles;

  explicit __device__ AllTiles(const Params& params) : params_(params) {}

  __device__ bool shares_stages() const { return false; }
  __device__ void on_k_tile(int) const {}

  __device__ bool begin() const {
    follow_prerequisite();
    return true;
  }

  template <class Body>
  __device__ __forceinline__ void for_each_tile(Pipeline&, Body&& body) const {
    walk(*this, params_.schedule, body);
  }

  template <class Tile>
  __device__ bool frees_stages(const Tile&) const {
    return false;
  }

  __device__ int count() const { return params_.schedule.count; }
  __device__ Job job(int index) const { return job_at(params_.schedule[index]); }

 protected:
  __device__ Job job_at(const ClusterTile& at) const {
    const int row = at.row * tile_m;
    const int col = at.col * params_.tile_n;
    return {{row, min(tile_m, params_.m - row)},
            {col, min(params_.tile_n, params_.n - col)},
            at.matrix,
            at.slice,
            at.matrix * params_.schedule.slices + at.slice,
            params_.schedule.first_k_tile(at.slice) * tile_k};
  }

  const Params& params_;
};

}  // namespace mm::sm90::bf16x3
