// What divides a product into parts that differ: groups, and blocks with scales of their own. Plain
// data, so a kernel can take it.
#pragma once

#include <cstdint>

#include "core/view.hpp"

namespace mm {

// In the order of the public codes.
enum class Along : std::uint8_t { m, n, k };

// Matrix g of the batch has only the rows, columns or terms from the end of group g - 1 to its own.
// An end counts as no less than 0 or any before it, and as no more than the side's length.
//
// Along m or n, dst and the addend are the same matrix for all groups. What lies past the last end
// goes with the last group, but has no terms.
struct Groups {
  const void* ends = nullptr;  // In the device's memory, or null if there are no groups.
  std::int32_t stride = 0;     // In elements.
  bool wide = false;           // Whether they are i64, and not i32.
  Along along = Along::m;

  [[nodiscard]] MM_HOST_DEVICE bool any() const { return ends != nullptr; }
  [[nodiscard]] MM_HOST_DEVICE bool are(Along side) const { return any() && along == side; }

  // As it is stored, but between these limits.
  [[nodiscard]] MM_HOST_DEVICE std::int64_t end(std::int64_t group, std::int64_t least,
                                                std::int64_t most) const {
    const std::int64_t stored = wide ? static_cast<const std::int64_t*>(ends)[group * stride]
                                     : static_cast<const std::int32_t*>(ends)[group * stride];
    return stored < least ? least : stored > most ? most : stored;
  }

  [[nodiscard]] View view(std::int64_t count) const {
    return {const_cast<void*>(ends), wide ? Type::i64 : Type::i32, 1, any() ? count : 0, 0, stride};
  }

  [[nodiscard]] Groups transposed() const {
    return {ends, stride, wide,
            along == Along::k   ? along
            : along == Along::m ? Along::n
                                : Along::m};
  }
};

// The terms that share a block scale, and the vectors that may.
inline constexpr int scale_block = 128;

// With these, scale_a has a column and scale_b a row for each block of k, or a stride of 0 there.
// They then belong to the sum, and not to the epilogue.
struct ScaleBlocks {
  bool any = false;
  bool of_rows = false;  // Whether a row of scale_a covers a block of A's rows, and not one.
  bool of_cols = false;  // Likewise for scale_b and B's columns.

  [[nodiscard]] ScaleBlocks transposed() const { return {any, of_cols, of_rows}; }
};

// The scales of A's rows or of B's columns, in blocks or not.
struct VectorScales {
  View view;  // Its rows are for vectors, and its columns for blocks of k. Null data means 1.
  int shift;  // From a vector to its row.

  [[nodiscard]] MM_HOST_DEVICE const float* address(std::int64_t vector, std::int64_t block,
                                                    std::int64_t matrix) const {
    return static_cast<const float*>(view.data) + view.offset(vector >> shift, block, matrix);
  }

  [[nodiscard]] MM_HOST_DEVICE float at(std::int64_t vector, std::int64_t block,
                                        std::int64_t matrix) const {
    return view.data != nullptr ? *address(vector, block, matrix) : 1;
  }
};

}  // namespace mm
