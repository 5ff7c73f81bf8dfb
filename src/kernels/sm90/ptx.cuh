// The Hopper instructions that the kernels use, one function each. Shared memory is addressed by
// 32-bit offsets, as the instructions do.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "kernels/common/warp.cuh"
#include "kernels/sm90/tile.hpp"

namespace mm::sm90::ptx {

using SharedAddress = std::uint32_t;

__device__ inline SharedAddress shared_address(const void* pointer) {
  return static_cast<SharedAddress>(__cvta_generic_to_shared(pointer));
}

// The shuffle tells the compiler that the whole warp agrees, so it can use uniform registers.
__device__ inline int warp_index() {
  return __shfl_sync(~0U, static_cast<int>(threadIdx.x / 32), 0);
}

// True in one thread of the warp, and the same one each time.
__device__ inline bool elect_one() {
  std::uint32_t elected = 0;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

template <int count>
__device__ void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}

template <int count>
__device__ void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}

// Makes initialised barriers visible to the whole cluster, and waits for all its threads.
__device__ inline void publish_barriers() {
  asm volatile(
      "fence.mbarrier_init.release.cluster;"
      "barrier.cluster.arrive.relaxed.aligned;"
      "barrier.cluster.wait.aligned;" ::
          : "memory");
}

// Waits for all the cluster's threads, and sees what they wrote to shared memory.
__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

// Only waits for them.
__device__ inline void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                   : "memory");
}

// Where this address is in another block of the cluster.
__device__ inline SharedAddress in_block(SharedAddress address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__device__ inline void init_barrier(SharedAddress barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}

// Waits until the phase with this parity has completed.
__device__ inline void wait_barrier(SharedAddress barrier, std::uint32_t parity) {
  asm volatile(
      "{ .reg .pred done;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1, 0x989680;\n"
      "@!done bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

__device__ inline void arrive_expecting(SharedAddress barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Arrives on the barrier at this address in a block of the cluster, if `count` is below `limit`.
__device__ inline void arrive_if_below(unsigned count, unsigned limit, SharedAddress barrier,
                                       int rank) {
  asm volatile(
      "{ .reg .b32 remote; .reg .pred p; setp.lt.u32 p, %0, %1;"
      "mapa.shared::cluster.u32 remote, %2, %3;"
      "@p mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(count),
      "r"(limit), "r"(barrier), "r"(rank)
      : "memory");
}

__device__ inline void named_barrier_sync(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

__device__ inline void named_barrier_arrive(int id, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ inline void prefetch_box(const CUtensorMap& map, int x, int y, int z) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(&map), "r"(x),
               "r"(y), "r"(z));
}

__device__ inline void load_box(SharedAddress to, const CUtensorMap& map, int x, int y, int z,
                                SharedAddress barrier, Policy policy) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
      "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier), "l"(static_cast<std::uint64_t>(policy))
      : "memory");
}

// The box lands, and the barrier is credited, at the same addresses in each block of the mask.
__device__ inline void multicast_box(SharedAddress to, const CUtensorMap& map, int x, int y, int z,
                                     SharedAddress barrier, std::uint16_t blocks, Policy policy) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6, %7;" ::"r"(to),
      "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier), "h"(blocks),
      "l"(static_cast<std::uint64_t>(policy))
      : "memory");
}

// Called by a whole warp, of which one thread issues it. A branch around it would make the compiler
// treat the caller's loop as divergent, and keep wgmma's descriptors out of uniform registers.
__device__ inline void store_box(const CUtensorMap& map, int x, int y, int z, SharedAddress from,
                                 Policy policy) {
  asm volatile(
      "{ .reg .pred one; elect.sync _|one, 0xffffffff;"
      "@one cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint [%0, {%1, %2, "
      "%3}], [%4], %5;"
      "cp.async.bulk.commit_group; }" ::"l"(&map),
      "r"(x), "r"(y), "r"(z), "r"(from), "l"(static_cast<std::uint64_t>(policy))
      : "memory");
}

// Starts to copy a word from global memory, or else to write zero.
__device__ inline void copy_word(SharedAddress to, const void* from, bool inside) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(from),
               "r"(inside ? 4 : 0)
               : "memory");
}

// The same for an aligned unit of 16 bytes, of which those past `bytes` are zeros and are not read.
// It does not pass through the L1 cache, whose size would limit how many are in flight.
__device__ inline void copy_unit(SharedAddress to, const void* from, int bytes) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(bytes)
               : "memory");
}

__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Arrives once this thread's copies are done.
__device__ inline void arrive_after_copies(SharedAddress barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

__device__ inline void arrive(SharedAddress barrier, int count) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(count)
               : "memory");
}

__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Waits until all but the latest `pending` of this thread's stores have read their shared memory.
template <int pending>
__device__ void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory");
}

// Orders this thread's writes to shared memory before reads by TMA or wgmma.
__device__ inline void fence_for_async_reads() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Four 8 x 8 matrices of 16-bit elements. Lane i gives the address of row i % 8 of matrix i / 8.
__device__ inline void store_matrices(SharedAddress row, const std::uint32_t* four) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(four[0]), "r"(four[1]), "r"(four[2]), "r"(four[3])
               : "memory");
}

// The same, but each is transposed.
__device__ inline void store_transposed_matrices(SharedAddress row, const std::uint32_t* four) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(four[0]), "r"(four[1]), "r"(four[2]), "r"(four[3])
               : "memory");
}

__device__ inline void store_shared(SharedAddress to, float x, float y) {
  asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(to), "f"(x), "f"(y) : "memory");
}

__device__ inline void store_shared_unit(SharedAddress to, const std::uint32_t* four) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(four[0]), "r"(four[1]),
               "r"(four[2]), "r"(four[3])
               : "memory");
}

__device__ inline void load_shared(std::uint16_t& value, SharedAddress from) {
  asm volatile("ld.shared.b16 %0, [%1];" : "=h"(value) : "r"(from) : "memory");
}

__device__ inline void load_shared(std::uint32_t& value, SharedAddress from) {
  asm volatile("ld.shared.b32 %0, [%1];" : "=r"(value) : "r"(from) : "memory");
}

__device__ inline void load_shared_unit(SharedAddress from, std::uint32_t* four) {
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(four[0]), "=r"(four[1]), "=r"(four[2]), "=r"(four[3])
               : "r"(from)
               : "memory");
}

// To an address that in_block() gave.
__device__ inline void store_cluster(SharedAddress to, const float (&four)[4]) {
  asm volatile("st.shared::cluster.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(to), "f"(four[0]),
               "f"(four[1]), "f"(four[2]), "f"(four[3])
               : "memory");
}

// From an address that in_block() gave.
__device__ inline void load_cluster(std::uint32_t (&one)[1], SharedAddress from) {
  asm volatile("ld.shared::cluster.b32 %0, [%1];" : "=r"(one[0]) : "r"(from));
}

__device__ inline void load_cluster(std::uint32_t (&four)[4], SharedAddress from) {
  asm volatile("ld.shared::cluster.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(four[0]), "=r"(four[1]), "=r"(four[2]), "=r"(four[3])
               : "r"(from));
}

// A store to global memory under a predicate, not a branch.
__device__ inline void store_if(bool wanted, std::uint16_t* to, std::uint16_t value) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.b16 [%1], %2; }" ::"r"(wanted ? 1 : 0),
      "l"(to), "h"(value)
      : "memory");
}

using mm::store_if;

__device__ inline void store_unit_if(bool wanted, char* to, const std::uint32_t* four,
                                     Policy policy) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %0, 0;"
      "@p st.global.L2::cache_hint.v4.b32 [%1], {%2, %3, %4, %5}, %6; }" ::"r"(wanted ? 1 : 0),
      "l"(to), "r"(four[0]), "r"(four[1]), "r"(four[2]), "r"(four[3]),
      "l"(static_cast<std::uint64_t>(policy))
      : "memory");
}

__device__ inline void load_shared_pair(SharedAddress from, std::uint32_t* two) {
  asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];"
               : "=r"(two[0]), "=r"(two[1])
               : "r"(from)
               : "memory");
}

}  // namespace mm::sm90::ptx
