// The kernel on mma.sync: a block for each job of a tile_plan::Schedule, with eight warps that all
// both load and multiply. An epilogue is made from a Setup, and has:
//
//   wants(matrix)        false if the block is to do nothing; it may read global memory
//   take(sums, place)    for each 16 rows of a warp's
//   stores               whether those sums then go to dst, through the ordinary epilogue
#pragma once

#include "kernels/common/dependent_launch.cuh"
#include "kernels/common/store.cuh"
#include "kernels/sm80/mma/entry.hpp"
#include "kernels/sm80/mma/load.cuh"
#include "kernels/sm80/mma/mainloop.cuh"

namespace mm::mma {
inline namespace MM_FORM {

template <int rows, int cols>
struct Sizes {
  static constexpr int tile_m = rows;
  static constexpr int tile_n = cols;
  static constexpr int warps_across = std::min(4, cols / 32);
  static constexpr int warp_m = rows * warps_across / (threads / 32);
  static constexpr int warp_n = cols / warps_across;

  static __device__ int warp_row() {
    return static_cast<int>(threadIdx.x / 32) / warps_across * warp_m;
  }
  static __device__ int warp_col() {
    return static_cast<int>(threadIdx.x / 32) % warps_across * warp_n;
  }
};

using Square = Sizes<128, 128>;
using Wide = Sizes<128, 256>;

template <class Sizes, class Mainloop>
struct Config : Sizes {
  static constexpr Shape shape{form, Mainloop::input, Sizes::tile_m, Sizes::tile_n,
                               Mainloop::promotes};
  static constexpr int slabs = Sizes::warp_m / 16;
  static constexpr int count = Sizes::warp_n / 2;
  static constexpr int stages = shape.stages();
  static constexpr int stage_bytes = shape.stage_bytes();
  static constexpr int depth = shape.depth();
  static constexpr bool transposes = shape.transposes();
  using Sum = typename Mainloop::Sum;
  using Sums = Sum[slabs][count];
  using Warp = typename Mainloop::template Warp<slabs, count>;
  static constexpr bool planes = Mainloop::input == Input::hi_lo;
};

// One barrier in each turn is enough. It shows that a stage has arrived, and that all warps have
// left the one before, which is then filled again.
template <class C, bool a_along_k, bool b_along_k>
__device__ __forceinline__ void multiply(const Params& params, const tile_plan::Job& job,
                                         SharedAddress storage, typename C::Sums& sums) {
  constexpr int b_offset = C::tile_m * line_bytes;
  Loader<C::tile_m, a_along_k, C::planes, C::depth> a(params.a, job, static_cast<int>(job.row));
  Loader<C::tile_n, b_along_k, C::planes, C::depth> b(params.b, job, static_cast<int>(job.col));
  auto terms = static_cast<int>(job.length);
  SharedAddress filled = storage;
  const auto following = [&](SharedAddress stage) {
    return stage == storage + (C::stages - 1) * C::stage_bytes ? storage : stage + C::stage_bytes;
  };
  const auto start = [&](int quarter) {
    a.start(quarter, filled, terms);
    b.start(quarter, filled + b_offset, terms);
  };
  const auto finish = [&] {
    a.finish(filled, terms);
    b.finish(filled + b_offset, terms);
    terms -= C::depth;
    filled = following(filled);
    commit_copies();
  };
#pragma unroll 1
  for (int i = 0; i < C::stages - 1; ++i) {
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) start(quarter);
    finish();
  }

  const Reader<a_along_k, true> rows(C::warp_row());
  const Reader<b_along_k, false> cols(C::warp_col());
  typename C::Warp warp;
#pragma unroll 1
  while (terms > -(C::stages - 1) * C::depth) {
    const SharedAddress stage = following(filled);
    wait_for_copies<C::stages - 2>();
    __syncthreads();
    warp.stage(
        [&](int step, int i, Word(&words)[4]) { rows.read(stage, step, i, words); },
        [&](int step, int j, Word(&words)[4]) { cols.read(stage + b_offset, step, j, words); },
        sums, start, static_cast<unsigned>(terms) / C::depth);
    finish();
  }
  warp.drain(sums);
  wait_for_copies<0>();
  __syncthreads();
}

// The sums pass through the warp's own shared memory, as many at once as fit, so that its lanes
// write along the rows of dst.
template <class C>
__device__ __forceinline__ void store(const Params& params, const Place& place, char* storage,
                                      const typename C::Sums& sums) {
  using Sum = typename C::Sum;
  constexpr int pitch = C::warp_n + 8;
  constexpr int room = C::stages * C::stage_bytes / (threads / 32 * 16 * pitch * 4);
  constexpr int slabs = room >= C::slabs ? C::slabs : C::slabs / 2;
  static_assert(slabs <= room);
  Sum* const strip = reinterpret_cast<Sum*>(storage) + threadIdx.x / 32 * 16 * slabs * pitch;
  const Problem& problem = params.problem;
#pragma unroll 1
  for (int slab = 0; slab < C::slabs; slab += slabs) {
#pragma unroll
    for (int i = 0; i < C::slabs; ++i) {
      if (i - i % slabs != slab) continue;
#pragma unroll
      for (int j = 0; j < C::count; j += 2) {
        const int row = i % slabs * 16 + lane() / 4 + j / 2 % 2 * 8;
        Sum* pair = strip + row * pitch + j / 4 * 8 + lane() % 4 * 2;
        *reinterpret_cast<Run<Sum, 2>*>(pair) = {sums[i][j], sums[i][j + 1]};
      }
    }
    __syncwarp();
    const int top = place.row + 16 * slab;
    const auto rows = static_cast<int>(min(problem.m() - top, std::int64_t{16} * slabs));
    const auto cols = static_cast<int>(min(problem.n() - place.col, std::int64_t{C::warp_n}));
    with_writer<Sum>(
        problem, params.path, place.matrix, [&](auto length, auto batch, const auto& write) {
#pragma unroll 1
          for (int left = 0; left < cols; left += 32 * length) {
            for_each_run<length, batch>(
                rows, min(cols - left, 32 * length), lane(), 32,
                [&](int row, int col) {
                  return *reinterpret_cast<const Run<Sum, length>*>(strip + row * pitch + left +
                                                                    col);
                },
                [&](int row, int col, const auto& run) {
                  write(top + row, place.col + left + col, run);
                });
          }
        });
    __syncwarp();
  }
}

template <class C, class Epilogue>
__global__ void __launch_bounds__(threads, 1)
    tiles(const __grid_constant__ Params params, const __grid_constant__ Epilogue epilogue) {
  extern __shared__ __align__(128) char shared[];
  follow_prerequisite();
  const tile_plan::Job job = params.schedule.job(blockIdx.x);
  if (!params.schedule.needs(job) || !epilogue.wants(static_cast<int>(job.matrix))) return;
  const auto storage = static_cast<SharedAddress>(__cvta_generic_to_shared(shared));
  typename C::Sums sums = {};
  if constexpr (!C::transposes) {
    multiply<C, true, true>(params, job, storage, sums);
  } else if (params.a.along_k) {
    params.b.along_k ? multiply<C, true, true>(params, job, storage, sums)
                     : multiply<C, true, false>(params, job, storage, sums);
  } else {
    params.b.along_k ? multiply<C, false, true>(params, job, storage, sums)
                     : multiply<C, false, false>(params, job, storage, sums);
  }
  // The job is worked out again, since the main loop has no registers to keep it in.
  unsigned block;
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
  const tile_plan::Job done = params.schedule.job(block);
  const Place place{static_cast<int>(done.row) + C::warp_row(),
                    static_cast<int>(done.col) + C::warp_col(),
                    static_cast<int>(done.output_matrix)};
#pragma unroll
  for (int i = 0; i < C::slabs; ++i)
    epilogue.take(sums[i], {place.row + 16 * i, place.col, place.matrix});
  if constexpr (Epilogue::stores) store<C>(params, place, shared, sums);
}

// The ordinary epilogue alone.
struct Stored {
  static constexpr bool stores = true;

  explicit Stored(const Setup&) {}
  __device__ bool wants(int) const { return true; }
  template <class Sums>
  __device__ void take(Sums&, const Place&) const {}
};

template <class Sizes, class Mainloop, class Epilogue>
void launch(const Setup& setup) {
  using C = Config<Sizes, Mainloop>;
  launch_dependent(tiles<C, Epilogue>, static_cast<unsigned>(setup.params.schedule.count), threads,
                   C::shape.shared_bytes(), setup.launch, setup.params, Epilogue(setup));
}

template <class Sizes, class Mainloop, class Epilogue = Stored>
Variant variant(const char* name, const char* summary, Reduce reduce = nullptr) {
  return {name,
          summary,
          Config<Sizes, Mainloop>::shape,
          Epilogue::stores,
          launch<Sizes, Mainloop, Epilogue>,
          reduce};
}

}  // namespace MM_FORM
}  // namespace mm::mma
