// The classic shared-memory product, on CuTe layouts. A block computes a 128 x 128 tile of C, and
// each of its threads 8 x 8 entries of that. B is handled as its transpose (n x k), so that both
// operands go through the same code. Transposes are only strides.
//
// There is one instance for each type of sum, and elements are decoded at run time. A complex
// product is a real one with twice the columns and twice the k, in which an entry x + iy of A is
// the row (x, y), and one of B is the block (x, y; -y, x).
#include <cute/tensor.hpp>

#include "kernels/common/store.cuh"
#include "kernels/common/tiling.cuh"
#include "kernels/simt/list.hpp"
#include "runtime/cuda.hpp"

namespace mm {
namespace {

using namespace cute;

constexpr int threads = 256;
constexpr int side = 128;
constexpr int depth = 8;

// (side, depth, buffer). The padding puts a warp's stores in different banks, whichever way the
// operand runs.
using SharedLayout =
    Layout<Shape<Int<side>, Int<depth>, _2>, Stride<_1, Int<side + 4>, Int<(side + 4) * depth>>>;

// 16 x 16 threads. Each takes runs of four rows and four columns, which it reads as vectors.
template <class Sum>
__device__ auto make_mma() {
  using RunsOfFour = Layout<Shape<_16, _4>, Stride<_4, _1>>;
  return make_tiled_mma(UniversalFMA<Sum>{}, Layout<Shape<_16, _16, _1>, Stride<_16, _1, _0>>{},
                        Tile<RunsOfFour, RunsOfFour, _1>{});
}

// An element's value, from its bits. Doubles also sum i8, where an i32 could overflow.
__device__ void decode(Type, std::uint32_t bits, std::int32_t& value) {
  value = static_cast<std::int8_t>(bits);
}

__device__ void decode(Type type, std::uint64_t bits, double& value) {
  value = type == Type::i8 ? static_cast<std::int8_t>(bits) : __longlong_as_double(bits);
}

__device__ void decode(Type type, std::uint32_t bits, float& value) {
  if (type == Type::e4m3) {
    value = __half2float(__nv_cvt_fp8_to_halfraw(bits, __NV_E4M3));
  } else if (type == Type::f16 || type == Type::e5m2) {
    value = __half2float(__ushort_as_half(type == Type::f16 ? bits : bits << 8));
  } else {
    value = __uint_as_float(type == Type::bf16 ? bits << 16 : bits);
  }
}

// One thread's part in moving k-tiles of an operand to shared memory: four rows, 32 apart, of one
// column. Neighbouring threads take neighbours in memory.
template <class Sum>
class Loader {
 public:
  // The rows and columns of a complex operand are counted in the real matrix that stands for it.
  __device__ Loader(const View& view, bool is_b, std::int64_t first_row, std::int64_t matrix) {
    const int thread = static_cast<int>(threadIdx.x);
    row_ = view.runs_along_rows() ? thread / depth : thread % 32;
    col_ = view.runs_along_rows() ? thread % depth : thread / 32;
    const int split_cols = is_complex(view.type) ? 1 : 0;
    const int split_rows = is_b ? split_cols : 0;
    const int odd_row = row_ & split_rows;
    const int odd_col = col_ & split_cols;
    const bool imaginary = odd_row != odd_col;
    negate_ = imaginary && view.conjugate != (is_b && odd_col != 0);
    rows_left_ =
        static_cast<int>(::min((view.rows << split_rows) - first_row, std::int64_t{side})) - row_;
    next_ = static_cast<const char*>(
                view.address((first_row + row_) >> split_rows, col_ >> split_cols, matrix)) +
            (imaginary ? sizeof(Sum) : 0);
    row_bytes_ = (32 >> split_rows) * view.row_stride * size_of(view.type);
    tile_bytes_ = (depth >> split_cols) * view.col_stride * size_of(view.type);
  }

  // Reads the next k-tile into registers. Only an edge pays for bounds checks; it is padded with 0.
  __device__ void fetch(Type type, bool edge, std::int64_t k_left) {
    if (std::is_integral_v<Sum> || is_8_bit(type)) {
      fetch_as<std::uint8_t>(edge, k_left);
    } else if (std::is_same_v<Sum, float> && is_16_bit(type)) {
      fetch_as<std::uint16_t>(edge, k_left);
    } else {
      fetch_as<Bits>(edge, k_left);
    }
    next_ += tile_bytes_;
  }

  template <class SharedTile>
  __device__ void deposit(Type type, SharedTile&& sT) const {  // (side, depth)
    CUTE_UNROLL
    for (int i = 0; i < 4; ++i) {
      Sum value;
      decode(type, held_[i], value);
      sT(row_ + 32 * i, col_) = negate_ ? -value : value;
    }
  }

 private:
  using Bits = std::conditional_t<sizeof(Sum) == 8, std::uint64_t, std::uint32_t>;

  template <class Stored>
  __device__ void fetch_as(bool edge, std::int64_t k_left) {
    const auto read = [&](int i) {
      return *reinterpret_cast<const Stored*>(next_ + i * row_bytes_);
    };
    if (edge) {
      CUTE_UNROLL
      for (int i = 0; i < 4; ++i) held_[i] = 32 * i < rows_left_ && col_ < k_left ? read(i) : 0;
    } else {
      CUTE_UNROLL
      for (int i = 0; i < 4; ++i) held_[i] = read(i);
    }
  }

  const char* next_;
  std::int64_t row_bytes_;
  std::int64_t tile_bytes_;
  int row_;
  int col_;
  int rows_left_;
  bool negate_;
  Bits held_[4];
};

// `col` is a column of the real product, and `before` is the sum to its left.
template <class Sum>
__device__ void store_sum(const Problem& problem, std::int64_t row, std::int64_t col,
                          std::int64_t matrix, Sum before, Sum sum) {
  if constexpr (std::is_floating_point_v<Sum>) {
    if (is_complex(problem.type())) {
      if (col % 2 != 0) store_entry(problem, row, col / 2, matrix, ComplexOf<Sum>{before, sum});
      return;
    }
  }
  if (std::is_same_v<Sum, double> && problem.type() == Type::i8) {
    store_entry(problem, row, col, matrix, static_cast<std::int64_t>(sum));
  } else {
    store_entry(problem, row, col, matrix, sum);
  }
}

template <class Sum>
__global__ void __launch_bounds__(threads)
    tiled(Problem problem, Tiling tiling, const std::uint32_t* wanted) {
  if (wanted != nullptr && *wanted == 0) return;
  __shared__ alignas(16) Sum shared[2][cosize_v<SharedLayout> + 4];
  Tensor sA = make_tensor(make_smem_ptr(shared[0]), SharedLayout{});
  Tensor sB = make_tensor(make_smem_ptr(shared[1]), SharedLayout{});
  const View bt = problem.b.transposed();
  const Type type = problem.type();
  const int split = is_complex(type) ? 1 : 0;
  const std::int64_t n = problem.n() << split;

  const auto mma = make_mma<Sum>();
  const auto mine = mma.get_slice(threadIdx.x);
  const Tensor tA = mine.partition_A(sA);  // (1, 8 rows, depth, buffer)
  const Tensor tB = mine.partition_B(sB);  // (1, 8 cols, depth, buffer)
  const Tensor where = mine.partition_C(make_identity_tensor(Shape<Int<side>, Int<side>>{}));

  tiling.for_each([&](const TileOrigin& origin) {
    if (!problem.epilogue.writes(origin.row + side - 1, origin.col >> split) &&
        !problem.epilogue.writes(origin.row, (origin.col + side - 1) >> split)) {
      return;
    }
    const bool edge = origin.row + side > problem.m() || origin.col + side > n;
    Loader<Sum> a(problem.a, false, origin.row, origin.matrix);
    Loader<Sum> b(bt, true, origin.col, origin.matrix);
    const auto fetch = [&](std::int64_t k_left) {
      a.fetch(type, edge || k_left < depth, k_left);
      b.fetch(type, edge || k_left < depth, k_left);
    };

    Tensor sums = make_tensor<Sum>(shape(where));  // (1, 8 rows, 8 cols)
    clear(sums);
    fetch(problem.k() << split);
    int buffer = 0;
    for (std::int64_t k_left = problem.k() << split; k_left > 0; k_left -= depth, buffer ^= 1) {
      // With two buffers one barrier is enough: all threads left this one before the last barrier.
      a.deposit(type, sA(_, _, buffer));
      b.deposit(type, sB(_, _, buffer));
      __syncthreads();
      if (k_left > depth) fetch(k_left - depth);
      CUTE_UNROLL
      for (int k = 0; k < depth; ++k) {
        Tensor rA = make_fragment_like(tA(_, _, k, buffer));
        Tensor rB = make_fragment_like(tB(_, _, k, buffer));
        copy_aligned(tA(_, _, k, buffer), rA);
        copy_aligned(tB(_, _, k, buffer), rB);
        gemm(mma, rA, rB, sums);
      }
    }
    __syncthreads();  // The block's next tile starts with buffer 0 again.

    // An entry at a time, moving the others up: registers cannot be indexed, and unrolling all 64
    // entries takes minutes to compile.
    CUTE_NO_UNROLL
    for (int i = 0; i < size<1>(sums); ++i) {
      const std::int64_t row = origin.row + get<0>(where(0, i, 0));
      Sum before = 0;
      CUTE_NO_UNROLL
      for (int j = 0; j < size<2>(sums); ++j) {
        const std::int64_t col = origin.col + get<1>(where(0, 0, j));
        if (row < problem.m() && col < n) {
          store_sum(problem, row, col, origin.matrix, before, sums(0, 0, 0));
        }
        before = sums(0, 0, 0);
        CUTE_UNROLL
        for (int next = 1; next < size<2>(sums); ++next) sums(0, 0, next - 1) = sums(0, 0, next);
      }
      CUTE_UNROLL
      for (int j = 0; j < size<2>(sums); ++j) {
        CUTE_UNROLL
        for (int next = 1; next < size<1>(sums); ++next) sums(0, next - 1, j) = sums(0, next, j);
      }
    }
  });
}

Tiling tiling_of(const Problem& problem) {
  View real = problem.dst;
  if (is_complex(problem.type())) real.cols *= 2;
  return {real, side, side};
}

bool sums_in_doubles(const Problem& problem) {
  return problem.type() == Type::i8 ? problem.k() > longest_i32_sum
                                    : real_type(problem.type()) == Type::f64;
}

class Tiled final : public Operation {
 public:
  Tiled()
      : Operation({.name = "tiled",
                   .summary = "shared-memory tiles, any type and strides",
                   .fuses = true,
                   .order = Order::scalar}) {}

  Offer offer(const Problem& problem, const Gpu& gpu, const Tactic&) const override {
    if (problem.type() == Type::i8 && problem.k() > std::int64_t{1} << 39) {
      return {.refusal = "its sums of i8 are exact only up to k = 2^39"};
    }
    return {.seconds =
                tiled_seconds(problem, gpu, tiling_of(problem).count(), sums_in_doubles(problem))};
  }

  void launch(const Problem& problem, const Launch& launch) const override {
    const Tiling tiling = tiling_of(problem);
    auto* kernel = sums_in_doubles(problem)     ? tiled<double>
                   : problem.type() == Type::i8 ? tiled<std::int32_t>
                                                : tiled<float>;
    kernel<<<tiling.grid(), threads, 0, launch.stream>>>(problem, tiling,
                                                         condition_in(launch.fused));
    check_cuda(cudaGetLastError(), "launch the tiled kernel");
  }
};

}  // namespace

const Operation& tiled_kernel() {
  static const Tiled kernel;
  return kernel;
}

}  // namespace mm
