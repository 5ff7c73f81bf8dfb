#include "gpu/workspace.hpp"

#include <cstdint>
#include <map>
#include <mutex>

namespace mm {
namespace {

struct Retired {
  std::mutex mutex;
  std::multimap<int, cudaMemPool_t> pools;  // By GPU.
};

// Never destroyed, since a static context may outlive it.
Retired& retired() {
  static auto& all = *new Retired;
  return all;
}

cudaMemPool_t find_pool(int gpu) {
  const std::scoped_lock lock(retired().mutex);
  if (const auto spare = retired().pools.extract(gpu)) return spare.mapped();
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu;
  cudaMemPool_t pool = nullptr;
  check_cuda(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
  return pool;
}

cudaError_t keep_up_to(cudaMemPool_t pool, std::uint64_t bytes) {
  return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes);
}

}  // namespace

WorkspacePool::WorkspacePool(int gpu) : pool_(nullptr, {gpu}) {
  int supported = 0;
  check_cuda(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, gpu),
             "ask about memory pools");
  if (supported == 0) return;
  pool_.reset(find_pool(gpu));
  check_cuda(keep_up_to(pool_.get(), UINT64_MAX), "set up a memory pool");
}

// What is still in use goes back to the GPU at the next synchronisation.
void WorkspacePool::Retire::operator()(cudaMemPool_t pool) const {
  if (keep_up_to(pool, 0) != cudaSuccess || cudaMemPoolTrimTo(pool, 0) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    return;
  }
  const std::scoped_lock lock(retired().mutex);
  retired().pools.emplace(gpu, pool);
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

bool WorkspacePool::is_modest(std::size_t bytes) const {
  // Asking takes longer than a small product.
  if (!pool_ || bytes <= std::size_t{256} << 20U) return true;
  const RelaxedCapture relaxed;
  std::uint64_t held = 0;
  check_cuda(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &held),
             "ask about a memory pool");
  if (bytes <= held) return true;
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "ask how much GPU memory is free");
  return bytes <= (free + held) / 2;
}

void WorkspacePool::Return::operator()(void* memory) const {
  if (cudaFreeAsync(memory, stream) != cudaSuccess) static_cast<void>(cudaGetLastError());
}

}  // namespace mm
