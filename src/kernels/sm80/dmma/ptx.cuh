// The instructions that the FP64 kernel uses, one function each.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace mm::dmma::ptx {

// Starts a copy to shared memory under a predicate, not a branch.
template <int bytes, bool through_l1 = (bytes < 16)>
__device__ __forceinline__ void copy_if(bool wanted, double* to, const double* from) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  if constexpr (!through_l1) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %0, 0; @p cp.async.cg.shared.global.L2::128B [%1], [%2], "
        "16; }" ::"r"(wanted ? 1 : 0),
        "r"(address), "l"(from)
        : "memory");
  } else {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %0, 0; @p cp.async.ca.shared.global.L2::128B [%1], [%2], "
        "%3; }" ::"r"(wanted ? 1 : 0),
        "r"(address), "l"(from), "n"(bytes)
        : "memory");
  }
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but the latest `pending` of this thread's groups of copies.
template <int pending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

// For `store_if`: whether the L2 cache should drop its lines first.
__device__ inline std::uint64_t make_policy(bool evicts) {
  std::uint64_t first = 0;
  std::uint64_t normal = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal));
  return evicts ? first : normal;
}

// Stores an aligned pair, also under a predicate.
__device__ __forceinline__ void store_if(bool wanted, void* to, double x, double y,
                                         std::uint64_t policy) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.L2::cache_hint.v2.f64 [%1], {%2, %3}, "
      "%4; }" ::"r"(wanted ? 1 : 0),
      "l"(to), "d"(x), "d"(y), "l"(policy)
      : "memory");
}

// A warp adds 16 x 8 times 8 x 8. With g = lane / 4 and t = lane % 4, a lane has
//   a[2 * q + h]     at (g + 8 * h, t + 4 * q),
//   b[q]             at (t + 4 * q, g),
//   sums[2 * h + e]  at (g + 8 * h, 2 * t + e).
__device__ __forceinline__ void multiply_add(const double (&a)[4], const double (&b)[2],
                                             double (&sums)[4]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#elif __CUDA_ARCH__ < 800
  // There are no FP64 tensor cores, so the lanes pass the terms round.
  const unsigned lane = threadIdx.x % 32;
#pragma unroll 1
  for (unsigned t = 0; t < 4; ++t) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      sums[i % 4] = fma(__shfl_sync(~0U, a[i / 2], lane / 4 * 4 + t),
                        __shfl_sync(~0U, b[i / 4], (lane % 4 * 2 + i % 2) * 4 + t), sums[i % 4]);
    }
  }
#else
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
        : "d"(a[i]), "d"(b[i / 2]));
  }
#endif
}

}  // namespace mm::dmma::ptx
