// The store for a tile of the transposed product. With the operands swapped, the tile's fine
// steps of width go to the rows of C.
//
// A consumer's four warps transpose 64 rows of a group into 32 lines of 128 bytes, in the memory of
// their chunks, and TMA stores those. dst has 16-bit elements, and only alpha is applied.
#pragma once

#include "kernels/sm90/persistent/fragment.cuh"

namespace mm::sm90 {

// `place` and `chunks` are those of the consumer's first warp. `spare` has room for the whole tile.
template <class Config>
__device__ __forceinline__ void store_swapped(const StoreParams& params,
                                              TileAccumulator<Config>& accumulator,
                                              const Place& place, int warp,
                                              ptx::SharedAddress chunks, ptx::SharedAddress spare) {
  constexpr int slabs = TileAccumulator<Config>::slabs;
  constexpr int box_bytes = 32 * line_bytes;
  constexpr int boxes = 4 * Config::shape.chunks * chunk_bytes / box_bytes;
  constexpr int groups = ceil_div(Config::shape.tile_n, 32);
  static_assert(slabs * groups * box_bytes <= 4 * spare_chunks * chunk_bytes);
  const auto meet = [&] { ptx::named_barrier_sync(4 + warp / 4, 128); };
  const bool in_turn = spare == no_spare_chunks;
  // Worked out before the main loop, these addresses would take registers that it needs.
  int thread = static_cast<int>(threadIdx.x % 128);
  asm volatile("" : "+r"(thread), "+r"(chunks));
  const ptx::SharedAddress own =
      swizzled(thread / 16 % 2 * 8 + thread % 8, thread / 32 * 32 + thread / 8 % 2 * 16);
  TileFragment<Config>{accumulator, place}.apply_factors(params.problem);
  if (in_turn) {
    ptx::wait_for_store_reads<0>();
    meet();
  }
  with_narrow(params.problem.dst.type, [&]<class T>(T) {
#pragma unroll
    for (int i = 0; i < slabs * groups; ++i) {
      const ptx::SharedAddress box =
          in_turn ? chunks + i % boxes * box_bytes : spare + i * box_bytes;
      // The last group repeats columns if need be, and so is whole.
      const int col = min(i % groups * 32, Config::shape.tile_n - 32);
      std::uint32_t pairs[8];
      round_group<T>(accumulator.value[i / groups] + col / 2, pairs);
      ptx::store_transposed_matrices(box + own, pairs);
      ptx::store_transposed_matrices(box + own + 16 * line_bytes, pairs + 4);
      ptx::fence_for_async_reads();
      if (in_turn) ptx::wait_for_store_reads<boxes - 2>();  // For the next box.
      meet();
      if (warp % 4 == 0) {
        ptx::store_box(params.dst, place.row + i / groups * 64, place.col + col, place.matrix, box,
                       params.policy);
      }
    }
  });
}

}  // namespace mm::sm90
