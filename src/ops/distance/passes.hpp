// The passes that make distances of a step's product. The rows of their panels are vectors, and are
// contiguous. All their matrices are f32, or all are f64, and that is the `T` of a template.
#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "ops/distance/cancellation.hpp"
#include "stream/execute/pass.hpp"

namespace mm {

template <class T>
MM_HOST_DEVICE T* row_of(const View& matrix, std::int64_t row) {
  return static_cast<T*>(matrix.data) + row * matrix.row_stride;
}

// Finds a point among a panel's vectors: in each column, the median of the finite entries of some
// rows. An outlier does not move it, and integers stay integers about it.
struct FindPivot {
  View vectors;
  View pivot;  // One row.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const { return {vectors, pivot}; }

  template <class T>
  MM_HOST_DEVICE void find(std::int64_t col) const {
    constexpr int samples = 9;
    std::array<T, samples> entries{};
    int finite = 0;
    for (int i = 0; i < samples; ++i) {
      const T x = row_of<T>(vectors, (2 * i + 1) * vectors.rows / samples / 2)[col];
      entries[i] = std::isfinite(x) ? x : std::numeric_limits<T>::quiet_NaN();
      finite += std::isfinite(x) ? 1 : 0;
    }
    T median = 0;
    for (int i = 0; i < samples; ++i) {
      int below = 0;
      int up_to = 0;
      for (int j = 0; j < samples; ++j) {
        below += entries[j] < entries[i] ? 1 : 0;
        up_to += entries[j] <= entries[i] ? 1 : 0;
      }
      if (below <= finite / 2 && finite / 2 < up_to) median = entries[i];
    }
    row_of<T>(pivot, 0)[col] = median;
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
