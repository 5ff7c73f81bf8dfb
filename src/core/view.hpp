// A batch of strided matrices in some device's memory. Plain data, so a kernel can take it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/type.hpp"

namespace mm {

struct View {
  void* data = nullptr;  // Constness is the public interface's concern; inputs are never written.
  Type type = Type::f32;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t row_stride = 0;  // In elements, like the other strides.
  std::int64_t col_stride = 0;
  std::int64_t batch = 1;
  std::int64_t batch_stride = 0;
  bool conjugate = false;  // Whether entries read as their conjugates. Only for complex inputs.

  static View row_major(void* data, Type type, std::int64_t rows, std::int64_t cols,
                        std::int64_t ld) {
    return {data, type, rows, cols, ld, 1};
  }

  [[nodiscard]] MM_HOST_DEVICE bool empty() const { return rows == 0 || cols == 0 || batch == 0; }

  [[nodiscard]] MM_HOST_DEVICE std::int64_t offset(std::int64_t row, std::int64_t col,
                                                   std::int64_t matrix = 0) const {
    return matrix * batch_stride + row * row_stride + col * col_stride;
  }

  [[nodiscard]] MM_HOST_DEVICE void* address(std::int64_t row, std::int64_t col,
                                             std::int64_t matrix = 0) const {
    return static_cast<char*>(data) + offset(row, col, matrix) * size_of(type);
  }

  [[nodiscard]] MM_HOST_DEVICE View transposed() const {
    return {data, type, cols, rows, col_stride, row_stride, batch, batch_stride, conjugate};
  }

  // The conjugate transpose.
  [[nodiscard]] View adjoint() const {
    View turned = transposed();
    turned.conjugate = is_complex(type) && !conjugate;
    return turned;
  }

  [[nodiscard]] MM_HOST_DEVICE View block(std::int64_t row, std::int64_t col, std::int64_t height,
                                          std::int64_t width) const {
    View part = *this;
    part.data = address(row, col);
    part.rows = height;
    part.cols = width;
    return part;
  }

  [[nodiscard]] MM_HOST_DEVICE View matrix(std::int64_t index) const {
    return {address(0, 0, index), type, rows, cols, row_stride, col_stride, 1, 0, conjugate};
  }

  [[nodiscard]] View matrices(std::int64_t first, std::int64_t count) const {
    View some = *this;
    some.data = address(0, 0, first);
    some.batch = count;
    return some;
  }

  // Whether a step along a row moves less far in memory than a step down a column. An axis of
  // length one has no say.
  [[nodiscard]] MM_HOST_DEVICE bool runs_along_rows() const {
    if (rows == 1 || cols == 1) return rows == 1;
    return (col_stride < 0 ? -col_stride : col_stride) <=
           (row_stride < 0 ? -row_stride : row_stride);
  }

  bool operator==(const View&) const = default;
};

}  // namespace mm
