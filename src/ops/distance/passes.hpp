// The passes that make distances of a step's product. The rows of their panels are vectors, and are
// contiguous. All their matrices are f32, or all are f64, and that is the `T` of a template.
#pragma once

#include <cmath>
#include <limits>

#include "ops/distance/cancellation.hpp"
#include "ops/distance/pivot.hpp"
#include "stream/execute/pass.hpp"

namespace mm {

template <class T>
MM_HOST_DEVICE T* row_of(const View& matrix, std::int64_t row) {
  return static_cast<T*>(matrix.data) + row * matrix.row_stride;
}

struct FindPivot {
  View vectors;
  View pivot;  // One row.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const { return {vectors, pivot}; }

  template <class T>
  MM_HOST_DEVICE void find(std::int64_t col) const {
    row_of<T>(pivot, 0)[col] = median_of_finite<T>(
        [&](int i) { return row_of<T>(vectors, pivot_sample(i, vectors.rows))[col]; });
  }
};

// shifted = each vector less the pivot.
struct Shift {
  View shifted;
  double* squares;  // Gets the squared length of each of those.
  View vectors;
  View pivot;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {shifted, bytes_of(squares, shifted.rows), vectors, pivot};
  }
};

// Turns the products of two shifted panels into squared distances, and adds those of the block's
// earlier panels. After the last, the block holds its entries.
struct AddDistances {
  struct Side {
    View vectors;           // Before they were shifted.
    const double* squares;  // After.
  };

  View sums;
  Side rows;
  Side cols;
  Triangle triangle;  // Of the sums, that holds anything.
  double* earlier;    // One for each sum, by rows. Null if the only panel is this one.
  bool first;
  bool last;
  bool root;
  bool negate;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {sums,
            rows.vectors,
            cols.vectors,
            bytes_of(rows.squares, sums.rows),
            bytes_of(cols.squares, sums.cols),
            bytes_of(earlier, sums.rows * sums.cols)};
  }

  [[nodiscard]] MM_HOST_DEVICE std::int64_t first_col(std::int64_t row) const {
    return triangle == Triangle::upper ? row : 0;
  }
  [[nodiscard]] MM_HOST_DEVICE std::int64_t end_col(std::int64_t row) const {
    return triangle == Triangle::lower ? row + 1 : sums.cols;
  }

  // The squared distance, from the product of two vectors and the sum of their squared lengths. It
  // is negative if it must be summed from their differences instead: where it cancels, or the
  // product may have left T's range.
  template <class T>
  [[nodiscard]] MM_HOST_DEVICE double estimate(T product, double squares) const {
    using Limits = std::numeric_limits<T>;
    const double least = static_cast<double>(rows.vectors.cols) * Limits::min() / Limits::epsilon();
    const double square = squares - 2 * static_cast<double>(product);
    const double sound = square * most_cancellation >= squares ? square : -1;
    const double in_range = squares < least ? -1 : square == INFINITY ? -1 : sound;
    return std::isnan(squares) ? squares : in_range;
  }

  template <class T>
  [[nodiscard]] MM_HOST_DEVICE T entry(double square) const {
    const auto distance = static_cast<T>(root ? ::sqrt(square) : square);
    return negate ? -distance : distance;
  }
};

}  // namespace mm
