#include "ops/distance/passes.hpp"

#include "kernels/common/warp.cuh"
#include "kernels/passes/entrywise.cuh"

namespace mm {
namespace {

using entrywise::threads;

constexpr int warps = threads / 32;

__device__ double total_over_warp(double part) {
  return joined_over_warp(part, [](double x, double y) { return x + y; });
}

// No side of a panel is so long that a grid could not cover it.
unsigned grid_for(std::int64_t count, int each) {
  return static_cast<unsigned>(ceil_div(count, each));
}

template <class T>
__global__ void __launch_bounds__(threads) find_pivot(FindPivot pass) {
  follow_prerequisite();
  const std::int64_t col = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (col < pass.pivot.cols) pass.find<T>(col);
}

// A warp has a vector.
template <class T>
__global__ void __launch_bounds__(threads) shift_vectors(Shift shift) {
  follow_prerequisite();
  const std::int64_t row = std::int64_t{blockIdx.x} * warps + threadIdx.x / 32;
  if (row >= shift.shifted.rows) return;
  double squares = 0;
  for (std::int64_t l = lane(); l < shift.shifted.cols; l += 32) {
    const T x = row_of<T>(shift.vectors, row)[l] - row_of<T>(shift.pivot, 0)[l];
    row_of<T>(shift.shifted, row)[l] = x;
    squares += static_cast<double>(x) * x;
  }
  squares = total_over_warp(squares);
  if (lane() == 0) shift.squares[row] = squares;
}

// The whole warp calls it for one pair.
template <class T>
__device__ double squared_distance(const T* x, const T* y, std::int64_t length) {
  double sum = 0;
  for (std::int64_t l = lane(); l < length; l += 32) {
    const double difference = static_cast<double>(x[l]) - y[l];
    sum += difference * difference;
  }
  return total_over_warp(sum);
}

// A warp has one row of a tile, and takes 32 of its entries at a time.
template <class T>
__global__ void __launch_bounds__(threads) add_distances(AddDistances add, Tiling tiling) {
  follow_prerequisite();
  tiling.for_each([&](const TileOrigin& origin) {
    const std::int64_t row = origin.row + threadIdx.x / 32;
    if (row >= add.sums.rows) return;
    T* sums = row_of<T>(add.sums, row);
    const std::int64_t end = std::min(origin.col + tiling.width(), add.end_col(row));
    for (std::int64_t left = origin.col; left < end; left += 32) {
      const std::int64_t col = left + lane();
      const bool inside = col >= add.first_col(row) && col < end;
      double square =
          inside ? add.estimate(sums[col], add.rows.squares[row] + add.cols.squares[col]) : 0;
      for (unsigned doubtful = __ballot_sync(~0U, square < 0); doubtful != 0;
           doubtful &= doubtful - 1) {
        const int owner = __ffs(static_cast<int>(doubtful)) - 1;
        const double summed =
            squared_distance(row_of<T>(add.rows.vectors, row),
                             row_of<T>(add.cols.vectors, left + owner), add.rows.vectors.cols);
        if (lane() == owner) square = summed;
      }
      const std::int64_t at = row * add.sums.cols + col;
      if (inside && !add.first) square += add.earlier[at];
      if (inside && add.last) sums[col] = add.entry<T>(square);
      if (inside && !add.last) add.earlier[at] = square;
    }
  });
}

}  // namespace

void FindPivot::launch(cudaStream_t stream) const {
  auto* kernel = pivot.type == Type::f64 ? find_pivot<double> : find_pivot<float>;
  launch_dependent(kernel, grid_for(pivot.cols, threads), threads, 0, stream, *this);
}

void Shift::launch(cudaStream_t stream) const {
  auto* kernel = shifted.type == Type::f64 ? shift_vectors<double> : shift_vectors<float>;
  launch_dependent(kernel, grid_for(shifted.rows, warps), threads, 0, stream, *this);
}

void AddDistances::launch(cudaStream_t stream) const {
  const Tiling tiling(sums, warps, 256);
  auto* kernel = sums.type == Type::f64 ? add_distances<double> : add_distances<float>;
  launch_dependent(kernel, tiling.grid(), threads, 0, stream, *this, tiling);
}

}  // namespace mm
