// Arrays in GPU memory, and numbers to fill them with.
#pragma once

#include <memory>
#include <vector>

#include "support/cuda.hpp"

namespace mm::test {

using matmill::test::cuda;

template <class T>
class OnGpu {
 public:
  explicit OnGpu(const std::vector<T>& values) : count_(values.size()) {
    void* data = nullptr;
    cuda(cudaMalloc(&data, count_ * sizeof(T)));
    data_.reset(static_cast<T*>(data), cudaFree);
    if (count_ > 0) cuda(cudaMemcpy(data, values.data(), count_ * sizeof(T), cudaMemcpyDefault));
  }

  [[nodiscard]] T* data() const { return data_.get(); }

  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(count_);
    cuda(cudaMemcpy(values.data(), data(), count_ * sizeof(T), cudaMemcpyDefault));
    return values;
  }

 private:
  std::size_t count_;
  std::shared_ptr<T> data_;
};

inline std::uint32_t scrambled(std::int64_t index) {
  const std::uint64_t mixed = static_cast<std::uint64_t>(index + 1) * 0x9e3779b97f4a7c15U;
  return static_cast<std::uint32_t>((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U >> 32);
}

}  // namespace mm::test
