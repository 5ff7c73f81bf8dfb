#include "ops/distance/passes.hpp"

#include <algorithm>

#include "core/clones.hpp"
#include "cpu/share.hpp"

namespace mm {
namespace {

// Entries of a row that are finished at a time.
constexpr std::int64_t stretch = 512;

template <class T>
void shift_row(const Shift& shift, std::int64_t row) {
  const T* from = row_of<T>(shift.vectors, row);
  const T* pivot = row_of<T>(shift.pivot, 0);
  T* to = row_of<T>(shift.shifted, row);
  const std::int64_t length = shift.shifted.cols;
  double squares = 0;
#pragma omp simd reduction(+ : squares)
  for (std::int64_t l = 0; l < length; ++l) {
    const T x = from[l] - pivot[l];
    to[l] = x;
    squares += static_cast<double>(x) * x;
  }
  shift.squares[row] = squares;
}

template <class T>
double squared_distance(const T* x, const T* y, std::int64_t length) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::int64_t l = 0; l < length; ++l) {
    const double difference = static_cast<double>(x[l]) - y[l];
    sum += difference * difference;
  }
  return sum;
}

// It takes a copy of the pass, which no store to a sum can then change.
template <class T>
void add_stretch(const AddDistances add, std::int64_t row, std::int64_t col, std::int64_t count) {
  T* sums = row_of<T>(add.sums, row) + col;
  const double of_row = add.rows.squares[row];
  std::array<double, stretch> squares;
  std::int64_t doubtful = 0;
  for (std::int64_t j = 0; j < count; ++j) {
    squares[j] = add.estimate(sums[j], of_row + add.cols.squares[col + j]);
    doubtful += squares[j] < 0 ? 1 : 0;
  }
  for (std::int64_t j = 0; doubtful > 0; ++j) {
    if (!(squares[j] < 0)) continue;
    squares[j] = squared_distance(row_of<T>(add.rows.vectors, row),
                                  row_of<T>(add.cols.vectors, col + j), add.rows.vectors.cols);
    --doubtful;
  }
  const std::int64_t at = row * add.sums.cols + col;
  for (std::int64_t j = 0; !add.first && j < count; ++j) squares[j] += add.earlier[at + j];
  if (add.last) {
    for (std::int64_t j = 0; j < count; ++j) sums[j] = add.entry<T>(squares[j]);
  } else {
    std::copy_n(squares.begin(), count, add.earlier + at);
  }
}

MM_CLONED void shift_any_row(const Shift& shift, std::int64_t row) {
  shift.shifted.type == Type::f64 ? shift_row<double>(shift, row) : shift_row<float>(shift, row);
}

MM_CLONED void add_any_stretch(const AddDistances& add, std::int64_t row, std::int64_t left) {
  const std::int64_t col = std::max(left, add.first_col(row));
  const std::int64_t count = std::min(left + stretch, add.end_col(row)) - col;
  if (count <= 0) return;
  add.sums.type == Type::f64 ? add_stretch<double>(add, row, col, count)
                             : add_stretch<float>(add, row, col, count);
}

}  // namespace

void FindPivot::run() const {
  for (std::int64_t col = 0; col < pivot.cols; ++col) {
    pivot.type == Type::f64 ? find<double>(col) : find<float>(col);
  }
}

void Shift::run() const {
  share(0, shifted.rows, shifted.cols, [&](std::int64_t row) { shift_any_row(*this, row); });
}

void AddDistances::run() const {
  const std::int64_t across = ceil_div(sums.cols, stretch);
  share(0, sums.rows * across, sums.cols / across, [&](std::int64_t index) {
    add_any_stretch(*this, index / across, index % across * stretch);
  });
}

}  // namespace mm
