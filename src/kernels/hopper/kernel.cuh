// The Hopper product: a persistent, warp-specialised kernel. In each block a producer loads k-tiles
// with TMA (load.cuh) into a ring (pipeline.cuh), and two warpgroups multiply them with
// wgmma (multiply.cuh), finish the sums (finish.cuh) and store them (store.cuh).
#pragma once

#include "kernels/hopper/load.cuh"
#include "kernels/hopper/multiply.cuh"
#include "kernels/hopper/pieces.cuh"
#include "kernels/hopper/rows.cuh"
#include "kernels/hopper/screened.cuh"
#include "kernels/hopper/store.cuh"
#include "kernels/hopper/swapped.cuh"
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
  constexpr bool alternates = C::shape.alternates;
  constexpr bool takes_turns = in_pieces || C::shape.input == Input::fp8;
  constexpr int prefetch_lead = 3;  // In k-tiles: about the latency of memory.
  const Seat<C> seat{params.cluster};
  const Schedule& schedule = params.schedule;
  Ring<C> ring(storage, params);
  using WholeStorer = std::conditional_t<C::shape.whole_rows, RowStorer<C>, Storer<C>>;
  const auto chunks_of = [&](int owner) -> ptx::SharedAddress {
    return storage + offsetof(typename C::Storage, chunks) + owner * C::shape.chunks * chunk_bytes;
  };
  std::conditional_t<screens, Screener<C>, WholeStorer> storer(params, chunks_of(warp));
  const Turns turns(warp / 4);
  if constexpr (takes_turns || alternates) turns.begin();

  // If the consumers alternate, k is in one part.
  int index = seat.cluster + (alternates ? warp / 4 * seat.clusters : 0);
  for (; index < schedule.count; index += (alternates ? consumers : 1) * seat.clusters) {
    // Asked for anew, so that what follows from it holds no register from tile to tile.
    const int own = ptx::warp_index() - 4;
    const int row = alternates ? 0 : own / 4 * C::shape.consumer_rows();
    const Patch patch = schedule[index];
    const int count = schedule.k_tiles_in(patch.part);
    const Place place{seat.first_row(patch) + row + own % 4 * chunk_rows, seat.first_col(patch),
                      patch.matrix * schedule.parts + patch.part};
    const auto meanwhile = [&](int k_tiles_left) {
      if (alternates && k_tiles_left == 0) turns.pass();
      storer.send_one();
      if (k_tiles_left != min(prefetch_lead, count - 1)) return;
      if constexpr (screens) {
        storer.fetch_floors(place);
      } else {
        prefetch_terms<C>(params, place);
      }
    };
    Sums<C> sums{};  // Left undefined, they would stay live from tile to tile.
    if constexpr (alternates) {
      if (index != seat.cluster) ring.skip(count);
      turns.await();
    }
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
      if (alternates && !last && index + 2 * seat.clusters >= schedule.count)
        ptx::named_barrier_arrive(3, 128 * consumers);
      const int again = ptx::warp_index() - 4;
      const auto spare_of = [&](int owner) {
        return last ? storage + owner * spare_chunks * chunk_bytes : no_spare_chunks;
      };
      if constexpr (C::shape.swaps() && !screens) {
        if (params.swapped) {
          store_swapped(params, sums, {place.row - again % 4 * chunk_rows, place.col, place.matrix},
                        again, chunks_of(again / 4 * 4), spare_of(again / 4 * 4));
          storer.forget();
          continue;
        }
      }
      storer.take(sums, place, spare_of(again));
    }
  }
  if constexpr (takes_turns) turns.end();
  if (alternates && index - seat.clusters < schedule.count) {
    if (index - seat.clusters == seat.cluster) ptx::named_barrier_arrive(3, 128 * consumers);
    turns.await();  // The turn that the last tile passed on.
  }
  storer.finish();
}

template <class C, bool screens>
__global__ void __launch_bounds__(threads, 1) product(const __grid_constant__ Params params) {
  extern __shared__ __align__(1024) char shared[];
  const ptx::SharedAddress storage = ptx::shared_address(shared);
  const int warp = ptx::warp_index();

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
    // One thread takes some 400 cycles to ask for both operands, which a small tile cannot spare.
    constexpr bool apart = C::shape.is_small();
    if (warp == 0 && ptx::elect_one())
      produce<C, Halves{true, !apart}>(params, Ring<C>(storage, params), params.schedule.count, lo);
    if constexpr (apart) {
      if (warp == 2 && ptx::elect_one())
        produce<C, Halves{false, true}>(params, Ring<C>(storage, params), params.schedule.count,
                                        lo);
    }
  } else {
    // Consumers touch global memory only after the producer has waited for the kernel before.
    ptx::claim_registers<consumer_registers>();
    consume<C, screens>(params, storage, warp - 4, lo);
  }
}

template <class Named>
Variant variant(const char* name, const char* summary) {
  using C = Config<Named>;
  return {name,
          summary,
          C::shape,
          reinterpret_cast<const void*>(&product<C, false>),
          reinterpret_cast<const void*>(&product<C, C::shape.screens>),
          sizeof(typename C::Storage)};
}

// A shape is wrapped in a type so that it can name a kernel.
#define MM_SHAPE(Name, ...)                    \
  struct Name {                                \
    static constexpr Shape shape{__VA_ARGS__}; \
  }

}  // namespace mm::hopper
