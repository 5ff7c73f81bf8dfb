// The spots of C that the probe tries. Their sums take many slow reads, so they are formed beside
// the split, before the scales are known, and in f64, where no product of two f32 can overflow.
#pragma once

#include "algorithms/split/split.hpp"
#include "algorithms/spread.cuh"

namespace mm::split {

// Block i has spot i.
class Spot {
 public:
  __device__ Spot(const Side& a, const Side& b, std::int64_t batch)
      : matrix(spread(Axis::matrix, blockIdx.x, batch)),
        a_(a),
        b_(b),
        top_(spread(Axis::row, blockIdx.x, a.vectors.rows) / spot_side * spot_side),
        left_(spread(Axis::col, blockIdx.x, b.vectors.rows) / spot_side * spot_side) {}

  __device__ int row(int entry) const {
    return min(top_ + entry / spot_side, static_cast<int>(a_.vectors.rows) - 1);
  }
  __device__ int col(int entry) const {
    return min(left_ + entry % spot_side, static_cast<int>(b_.vectors.rows) - 1);
  }

  // By the whole block. A warp takes one entry of each vector for each of 32 / spot_side terms, so
  // that it reads whole sectors whichever way the operands lie.
  template <int threads>
  __device__ void form_sums(double* totals) const {
    constexpr int longest = 8192;  // Of a longer k, the rest is taken to be like this much.
    constexpr int in_flight = 16;
    constexpr int terms = threads / spot_side;
    const int own = static_cast<int>(threadIdx.x) % spot_side;
    const auto* x = static_cast<const float*>(
        a_.vectors.address(row(own * spot_side), 0, a_.own_matrix(matrix)));
    const auto* y =
        static_cast<const float*>(b_.vectors.address(col(own), 0, b_.own_matrix(matrix)));
    const auto k = static_cast<int>(a_.vectors.cols);
    const int depth = min(k, longest);
    double sums[spot_side] = {};  // Of row `own`; sum j is in column own ^ j.
#pragma unroll 1
    for (int first = 0; first < depth; first += in_flight * terms) {
      float xs[in_flight];
      float ys[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const int term = first + i * terms + static_cast<int>(threadIdx.x) / spot_side;
        xs[i] = term < depth ? x[term * a_.vectors.col_stride] : 0;
        ys[i] = term < depth ? y[term * b_.vectors.col_stride] : 0;
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
#pragma unroll
        for (int j = 0; j < spot_side; ++j)
          sums[j] += double{xs[i]} * double{__shfl_xor_sync(~0U, ys[i], j)};
      }
    }

    __shared__ double of_warps[threads / 32][spot_side * spot_side];
#pragma unroll
    for (int j = 0; j < spot_side; ++j) {
      for (int lanes = 16; lanes >= spot_side; lanes /= 2)
        sums[j] += __shfl_xor_sync(~0U, sums[j], lanes);
      if (threadIdx.x % 32 < spot_side)
        of_warps[threadIdx.x / 32][own * spot_side + (own ^ j)] = sums[j];
    }
    __syncthreads();
    if (threadIdx.x >= spot_side * spot_side) return;
    double total = 0;
    for (const auto& of_warp : of_warps) total += of_warp[threadIdx.x];
    totals[threadIdx.x] =
        total * __fsqrt_rn(__fdividef(static_cast<float>(k), static_cast<float>(depth)));
  }

  int matrix;

 private:
  const Side& a_;
  const Side& b_;
  int top_;
  int left_;
};

}  // namespace mm::split
