// Lets a product leave out the parts of an f32 dst in which a selection would find nothing, which
// saves writing them and reading them back. Plain data, so a kernel can take it.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace mm {

struct Screen {
  static constexpr int run_cols = 64;

  // A byte for each run of each row. After the product, it is nonzero if the run was left out.
  std::uint8_t* skipped = nullptr;
  std::int64_t pitch = 0;

  // An entry is of no interest if it is NaN or below its row's floor. A NaN floor lets all through.
  const double* floors = nullptr;  // In device memory. If it is null, all rows have `floor`.
  std::int64_t floor_stride = 0;
  double floor = 0;
  bool absolute = false;  // Whether entries and `floors` count by magnitude.

  [[nodiscard]] MM_HOST_DEVICE std::uint8_t& mark(std::int64_t row, std::int64_t col) const {
    return skipped[row * pitch + col / run_cols];
  }
};

}  // namespace mm
