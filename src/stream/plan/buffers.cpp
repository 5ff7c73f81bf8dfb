#include "stream/plan/buffers.hpp"

#include <algorithm>
#include <utility>

namespace mm {
namespace {

constexpr std::int64_t alignment = 256;

// Lines start on a cache line of the GPU. Short ones, which that could make many times larger, get
// the 16 bytes that its tensor copies need.
std::int64_t padded_line_bytes(std::int64_t bytes) {
  return round_up(bytes, bytes < 128 ? 16 : 128);
}

}  // namespace

View Buffers::view(int index) const {
  View result = shape;
  result.data = static_cast<char*>(shape.data) + offset + index * bytes_each;
  return result;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr): only its alignment is looked at.
Allocator::Allocator() : allocation_(reinterpret_cast<void*>(alignment)) {}

Buffers Allocator::matrices(int count, Type type, std::int64_t rows, std::int64_t cols,
                            bool column_major) {
  if (column_major) std::swap(rows, cols);
  const std::int64_t line_bytes = padded_line_bytes(cols * size_of(type));
  const View lines = View::row_major(allocation_, type, rows, cols, line_bytes / size_of(type));
  return take(count, column_major ? lines.transposed() : lines, rows * line_bytes);
}

Buffers Allocator::tight_matrices(int count, Type type, std::int64_t rows, std::int64_t cols,
                                  bool column_major) {
  Buffers buffers = matrices(count, type, rows, cols, column_major);
  const std::int64_t length = column_major ? rows : cols;
  if (length > 1) (column_major ? buffers.shape.col_stride : buffers.shape.row_stride) = length;
  return buffers;
}

Buffers Allocator::arrays(int count, std::int64_t bytes) {
  return take(count, View::row_major(allocation_, Type::i8, 1, bytes, bytes), bytes);
}

void Allocator::expect_download(std::int64_t bytes) {
  largest_download_ = std::max(largest_download_, bytes);
}

Buffers Allocator::take(int count, const View& shape, std::int64_t bytes) {
  const Buffers buffers{shape, count, bytes_, round_up(bytes, alignment)};
  bytes_ += count * buffers.bytes_each;
  return buffers;
}

}  // namespace mm
