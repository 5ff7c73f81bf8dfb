// Programmatic dependent launch: a kernel starts while its prerequisite, the kernel before it in
// the stream, is still running. A chain of short kernels then pays almost nothing between its
// links. On GPUs before Hopper these are ordinary launches.
#pragma once

#include "kernels/operation.hpp"
#include "runtime/cuda.hpp"

// Before Volta, a kernel that takes a parameter's address gets a copy of it instead.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#undef __grid_constant__
#define __grid_constant__
#endif

namespace mm {

__device__ inline void launch_dependents() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Every kernel that is launched so must call this before it touches global memory, on every path.
__device__ inline void wait_for_prerequisite() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Keeps the compiler from putting off the work on a value until after the wait.
template <class T>
__device__ void settle(T*& pointer) {
  asm volatile("" : "+l"(pointer));
}

__device__ inline void settle(int& number) { asm volatile("" : "+r"(number)); }
__device__ inline void settle(std::int64_t& number) { asm volatile("" : "+l"(number)); }

// Asks the L2 cache for an operand. That is safe even while the kernel before may be writing it.
__device__ inline void prefetch_early(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Reads a word from each line of a kernel's parameters, so that later reads do not wait for memory.
template <class Params>
__device__ void touch_parameters(const Params& params) {
  std::uint32_t mixed = 0;
#pragma unroll
  for (std::size_t i = 0; i < sizeof params / 4; i += 16)
    mixed ^= reinterpret_cast<const std::uint32_t*>(&params)[i];
  if (mixed == 0x7fc12345) asm volatile("membar.cta;");  // Any use that does no harm.
}

__device__ inline void follow_prerequisite() {
  launch_dependents();
  wait_for_prerequisite();
}

// The same in two steps, for a product whose blocks can share a multiprocessor. Kernels that are
// launched at once queue up until the GPU is full, and each then has its blocks crowded into
// whatever room another left. So only a grid too small for that launches its dependents before its
// wait.
__device__ inline void begin_product() {
  if (gridDim.x <= most_early_blocks) launch_dependents();
}

__device__ inline void wait_for_operands() {
  wait_for_prerequisite();
  launch_dependents();
}

template <class... Parameters, class... Arguments>
void launch_dependent(void (*kernel)(Parameters...), dim3 grid, int threads,
                      std::size_t shared_bytes, cudaStream_t stream,
                      const Arguments&... arguments) {
  [&](Parameters... converted) {
    void* pointers[] = {&converted...};
    launch_kernel(reinterpret_cast<const void*>(kernel), {grid, threads, shared_bytes}, pointers,
                  stream);
  }(arguments...);
}

template <class Function, class... Arguments>
void launch_dependent(Function kernel, dim3 grid, int threads, std::size_t shared_bytes,
                      const Launch& launch, const Arguments&... arguments) {
  launch_dependent(kernel, grid, threads, shared_bytes, launch.stream, arguments...);
}

}  // namespace mm
