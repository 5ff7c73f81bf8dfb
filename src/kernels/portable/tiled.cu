// The classic shared-memory product, on CuTe layouts. A block computes a 128 x 128 tile of C, and
// each of its threads 8 x 8 entries of that. B is handled as its transpose (n x k), so that both
// operands go through the same code. Transposes are only strides.
#include <cute/tensor.hpp>

#include "kernels/cuda.hpp"
#include "kernels/element.cuh"
#include "kernels/portable/entry.hpp"
#include "kernels/tiling.cuh"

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

// One thread's part in moving k-tiles of an operand to shared memory: four rows, 32 apart, of one
// column. Neighbouring threads take neighbours in memory.
template <class T>
class Loader {
 public:
  __device__ Loader(const View& view, std::int64_t first_row, std::int64_t matrix) {
    const int thread = static_cast<int>(threadIdx.x);
    row_ = view.runs_along_rows() ? thread / depth : thread % 32;
    col_ = view.runs_along_rows() ? thread % depth : thread / 32;
    rows_left_ = static_cast<int>(::min(view.rows - first_row, std::int64_t{side})) - row_;
    next_ = static_cast<const T*>(view.data) + view.offset(first_row + row_, col_, matrix);
  }

  // Reads the next k-tile into registers. Only an edge pays for bounds checks; it is padded with 0.
  __device__ void fetch(const View& view, bool edge, std::int64_t k_left) {
    const Tensor gT = make_tensor(make_gmem_ptr(next_), make_layout(_4{}, 32 * view.row_stride));
    if (edge) {
      CUTE_UNROLL
      for (int i = 0; i < 4; ++i) held_[i] = 32 * i < rows_left_ && col_ < k_left ? gT(i) : T(0.0F);
    } else {
      CUTE_UNROLL
      for (int i = 0; i < 4; ++i) held_[i] = gT(i);
    }
    next_ += depth * view.col_stride;
  }

  template <class SharedTile>
  __device__ void deposit(SharedTile&& sT) const {  // (side, depth)
    CUTE_UNROLL
    for (int i = 0; i < 4; ++i) sT(row_ + 32 * i, col_) = static_cast<SumOf<T>>(held_[i]);
  }

 private:
  const T* next_;
  int row_;
  int col_;
  int rows_left_;
  T held_[4];
};

template <class T>
__global__ void __launch_bounds__(threads) tiled(Problem problem, Tiling tiling) {
  using Sum = SumOf<T>;
  __shared__ alignas(16) Sum shared[2][cosize_v<SharedLayout> + 4];
  Tensor sA = make_tensor(make_smem_ptr(shared[0]), SharedLayout{});
  Tensor sB = make_tensor(make_smem_ptr(shared[1]), SharedLayout{});
  const View bt = problem.b.transposed();

  const auto mma = make_mma<Sum>();
  const auto mine = mma.get_slice(threadIdx.x);
  const Tensor tA = mine.partition_A(sA);  // (1, 8 rows, depth, buffer)
  const Tensor tB = mine.partition_B(sB);  // (1, 8 cols, depth, buffer)
  const Tensor where = mine.partition_C(make_identity_tensor(Shape<Int<side>, Int<side>>{}));

  tiling.for_each([&](const TileOrigin& origin) {
    const bool edge = origin.row + side > problem.m() || origin.col + side > problem.n();
    Loader<T> a(problem.a, origin.row, origin.matrix);
    Loader<T> b(bt, origin.col, origin.matrix);
    const auto fetch = [&](std::int64_t k_left) {
      a.fetch(problem.a, edge || k_left < depth, k_left);
      b.fetch(bt, edge || k_left < depth, k_left);
    };

    Tensor sums = make_tensor<Sum>(shape(where));  // (1, 8 rows, 8 cols)
    clear(sums);
    fetch(problem.k());
    int buffer = 0;
    for (std::int64_t k_left = problem.k(); k_left > 0; k_left -= depth, buffer ^= 1) {
      // With two buffers one barrier is enough: all threads left this one before the last barrier.
      a.deposit(sA(_, _, buffer));
      b.deposit(sB(_, _, buffer));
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

    // A row at a time, moving the others up: registers cannot be indexed, and unrolling all 64
    // entries takes minutes to compile.
    CUTE_NO_UNROLL
    for (int i = 0; i < size<1>(sums); ++i) {
      const std::int64_t row = origin.row + get<0>(where(0, i, 0));
      CUTE_UNROLL
      for (int j = 0; j < size<2>(sums); ++j) {
        const std::int64_t col = origin.col + get<1>(where(0, 0, j));
        if (!edge || (row < problem.m() && col < problem.n())) {
          finish_entry(problem, row, col, origin.matrix, sums(0, 0, j));
        }
        CUTE_UNROLL
        for (int next = 1; next < size<1>(sums); ++next) sums(0, next - 1, j) = sums(0, next, j);
      }
    }
  });
}

class Tiled final : public Kernel {
 public:
  const char* name() const override { return "tiled"; }
  const char* summary() const override { return "shared-memory tiles, any type and strides"; }

  Offer offer(const Problem& problem, const Gpu& gpu, std::size_t) const override {
    const std::int64_t waves = ceil_div(Tiling(problem.dst, side, side).count(), gpu.processors);
    const double step_cycles = problem.type() == Type::f64 ? 420 : 220;
    const double tile_cycles = 6000 + static_cast<double>(problem.k()) * step_cycles;
    return {.seconds =
                launch_seconds + static_cast<double>(waves) * tile_cycles / gpu.cycles_per_second};
  }

  void launch(const Problem& problem, const Launch& launch) const override {
    const Tiling tiling(problem.dst, side, side);
    with_device_element(problem.type(), [&]<class T>(T) {
      tiled<T><<<tiling.grid(), threads, 0, launch.stream>>>(problem, tiling);
    });
    check_cuda(cudaGetLastError(), "launch the tiled kernel");
  }
};

}  // namespace

const Kernel& tiled_kernel() {
  static const Tiled kernel;
  return kernel;
}

}  // namespace mm
