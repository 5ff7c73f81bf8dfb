// Which GPUs there are, and why there are none.
#include <dlfcn.h>

#include <cstdlib>

#include "core/error.hpp"
#include "gpu/gpu.hpp"
#include "kernels/cuda.hpp"

namespace mm {

int gpu_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  static_cast<void>(cudaGetLastError());

  int version = 0;
  static_cast<void>(cudaDriverGetVersion(&version));
  if (version == 0 || status == cudaErrorStubLibrary) {
    fail(MATMILL_NO_DEVICE, "no NVIDIA driver is installed");
  }
  if (status == cudaErrorInsufficientDriver) {
    fail(MATMILL_NO_DEVICE,
         "the NVIDIA driver supports CUDA {0}.{1}, but this matmill was built with CUDA {2}; "
         "update the driver, or build with CUDA {0}",
         version / 1000, version % 1000 / 10, CUDART_VERSION / 1000);
  }
  if (status != cudaSuccess && status != cudaErrorNoDevice) {
    fail(MATMILL_NO_DEVICE, "CUDA cannot start ({}); check that nvidia-smi works",
         cudaGetErrorString(status));
  }
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {  // NOLINT(concurrency-mt-unsafe)
    fail(MATMILL_NO_DEVICE, "CUDA sees no GPU; CUDA_VISIBLE_DEVICES is {:?}", visible);
  }
  fail(MATMILL_NO_DEVICE, "the NVIDIA driver sees no GPU");
}

int current_gpu() {
  gpu_count();
  int index = 0;
  check_cuda(cudaGetDevice(&index), "find the current GPU");
  return index;
}

std::optional<int> gpu_holding(const void* address) {
  void* loaded = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (loaded == nullptr) return std::nullopt;
  dlclose(loaded);
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, address) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    return std::nullopt;
  }
  return attributes.type == cudaMemoryTypeDevice ? std::optional(attributes.device) : std::nullopt;
}

}  // namespace mm
