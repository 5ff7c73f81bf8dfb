// Views of matrices in memory. Include <matmill/matmill.hpp>.
#pragma once

#include <matmill/cpp/base.hpp>

#include <utility>

namespace matmill {

// A pointer, a type, a shape and strides (in elements). It owns nothing. Entry (i, j) of matrix b
// is element b * batch_stride + i * row_stride + j * col_stride from `data`.
template <class Void>
struct BasicView {
  Void* data = nullptr;
  Type type = Type::automatic;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t row_stride = 0;
  std::int64_t col_stride = 0;
  std::int64_t batch = 1;
  std::int64_t batch_stride = 0;
  bool conjugate = false;

  [[nodiscard]] BasicView transposed() const noexcept {
    BasicView view = *this;
    std::swap(view.rows, view.cols);
    std::swap(view.row_stride, view.col_stride);
    return view;
  }

  [[nodiscard]] BasicView conjugated() const noexcept {
    BasicView view = *this;
    view.conjugate = !conjugate;
    return view;
  }

  // `count` matrices like this one, `stride` elements apart.
  [[nodiscard]] BasicView batched(std::int64_t count, std::int64_t stride) const noexcept {
    BasicView view = *this;
    view.batch = count;
    view.batch_stride = stride;
    return view;
  }

  // The block of height x width entries whose first is (row, col).
  [[nodiscard]] BasicView block(std::int64_t row, std::int64_t col, std::int64_t height,
                                std::int64_t width) const {
    if (row < 0 || col < 0 || height < 0 || width < 0 || height > rows - row ||
        width > cols - col) {
      using std::to_string;
      throw Error(Status::invalid_argument, "a block of " + to_string(height) + " x " +
                                                to_string(width) + " at (" + to_string(row) + ", " +
                                                to_string(col) + ") is not inside a matrix of " +
                                                to_string(rows) + " x " + to_string(cols));
    }
    using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
    BasicView view = *this;
    view.data = static_cast<Byte*>(data) +
                (row * row_stride + col * col_stride) * static_cast<std::int64_t>(size_of(type));
    view.rows = height;
    view.cols = width;
    return view;
  }

  template <class Target>
  operator BasicView<Target>() const noexcept requires std::is_const_v<Target> {
    return {data, type, rows, cols, row_stride, col_stride, batch, batch_stride, conjugate};
  }
};

using View = BasicView<void>;             // Can be an output.
using ConstView = BasicView<const void>;  // Can only be read.

template <Element T>
using ViewOf = std::conditional_t<std::is_const_v<T>, ConstView, View>;

template <Element T>
ViewOf<T> strided(T* data, std::int64_t rows, std::int64_t cols, std::int64_t row_stride,
                  std::int64_t col_stride) noexcept {
  return {data, type_of<T>, rows, cols, row_stride, col_stride};
}

template <Element T>
ViewOf<T> row_major(T* data, std::int64_t rows, std::int64_t cols, std::int64_t ld) noexcept {
  return strided(data, rows, cols, ld, 1);
}

template <Element T>
ViewOf<T> row_major(T* data, std::int64_t rows, std::int64_t cols) noexcept {
  return row_major(data, rows, cols, cols);
}

template <Element T>
ViewOf<T> col_major(T* data, std::int64_t rows, std::int64_t cols, std::int64_t ld) noexcept {
  return strided(data, rows, cols, 1, ld);
}

template <Element T>
ViewOf<T> col_major(T* data, std::int64_t rows, std::int64_t cols) noexcept {
  return col_major(data, rows, cols, rows);
}

namespace detail {

inline matmill_view to_c(const ConstView& view) noexcept {
  return {
      sizeof(matmill_view),   view.data,       static_cast<matmill_type>(view.type),
      view.conjugate ? 1 : 0, view.rows,       view.cols,
      view.row_stride,        view.col_stride, view.batch == 0 ? MATMILL_EMPTY_BATCH : view.batch,
      view.batch_stride};
}

}  // namespace detail
}  // namespace matmill
