#include "stream/transfer/pinning.hpp"

namespace mm {
namespace {

// From the first entry to the last, or 0 unless Queue::copy takes the matrix.
std::size_t span_of(const std::optional<View>& memory, Type type, bool column_major) {
  if (!memory || memory->empty() || memory->type != type || memory->conjugate) return 0;
  const View lines = column_major ? memory->transposed() : *memory;
  if (lines.col_stride != 1 || lines.row_stride < lines.cols ||
      lines.row_stride * size_of(type) > INT32_MAX) {
    return 0;
  }
  return static_cast<std::size_t>((lines.offset(lines.rows - 1, lines.cols - 1) + 1) *
                                  size_of(type));
}

}  // namespace

bool is_pinned(const Device& device, const std::optional<View>& memory, Type type,
               bool column_major) {
  const std::size_t bytes = span_of(memory, type, column_major);
  return bytes > 0 && device.is_pinned(memory.value().data, bytes);
}

}  // namespace mm
