// Bytes on the CPU or on GPU 0, behind one interface.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace matmill::test {

enum class Where { cpu, gpu };

using Bytes = std::vector<unsigned char>;

// Aligned to 256 bytes. Each method waits for all work on the GPU, its own included, and throws if
// any of that failed.
class Memory {
 public:
  Memory(Where where, std::size_t size);

  [[nodiscard]] unsigned char* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

  void fill(unsigned char byte) const;
  void write(std::span<const unsigned char> bytes, std::size_t offset = 0) const;
  void read(std::span<unsigned char> bytes, std::size_t offset = 0) const;

 private:
  void copy(void* to, const void* from, std::size_t size) const;

  Where where_;
  std::size_t size_;
  std::shared_ptr<unsigned char> data_;
};

}  // namespace matmill::test
