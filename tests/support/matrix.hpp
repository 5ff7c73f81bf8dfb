// The values of a batch of matrices, apart from any type, layout or device.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace matmill::test {

using Index = std::int64_t;

struct Extent {
  Index rows = 0;
  Index cols = 0;
  Index batch = 1;

  [[nodiscard]] Index count() const { return rows * cols * batch; }
};

// Dense and row-major. The entries start unset, so that the threads that fill them touch them
// first.
class Matrix {
 public:
  explicit Matrix(Extent extent = {})
      : extent_(extent), values_(std::make_unique_for_overwrite<double[]>(extent.count())) {}

  [[nodiscard]] const Extent& extent() const { return extent_; }

  // A batch of one stands for any number of equal matrices.
  [[nodiscard]] double& operator()(Index row, Index col, Index matrix = 0) const {
    return values_[((extent_.batch == 1 ? 0 : matrix) * extent_.rows + row) * extent_.cols + col];
  }

 private:
  Extent extent_;
  std::unique_ptr<double[]> values_;
};

// Neighbouring entries of one row.
struct Span {
  static constexpr Index longest = 256;
  Index matrix;
  Index row;
  Index begin;
  Index end;
};

// Covers the extent once. Threads share the work if there is enough, at `cost` steps an entry.
void for_each_span(Extent extent, Index cost, const std::function<void(const Span&)>& visit);

// An entry's value, as a pure function of its position.
using Fill = std::function<double(Index row, Index col, Index matrix)>;

Fill constant(double value);
Fill integers(std::uint64_t seed);  // From -3 to 3, with no pattern along any axis.
Fill uniform(std::uint64_t seed);   // In (0, 1).
Fill normal(std::uint64_t seed);
Fill with_entry(Fill fill, Index at_row, Index at_col, double value);

Matrix filled(Extent extent, const Fill& fill);

}  // namespace matmill::test
