// Cuts the one allocation that an executor has on its device into buffers.
#pragma once

#include <cstdint>

#include "core/view.hpp"
#include "io/sink.hpp"

namespace mm {

// Equal buffers side by side.
struct Buffers {
  View shape;  // It points at the start of the allocation.
  int count = 0;
  std::int64_t offset = 0;
  std::int64_t bytes_each = 0;

  [[nodiscard]] View view(int index = 0) const;

  // The start of a buffer, in a window's shape.
  [[nodiscard]] View fitted(const Window& window, int index = 0) const {
    return view(index).block(0, 0, window.rows, window.cols);
  }

  // Null if there are none.
  template <class T>
  [[nodiscard]] T* array(int index = 0) const {
    return count > 0 ? static_cast<T*>(view(index).data) : nullptr;
  }
};

class Allocator {
 public:
  // For planning. Its buffers have aligned addresses, but no memory.
  Allocator();
  explicit Allocator(void* allocation) : allocation_(allocation) {}

  // With lines that are padded for the fastest kernels.
  Buffers matrices(int count, Type type, std::int64_t rows, std::int64_t cols,
                   bool column_major = false);
  // The same bytes, but with no gaps between lines of more than one entry.
  Buffers tight_matrices(int count, Type type, std::int64_t rows, std::int64_t cols,
                         bool column_major);
  Buffers arrays(int count, std::int64_t bytes);

  // Asks for staging slots that suit downloads of this size.
  void expect_download(std::int64_t bytes);

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  [[nodiscard]] std::int64_t largest_download() const { return largest_download_; }

 private:
  Buffers take(int count, const View& shape, std::int64_t bytes);

  void* allocation_;
  std::int64_t bytes_ = 0;
  std::int64_t largest_download_ = 0;
};

// A window of a matrix.
inline View part_of(const View& matrix, const Window& window) {
  return matrix.block(window.row, window.col, window.rows, window.cols);
}

}  // namespace mm
