#include "gpu/workspace.hpp"

#include <cstdint>

namespace mm {

WorkspacePool::WorkspacePool(int gpu) {
  int supported = 0;
  check_cuda(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, gpu),
             "ask about memory pools");
  if (supported == 0) return;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu;
  cudaMemPool_t pool = nullptr;
  check_cuda(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
  pool_.reset(pool);
  std::uint64_t keep = UINT64_MAX;
  check_cuda(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep),
             "set up a memory pool");
}

WorkspacePool::Lease WorkspacePool::take(std::size_t bytes, cudaStream_t stream) const {
  void* memory = nullptr;
  if (!pool_) return {nullptr, {stream}};
  const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream);
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    return {nullptr, {stream}};
  }
  check_cuda(status, "allocate workspace");
  return {memory, {stream}};
}

void WorkspacePool::Return::operator()(void* memory) const {
  if (cudaFreeAsync(memory, stream) != cudaSuccess) static_cast<void>(cudaGetLastError());
}

}  // namespace mm
