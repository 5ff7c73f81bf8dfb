#include "kernels/passes.hpp"

#include "kernels/element.cuh"
#include "kernels/overlapped.cuh"
#include "kernels/tiling.cuh"

namespace mm {
namespace {

constexpr int threads = 256;

// Moves elements of one type as plain bits, so that NaN payloads survive.
template <class Bits>
struct Copy {
  using Value = Bits;
  static __device__ Bits read(const View& view, std::int64_t offset) {
    return static_cast<const Bits*>(view.data)[offset];
  }
  static __device__ void write(const View& view, std::int64_t offset, Bits value) {
    static_cast<Bits*>(view.data)[offset] = value;
  }
};

template <class Wide>
struct Round {
  using Value = Wide;
  static __device__ Wide read(const View& view, std::int64_t offset) {
    return load<Wide>(view, offset);
  }
  static __device__ void write(const View& view, std::int64_t offset, Wide value) {
    store(view, offset, value);
  }
};

// Entries a thread moves at once. All are loaded before any is stored, to keep memory busy.
constexpr int moved_each = 16;
constexpr int turned_side = 64;
static_assert(turned_side * turned_side == threads * moved_each);

// Both views run along their rows.
template <class Move>
__global__ void __launch_bounds__(threads) convert_straight(View dst, View src, Tiling tiling) {
  follow_previous_kernel();
  const int shift = __ffs(tiling.width()) - 1;
  tiling.for_each([&](const TileOrigin& origin) {
    const auto each_entry = [&](auto&& body) {
#pragma unroll
      for (int i = 0; i < moved_each; ++i) {
        const int place = i * threads + static_cast<int>(threadIdx.x);
        const std::int64_t row = origin.row + (place >> shift);
        const std::int64_t col = origin.col + (place & (tiling.width() - 1));
        if (row < dst.rows && col < dst.cols) body(i, row, col);
      }
    };
    typename Move::Value held[moved_each];
    each_entry([&](int i, std::int64_t row, std::int64_t col) {
      held[i] = Move::read(src, src.offset(row, col, origin.matrix));
    });
    each_entry([&](int i, std::int64_t row, std::int64_t col) {
      Move::write(dst, dst.offset(row, col, origin.matrix), held[i]);
    });
  });
}

// dst runs along its rows and src down its columns, so a square tile turns in shared memory.
template <class Move>
__global__ void __launch_bounds__(threads) convert_turned(View dst, View src, Tiling tiling) {
  follow_previous_kernel();
  using Value = typename Move::Value;
  __shared__ Value tile[turned_side][turned_side + (sizeof(Value) < 4 ? 2 : 1)];
  const int fast = static_cast<int>(threadIdx.x) % turned_side;
  const int slow = static_cast<int>(threadIdx.x) / turned_side;
  tiling.for_each([&](const TileOrigin& origin) {
    const auto inside = [&](int row, int col) {
      return origin.row + row < dst.rows && origin.col + col < dst.cols;
    };
#pragma unroll
    for (int col = slow; col < turned_side; col += threads / turned_side) {
      if (!inside(fast, col)) continue;
      tile[fast][col] =
          Move::read(src, src.offset(origin.row + fast, origin.col + col, origin.matrix));
    }
    __syncthreads();
#pragma unroll
    for (int row = slow; row < turned_side; row += threads / turned_side) {
      if (!inside(row, fast)) continue;
      Move::write(dst, dst.offset(origin.row + row, origin.col + fast, origin.matrix),
                  tile[row][fast]);
    }
    __syncthreads();
  });
}

template <class Move>
void launch_move(const View& dst, const View& src, cudaStream_t stream) {
  if (src.runs_along_rows()) {
    const Tiling tiling = Tiling::fitted(dst, threads * moved_each, threads);
    launch_overlapped(convert_straight<Move>, tiling.grid(), threads, 0, stream, dst, src, tiling);
  } else {
    const Tiling tiling(dst, turned_side, turned_side);
    launch_overlapped(convert_turned<Move>, tiling.grid(), threads, 0, stream, dst, src, tiling);
  }
}

// `quads` has a column for each group of four that dst touches; the first starts `skip` before dst.
template <class Wide>
__global__ void __launch_bounds__(threads)
    generate_quads(View dst, View quads, Tiling tiling, Generator generator, std::int64_t first_row,
                   std::int64_t first_quad, int skip) {
  follow_previous_kernel();
  tiling.for_each_entry<4>(quads, [&](std::int64_t row, std::int64_t quad, std::int64_t) {
    const Quad<Wide> drawn = generate_quad<Wide>(generator, first_row + row, first_quad + quad);
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      const std::int64_t col = 4 * quad + lane - skip;
      if (col >= 0 && col < dst.cols) store(dst, dst.offset(row, col), drawn.value[lane]);
    }
  });
}

template <class Sum>
__global__ void __launch_bounds__(threads)
    finish(Problem problem, View sums, int parts, Tiling tiling) {
  follow_previous_kernel();
  tiling.for_each_entry<1>(
      problem.dst, [&](std::int64_t row, std::int64_t col, std::int64_t matrix) {
        const bool zero = parts == 0 && problem.beta == 0;
        const Sum sum = zero ? 0 : sum_of_parts<Sum>(sums, parts, row, col, matrix);
        finish_entry(problem, row, col, matrix, sum);
      });
}

}  // namespace

void launch_convert(const View& dst, const View& src, cudaStream_t stream) {
  if (dst.empty()) return;
  const View to = dst.runs_along_rows() ? dst : dst.transposed();
  const View from = dst.runs_along_rows() ? src : src.transposed();
  if (dst.type == Type::f64 || src.type == Type::f64) {
    launch_move<Round<double>>(to, from, stream);
  } else if (dst.type == src.type && is_16_bit(dst.type)) {
    launch_move<Copy<std::uint16_t>>(to, from, stream);
  } else if (dst.type == src.type) {
    launch_move<Copy<std::uint32_t>>(to, from, stream);
  } else {
    launch_move<Round<float>>(to, from, stream);
  }
}

void launch_generate(const View& dst, const Generator& generator, std::int64_t row,
                     std::int64_t col, cudaStream_t stream) {
  if (dst.empty()) return;
  const int skip = static_cast<int>(col % 4);
  const View quads{.rows = dst.rows, .cols = ceil_div(skip + dst.cols, 4)};
  const Tiling tiling = Tiling::fitted(quads, threads * 4, 64);
  auto* kernel = dst.type == Type::f64 ? generate_quads<double> : generate_quads<float>;
  launch_overlapped(kernel, tiling.grid(), threads, 0, stream, dst, quads, tiling, generator, row,
                    col / 4, skip);
}

void launch_finish(const Problem& problem, const View& sums, int parts, cudaStream_t stream) {
  if (problem.dst.empty()) return;
  const Tiling tiling = Tiling::fitted(problem.dst, threads, threads);
  auto* kernel = problem.type() == Type::f64 ? finish<double> : finish<float>;
  launch_overlapped(kernel, tiling.grid(), threads, 0, stream, problem, sums, parts, tiling);
}

const char* why_kernels_cannot_load() {
  cudaFuncAttributes attributes{};
  if (cudaFuncGetAttributes(&attributes, finish<float>) == cudaSuccess) return nullptr;
  return cudaGetErrorString(cudaGetLastError());
}

}  // namespace mm
