// The one description of a product that every device and kernel takes:
//
//   dst = alpha * a * b + beta * addend
//
// If dst is an integer, so are the addend, alpha and beta, and all arithmetic wraps in dst's type.
// A complex view is aligned only like its parts.
#pragma once

#include <bit>
#include <cstdint>

#include "core/epilogue.hpp"
#include "core/groups.hpp"
#include "core/scalar.hpp"
#include "core/view.hpp"

namespace mm {

// The lines of dst whose bits may not depend on the other lines, or on how many there are.
enum class Invariant : std::uint8_t { none, rows, cols };

struct Problem {
  View a;       // m x k. All four views have dst's batch count; a stride of 0 broadcasts.
  View b;       // k x n, of a's type.
  View addend;  // m x n, of any type that dst could have. Not read when beta is 0.
  View dst;     // m x n; see is_output_of. It is the addend, or shares no element with any input.
  Scalar alpha = 1;
  Scalar beta = 0;
  Precision precision = Precision::automatic;

  // Set when dst holds partial sums that will be rounded to a's type in the end. They then need
  // only that type's accuracy, which allows a faster kernel.
  bool rounded_later = false;

  Epilogue epilogue{};

  // A way to save work, which a device or a kernel is free to ignore. Other entries may be given
  // any value that the epilogue allows.
  Needed needed{};

  // A problem with either of these is segmented. It has operations of its own, and no triangle.
  Groups groups{};
  ScaleBlocks blocks{};

  Invariant invariant = Invariant::none;

  [[nodiscard]] bool is_segmented() const { return groups.any() || blocks.any; }

  [[nodiscard]] MM_HOST_DEVICE std::int64_t m() const { return dst.rows; }
  [[nodiscard]] MM_HOST_DEVICE std::int64_t n() const { return dst.cols; }
  [[nodiscard]] MM_HOST_DEVICE std::int64_t k() const { return a.cols; }
  [[nodiscard]] MM_HOST_DEVICE std::int64_t batch() const { return dst.batch; }
  [[nodiscard]] MM_HOST_DEVICE Type type() const { return a.type; }

  // The type that the result is rounded to in the end.
  [[nodiscard]] Type final_type() const { return rounded_later ? a.type : dst.type; }

  [[nodiscard]] double flops() const {
    return 2.0 * static_cast<double>(m()) * static_cast<double>(n()) * static_cast<double>(k()) *
           static_cast<double>(groups.any() ? 1 : batch());
  }

  // The same product with the operands swapped: dst^T = b^T * a^T.
  [[nodiscard]] Problem transposed() const {
    Problem swapped = *this;
    swapped.a = b.transposed();
    swapped.b = a.transposed();
    swapped.addend = addend.transposed();
    swapped.dst = dst.transposed();
    swapped.epilogue = epilogue.transposed();
    swapped.needed = needed.transposed();
    swapped.groups = groups.transposed();
    swapped.blocks = blocks.transposed();
    if (invariant != Invariant::none)
      swapped.invariant = invariant == Invariant::rows ? Invariant::cols : Invariant::rows;
    return swapped;
  }

  [[nodiscard]] VectorScales scales_of_a() const {
    return {epilogue.scale_a, blocks.of_rows ? std::countr_zero(unsigned{scale_block}) : 0};
  }
  [[nodiscard]] VectorScales scales_of_b() const { return transposed().scales_of_a(); }

  // For whatever has applied the scales itself.
  [[nodiscard]] Problem unscaled() const {
    Problem rest = *this;
    rest.epilogue.scale_a = rest.epilogue.scale_b = {};
    rest.blocks = {};
    return rest;
  }

  // The product that forms a block of dst, and the one that forms some matrices of the batch.
  // Neither is for a segmented one.
  [[nodiscard]] Problem block(std::int64_t row, std::int64_t col, std::int64_t height,
                              std::int64_t width) const;
  [[nodiscard]] Problem matrices(std::int64_t first, std::int64_t count) const;
};

// alpha or beta, rounded to the finish type.
Scalar rounded_for(Scalar scalar, Type input, Type output);

// The form that devices and kernels are given:
//  - dst runs along its rows (so a vector is a row);
//  - the stride of an axis of length one is 0;
//  - alpha and beta are exact in the finish type;
//  - if alpha is 0, k is 0, and if k is 0, alpha is 0 and there are no scales;
//  - if beta is 0, the addend is dst;
//  - if the epilogue has a triangle, only that is needed.
Problem normalized(Problem problem);

}  // namespace mm
