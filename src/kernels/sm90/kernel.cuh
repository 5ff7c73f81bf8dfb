// The skeleton of every kernel that uses wgmma. Producer warps fill a pipeline with TMA, and
// consumer warpgroups multiply what is in it. Three parts say the rest, and each has its own
// Params.
//
// The scheduler says which tile comes next, and when the consumers may work:
//   roles                          how the block's warps are divided
//   shares_stages()                whether other blocks signal this one's barriers
//   begin()                        by all threads; false if there is nothing to do
//   for_each_tile(pipeline, body)  by consumers: calls body(tile)
//   on_k_tile(k-tiles left)
//   frees_stages(tile)             whether the epilogue may now overwrite the pipeline
//
// The main loop loads and accumulates:
//   Accumulator, pipeline
//   prefetch(), initialise(scheduler), begin()
//   produce(scheduler, warp)
//   begin_consumer(), end_consumer()
//   multiply(tile, accumulator, meanwhile)   calls meanwhile(k-tiles left) while tensor cores work
//
// The epilogue takes the accumulator to memory:
//   prefetch(params), finish_block(params, scheduler, shared, kept)   by all threads
//   keep(accumulator, kept)   for what finish_block needs of a consumer's last tile
//   on_k_tile(tile, k-tiles left), prepare(tile, accumulator)
//   store(tile, accumulator, whether the stages are free), end()
#pragma once

#include "kernels/common/dependent_launch.cuh"
#include "kernels/sm90/pipeline.cuh"

namespace mm::sm90 {

struct Roles {
  int warps;
  int first_producer;  // The producers are the first warps or the last.
  int first_consumer;
  int resident;                // Blocks for each multiprocessor.
  int producer_registers = 0;  // If not 0, the producers give the rest of theirs to the consumers.
  int consumer_registers = 0;

  [[nodiscard]] constexpr bool is_producer(int warp) const {
    return first_producer == 0 ? warp < first_consumer : warp >= first_producer;
  }
};

// What an epilogue need not define.
struct EpilogueDefaults {
  static constexpr bool reuses_stages = false;
  struct Kept {};

  template <class Params>
  static __device__ void prefetch(const Params&) {}
  template <class Params, class Scheduler>
  static __device__ void finish_block(const Params&, const Scheduler&, const char*, const Kept&) {}
  template <class Accumulator>
  static __device__ void keep(const Accumulator&, Kept&) {}
  template <class Tile, class Accumulator>
  __device__ void store(const Tile&, const Accumulator&, bool) {}
  template <class Tile>
  __device__ void on_k_tile(const Tile&, int) {}
  template <class Tile, class Accumulator>
  __device__ void prepare(const Tile&, Accumulator&) {}
  __device__ void end() {}
};

template <class Scheduler, class Mainloop, class Epilogue>
struct Kernel {
  static constexpr Roles roles = Scheduler::roles;

  struct Params {
    typename Scheduler::Params scheduler;
    typename Mainloop::Params mainloop;
    typename Epilogue::Params epilogue;
  };

  static __device__ __forceinline__ void run(const Params& params, char* shared) {
    const ptx::SharedAddress storage = ptx::shared_address(shared);
    const int warp = ptx::warp_index();
    Scheduler scheduler(params.scheduler);
    Mainloop mainloop(params.mainloop, storage);
    if (warp == 0 && ptx::elect_one()) {
      mainloop.initialise(scheduler);
      if (!scheduler.shares_stages()) ptx::fence_for_async_reads();
    }
    if (warp == 1 && ptx::elect_one()) {
      mainloop.prefetch();
      Epilogue::prefetch(params.epilogue);
    }
    __syncthreads();
    if (scheduler.shares_stages()) ptx::publish_barriers();
    if (!scheduler.begin() || !mainloop.begin()) return;

    constexpr Roles own = roles;
    typename Epilogue::Kept kept;
    if (own.is_producer(warp)) {
      if constexpr (own.producer_registers > 0) {
        ptx::release_registers<own.producer_registers>();
        if (warp == own.first_producer + 1) touch_parameters(params);
      }
      mainloop.produce(scheduler, warp - own.first_producer);
    } else {
      if constexpr (own.consumer_registers > 0) {
        ptx::claim_registers<own.consumer_registers>();
      } else {
        touch_parameters(params);
      }
      Epilogue epilogue(params.epilogue, storage, warp - own.first_consumer);
      consume(scheduler, mainloop, epilogue, kept);
    }
    Epilogue::finish_block(params.epilogue, scheduler, shared, kept);
  }

 private:
  // Consumers touch global memory only after a producer has waited for the kernel before.
  static __device__ __forceinline__ void consume(Scheduler& scheduler, Mainloop& mainloop,
                                                 Epilogue& epilogue,
                                                 typename Epilogue::Kept& kept) {
    mainloop.begin_consumer();
    // ptxas serialises every wgmma of a kernel in which one lies behind a call.
    scheduler.for_each_tile(
        mainloop.pipeline, [&](const auto& tile) __attribute__((always_inline)) {
          // Left undefined, it would stay live from tile to tile.
          typename Mainloop::Accumulator accumulator{};
          mainloop.multiply(tile, accumulator, [&](int left) {
            scheduler.on_k_tile(left);
            epilogue.on_k_tile(tile, left);
          });
          epilogue.prepare(tile, accumulator);
          epilogue.store(tile, accumulator,
                         Epilogue::reuses_stages && scheduler.frees_stages(tile));
          Epilogue::keep(accumulator, kept);
        });
    mainloop.end_consumer();
    epilogue.end();
  }
};

template <class K>
__global__ void __launch_bounds__(32 * K::roles.warps, K::roles.resident)
    run_kernel(const __grid_constant__ typename K::Params params) {
  extern __shared__ __align__(1024) char shared[];
  K::run(params, shared);
}

template <class K>
void launch(typename K::Params params, unsigned blocks, int shared_bytes, int cluster,
            cudaStream_t stream) {
  void* argument = &params;
  launch_kernel(reinterpret_cast<const void*>(&run_kernel<K>),
                {blocks, 32 * K::roles.warps, static_cast<std::size_t>(shared_bytes), cluster},
                &argument, stream);
}

}  // namespace mm::sm90
