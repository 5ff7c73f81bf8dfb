// Passes a view through a small buffer, for code that handles only plain rows of one type.
#pragma once

#include <algorithm>
#include <array>

#include "io/source.hpp"

namespace mm {

// Whether each row of the view is one run of bytes in the stored type.
inline bool has_plain_rows(const View& view, Type stored) {
  return view.type == stored && (view.col_stride == 1 || view.cols == 1);
}

// Calls visit(tile, top, left) for tiles that cover a view, each a row-major buffer of `type` on
// the stack. A view that runs down its columns gets tall tiles, so its cache lines are filled.
template <class Visit>
void for_each_scratch_tile(const View& view, Type type, Visit visit) {
  alignas(64) std::array<char, source_scratch_bytes> scratch;
  const std::int64_t capacity = std::int64_t{source_scratch_bytes} / size_of(type);
  const std::int64_t least_height =
      view.runs_along_rows() ? 1 : std::min<std::int64_t>(view.rows, 32);
  const std::int64_t width = std::min(view.cols, capacity / least_height);
  const std::int64_t height = capacity / width;
  for (std::int64_t top = 0; top < view.rows; top += height) {
    for (std::int64_t left = 0; left < view.cols; left += width) {
      const std::int64_t cols = std::min(width, view.cols - left);
      visit(View::row_major(scratch.data(), type, std::min(height, view.rows - top), cols, cols),
            top, left);
    }
  }
}

}  // namespace mm
