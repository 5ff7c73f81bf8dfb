// Launches that overlap the end of the kernel before them in the stream, on GPUs that can. A chain
// of short kernels then pays almost nothing between its links.
#pragma once

#include "kernels/cuda.hpp"
#include "kernels/kernel.hpp"

namespace mm {

__device__ inline void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Every kernel that is launched so must call this before it touches global memory, on every path.
__device__ inline void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Keeps the compiler from putting off the work on a value until after the wait.
template <class T>
__device__ void settle(T*& pointer) {
  asm volatile("" : "+l"(pointer));
}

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

__device__ inline void follow_previous_kernel() {
  admit_next_kernel();
  await_previous_kernel();
}

// The same in two steps, for a product whose blocks can share a multiprocessor. Kernels that are
// admitted at once queue up until the GPU is full, and each then has its blocks crowded into
// whatever room another left. So only a grid too small for that admits the next before its wait.
__device__ inline void begin_product() {
  if (gridDim.x <= most_early_blocks) admit_next_kernel();
}

__device__ inline void await_operands() {
  await_previous_kernel();
  admit_next_kernel();
}

template <class... Parameters, class... Arguments>
void launch_overlapped(void (*kernel)(Parameters...), dim3 grid, int threads,
                       std::size_t shared_bytes, cudaStream_t stream,
                       const Arguments&... arguments) {
  [&](Parameters... converted) {
    void* pointers[] = {&converted...};
    launch_kernel(reinterpret_cast<const void*>(kernel), {grid, threads, shared_bytes}, pointers,
                  stream);
  }(arguments...);
}

template <class Kernel, class... Arguments>
void launch_overlapped(Kernel kernel, dim3 grid, int threads, std::size_t shared_bytes,
                       const Launch& launch, const Arguments&... arguments) {
  launch_overlapped(kernel, grid, threads, shared_bytes, launch.stream, arguments...);
}

}  // namespace mm
