#include "support/memory.hpp"

#include <cstring>
#include <new>

#ifdef MATMILL_HAS_CUDA
#include "support/cuda.hpp"
#endif

namespace matmill::test {

Memory::Memory(Where where, std::size_t size) : where_(where), size_(size) {
#ifdef MATMILL_HAS_CUDA
  if (where == Where::gpu) {
    // This keeps a page for small allocations. The driver maps pages for one process at a time.
    static void* anchor = nullptr;
    if (anchor == nullptr) cuda(cudaMalloc(&anchor, 1));
    void* data = nullptr;
    cuda(cudaMalloc(&data, size));
    data_.reset(static_cast<unsigned char*>(data), cudaFree);
    return;
  }
#endif
  static constexpr std::align_val_t alignment{256};
  data_.reset(static_cast<unsigned char*>(operator new(size, alignment)),
              [](void* data) { operator delete(data, alignment); });
}

void Memory::fill(unsigned char byte) const {
  if (where_ == Where::cpu) {
    std::memset(data(), byte, size_);
    return;
  }
#ifdef MATMILL_HAS_CUDA
  cuda(cudaDeviceSynchronize());
  cuda(cudaMemset(data(), byte, size_));
  cuda(cudaDeviceSynchronize());
#endif
}

void Memory::write(std::span<const unsigned char> bytes, std::size_t offset) const {
  copy(data() + offset, bytes.data(), bytes.size());
}

void Memory::read(std::span<unsigned char> bytes, std::size_t offset) const {
  copy(bytes.data(), data() + offset, bytes.size());
}

void Memory::copy(void* to, const void* from, std::size_t size) const {
  if (where_ == Where::cpu) {
    std::memcpy(to, from, size);
    return;
  }
#ifdef MATMILL_HAS_CUDA
  cuda(cudaDeviceSynchronize());
  cuda(cudaMemcpy(to, from, size, cudaMemcpyDefault));
  cuda(cudaDeviceSynchronize());
#endif
}

}  // namespace matmill::test
