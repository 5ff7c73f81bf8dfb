// Launches that overlap the end of the kernel before them in the stream, on GPUs that can. A chain
// of short kernels then pays almost nothing between its links.
#pragma once

#include "kernels/cuda.hpp"
#include "kernels/kernel.hpp"

namespace mm {

// Every kernel that is launched so must call this before it touches global memory, on every path.
__device__ inline void follow_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
#endif
}

template <class... Parameters, class... Arguments>
void launch_overlapped(void (*kernel)(Parameters...), dim3 grid, int threads,
                       std::size_t shared_bytes, cudaStream_t stream,
                       const Arguments&... arguments) {
  // Code that the driver compiled from PTX for an older GPU has no wait in it.
  cudaFuncAttributes compiled{};
  check_cuda(cudaFuncGetAttributes(&compiled, kernel), "load a kernel");
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid,   dim3(threads), shared_bytes,
                                  stream, &overlap,      compiled.ptxVersion >= 90 ? 1U : 0U};
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

template <class Kernel, class... Arguments>
void launch_overlapped(Kernel kernel, dim3 grid, int threads, std::size_t shared_bytes,
                       const Launch& launch, const Arguments&... arguments) {
  launch_overlapped(kernel, grid, threads, shared_bytes, launch.stream, arguments...);
}

}  // namespace mm
