// Writes runs of neighbouring entries, for kernels whose time is mostly latency.
#pragma once

#include "kernels/element.cuh"
#include "kernels/runs.hpp"

namespace mm {

template <class T, int count>
struct alignas(count * sizeof(T) < 16 ? count * sizeof(T) : 16) Run {
  T at[count];

  __device__ Run& operator+=(const Run& other) {
#pragma unroll
    for (int i = 0; i < count; ++i) at[i] += other.at[i];
    return *this;
  }
};

// Leaves the remainder in `value`. It is exact below 2^20, and much quicker than integer division.
__device__ inline int divide(int& value, int divisor) {
  const int quotient =
      __float2int_rz(__fdividef(static_cast<float>(value) + 0.5F, static_cast<float>(divisor)));
  value -= quotient * divisor;
  return quotient;
}

// Calls take(row, col, read(row, col)) for this thread's runs of a tile, of which a row has no more
// than there are threads. A thread keeps to one column, and reads `batch` runs before it takes any.
template <int length, int batch, class Read, class Take>
__device__ void for_each_run(int rows, int cols, int thread, int threads, Read&& read,
                             Take&& take) {
  const int runs = (cols + length - 1) / length;
  const int step = divide(threads, runs);
  int row = divide(thread, runs);
  const int col = length * thread;
  if (row >= step) return;
  if constexpr (batch > 1) {
#pragma unroll 1
    for (; row + (batch - 1) * step < rows; row += batch * step) {
      decltype(read(row, col)) values[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) values[i] = read(row + i * step, col);
#pragma unroll
      for (int i = 0; i < batch; ++i) take(row + i * step, col, values[i]);
    }
  }
#pragma unroll 1
  for (; row < rows; row += step) take(row, col, read(row, col));
}

// Calls loop(length, batch, write) once, with the longest std::integral_constant that `finishing`
// allows, and another for how many writes are worth unrolling.
// write(row, col, sums) finishes a Run of that many sums of one matrix. Sum is float, or unsigned
// for i8. So the choices are made outside the caller's loop.
template <class Sum, class Loop>
__device__ void with_writer(const Problem& problem, Finishing finishing, int matrix, Loop&& loop) {
  constexpr std::integral_constant<int, 1> one;
  constexpr std::integral_constant<int, 4> four;
  const View& dst = problem.dst;
  const auto plainly = [&]<class T>(T) {
    const auto alpha = static_cast<Sum>(problem.alpha.real);
    T* const first = static_cast<T*>(dst.data) + matrix * dst.batch_stride;
    const auto write = [&]<int count>(int row, int col, const Run<Sum, count>& sums) {
      Run<T, count> values;
#pragma unroll
      for (int i = 0; i < count; ++i) values.at[i] = static_cast<T>(alpha * sums.at[i]);
      *reinterpret_cast<Run<T, count>*>(first + dst.offset(row, col)) = values;
    };
    if (finishing == Finishing::quads) return loop(four, four, write);
    loop(one, four, write);
  };
  if (finishing == Finishing::general) {
    using Signed = std::conditional_t<std::is_integral_v<Sum>, std::int32_t, Sum>;
    loop(one, one, [&](int row, int col, const Run<Sum, 1>& sums) {
      finish_entry(problem, row, col, matrix, static_cast<Signed>(sums.at[0]));
    });
  } else if constexpr (std::is_integral_v<Sum>) {
    plainly(Sum{});
  } else if (dst.type == Type::f16) {
    plainly(__half{});
  } else if (dst.type == Type::bf16) {
    plainly(__nv_bfloat16{});
  } else {
    plainly(float{});
  }
}

}  // namespace mm
