// The Hopper product: a persistent, warp-specialised kernel. In each block one thread loads k-tiles
// with TMA (load.cuh) into a ring (pipeline.cuh), and two warpgroups multiply them with
// wgmma (multiply.cuh), finish the sums (finish.cuh) and store them (store.cuh).
#pragma once

#include "kernels/hopper/load.cuh"
#include "kernels/hopper/multiply.cuh"
#include "kernels/hopper/pieces.cuh"
#include "kernels/hopper/rows.cuh"
#include "kernels/hopper/screened.cuh"
#include "kernels/hopper/store.cuh"
#include "kernels/hopper/turned.cuh"
#include "kernels/overlapped.cuh"

namespace mm::hopper {

// By every thread of the block, before all else.
template <class C>
__device__ __forceinline__ void begin_block(const Params& params, ptx::SharedAddress storage,
                                            int warp) {
  if (warp == 0 && ptx::elect_one()) {
    ptx::prefetch_map(params.a);
    ptx::prefetch_map(params.b);
    if (params.tma_cols > 0) ptx::prefetch_map(params.dst);
    Ring<C>(storage, params).initialise();
  }
  __syncthreads();
  ptx::publish_barriers();
  admit_next_kernel();
}

// `warp` counts from the first consumer's first.
template <class C, bool screens>
__device__ __forceinline__ void consume(const Params& params, ptx::SharedAddress storage, int warp,
                                        Halves lo) {
  constexpr bool in_pieces = C::shape.input == Input::pieces;
  constexpr bool takes_turns = in_pieces || C::shape.input == Input::fp8;
  constexpr int prefetch_lead = 3;  // In k-tiles: about the latency of memory.
  const int row = warp / 4 * C::shape.consumer_rows();
  const Seat<C> seat{params.cluster};
  const Schedule& schedule = params.schedule;
  Ring<C> ring(storage, params);
  using WholeStorer = std::conditional_t<C::shape.whole_rows, RowStorer<C>, Storer<C>>;
  std::conditional_t<screens, Screener<C>, WholeStorer> storer(
      params,
      storage + offsetof(typename C::Storage, chunks) + warp * C::shape.chunks * chunk_bytes);
  const Turns turns(warp / 4);
  if constexpr (takes_turns) turns.begin();

  for (int index = seat.cluster; index < schedule.count; index += seat.clusters) {
    const Patch patch = schedule[index];
    const int count = schedule.k_tiles_in(patch.part);
    const Place place{seat.first_row(patch) + row + warp % 4 * chunk_rows, seat.first_col(patch),
                      patch.matrix * schedule.parts + patch.part};
    const auto meanwhile = [&](int k_tiles_left) {
      storer.send_one();
      if (k_tiles_left != min(prefetch_lead, count - 1)) return;
      if constexpr (screens) {
        storer.fetch_floors(place);
      } else {
        prefetch_terms<C>(params, place);
      }
    };
    Sums<C> sums{};  // Left undefined, they would stay live from tile to tile.
    if constexpr (C::shape.turns_a) {
      multiply_turned(ring, row, count, sums);
    } else if constexpr (in_pieces) {
      if (lo.a && lo.b) {
        multiply_pieces<true, true>(ring, turns, row, count, sums, meanwhile);
      } else if (lo.a) {
        multiply_pieces<true, false>(ring, turns, row, count, sums, meanwhile);
      } else if (lo.b) {
        multiply_pieces<false, true>(ring, turns, row, count, sums, meanwhile);
      } else if (params.run_k_tiles == 1) {
        multiply_pieces<false, false>(ring, turns, row, count, sums, meanwhile);
      } else {
        multiply_in_runs(ring, row, count, params.run_k_tiles, sums, meanwhile);
      }
    } else if constexpr (C::shape.input == Input::fp8) {
      multiply_in_turns(ring, turns, row, count, sums, meanwhile);
    } else if constexpr (C::shape.drains) {
      multiply_in_runs(ring, row, count, params.run_k_tiles, sums, meanwhile);
    } else if constexpr (C::shape.parks) {
      multiply_parking(ring, row, count, params.run_k_tiles, params.parking, sums, meanwhile);
    } else {
      multiply(ring, row, count, sums, meanwhile);
    }
    if constexpr (C::shape.turns_a) {
      store_turned(params, {seat.first_row(patch) + row, place.col, place.matrix}, sums);
    } else {
      storer.send_all();
      if constexpr (in_pieces && screens) {
        // Mending adds to what has been stored.
        if (guard_sums(params.cut, place, sums)) storer.let_all_pass();
      } else if constexpr (in_pieces) {
        if (schedule.parts == 1) guard_sums(params.cut, place, sums);
      }
      // After the last tile the ring is free, and has room for chunks that need not wait in turn.
      const bool last = index + seat.clusters >= schedule.count;
      if (last) ptx::named_barrier_sync(3, 128 * consumers);
      storer.take(sums, place,
                  last ? storage + warp * spare_chunks * chunk_bytes : no_spare_chunks);
    }
  }
  if constexpr (takes_turns) turns.end();
  storer.finish();
}

template <class C, bool screens>
__global__ void __launch_bounds__(threads, 1) product(const __grid_constant__ Params params) {
  extern __shared__ __align__(1024) char shared[];
  const ptx::SharedAddress storage = ptx::shared_address(shared);
  // The shuffle tells the compiler that the whole warp agrees, so it can use uniform registers.
  const int warp = __shfl_sync(~0U, static_cast<int>(threadIdx.x / 32), 0);

  begin_block<C>(params, storage, warp);

  Halves lo{false, false};
  if constexpr (C::shape.input == Input::pieces) {
    await_previous_kernel();
    const split::Findings& findings = *params.cut.findings;
    lo = {__any_sync(~0U, findings.has_lo[0]) != 0,
          __any_sync(~0U, findings.has_lo[params.cut.shared ? 0 : 1]) != 0};
    if (__any_sync(~0U, findings.verdict.gave_up) != 0) return;
  }

  if (warp < 4) {
    ptx::release_registers<producer_registers>();
    if (warp == 1) touch_parameters(params);
    if (warp == 0 && ptx::elect_one())
      produce(params, Ring<C>(storage, params), params.schedule.count, lo);
  } else {
    // Consumers touch global memory only after the producer has waited for the kernel before.
    ptx::claim_registers<consumer_registers>();
    consume<C, screens>(params, storage, warp - 4, lo);
  }
}

template <class Named>
Variant variant(const char* name, const char* summary) {
  using C = Config<Named>;
  return {name, summary, C::shape, reinterpret_cast<const void*>(&product<C, false>),
          reinterpret_cast<const void*>(&product<C, C::shape.screens>), sizeof(typename C::Storage)};
}

// A shape is wrapped in a type so that it can name a kernel.
#define MM_SHAPE(Name, ...)                    \
  struct Name {                                \
    static constexpr Shape shape{__VA_ARGS__}; \
  }

}  // namespace mm::hopper
