// Moves a tile's sums to C. Each warp passes its own through shared memory a strip at a time, so
// that stores are coalesced at any alignment and the code for the general case stays a short loop.
#pragma once

#include "kernels/simt/fma/config.cuh"

namespace mm::fma {

struct StripOrigin {
  std::int64_t row;
  std::int64_t col;
  std::int64_t matrix;
};

// Column c of C is column c ^ 1 of a strip. A lane moves `width` neighbouring entries at once.
template <class C, int width>
__device__ void write_strip(const Problem& problem, const typename C::Strip& strip,
                            const StripOrigin& origin) {
  struct alignas(4 * width) Piece {
    float at[width];
  };
  constexpr int lanes_across = C::warp_n / width < 32 ? C::warp_n / width : 32;
  constexpr int rows_at_once = 32 / lanes_across;
  constexpr int pieces = C::is_crowded ? 8 / width : span_m / rows_at_once;
  constexpr int turns_across = C::warp_n / (lanes_across * width);

#pragma unroll 1
  for (int turn = 0; turn < span_m / (pieces * rows_at_once) * turns_across; ++turn) {
    const int top = turn / turns_across * pieces * rows_at_once + C::lane() / lanes_across;
    const int col = (turn % turns_across * lanes_across + C::lane() % lanes_across) * width;
    const std::int64_t rows_left = problem.dst.rows - origin.row - top;
    if (origin.col + col >= problem.dst.cols) continue;
    const auto piece = [&](const View& view, int i) -> Piece& {
      float* first = entry(view, origin.row + top, origin.col + col, origin.matrix);
      return *reinterpret_cast<Piece*>(first + i * rows_at_once * view.row_stride);
    };
    float values[pieces * width];
#pragma unroll
    for (int i = 0; i < pieces; ++i) {
      constexpr int swap_inside = width == 1 ? 0 : 1;
      const Piece sums =
          *reinterpret_cast<const Piece*>(&strip[top + i * rows_at_once][col ^ 1 ^ swap_inside]);
#pragma unroll
      for (int j = 0; j < width; ++j) values[i * width + j] = sums.at[j ^ swap_inside];
    }
    // All loads come before any store, since the addend may be dst.
    apply_epilogue<Scope::linear>(problem, values, [&](const View& view, auto& found) {
#pragma unroll
      for (int i = 0; i < pieces; ++i) {
        const Piece read = i * rows_at_once < rows_left ? piece(view, i) : Piece{};
#pragma unroll
        for (int j = 0; j < width; ++j) found[i * width + j] = read.at[j];
      }
    });
#pragma unroll
    for (int i = 0; i < pieces; ++i) {
      Piece result;
#pragma unroll
      for (int j = 0; j < width; ++j) result.at[j] = values[i * width + j];
      if (i * rows_at_once < rows_left) piece(problem.dst, i) = result;
    }
  }
}

template <class C>
__device__ void store(const Params& params, const Job& job, const Accumulators<C>& sums,
                      typename C::Strip& strip) {
  const Problem& problem = params.problem;
#pragma unroll 1
  for (int index = 0; index < C::quads_m; ++index) {
#pragma unroll
    for (int i = 0; i < 4 * C::quads_m; ++i) {
      if (i / 4 != index) continue;  // Registers take only constant indices.
#pragma unroll
      for (int j = 0; j < C::quads_n; ++j) {
        quad_at(&strip[C::lane_row() + i % 4][C::lane_col() + j * span_n]) =
            swapped_pairs(&sums[i][4 * j]);
      }
    }
    __syncwarp();
    const StripOrigin origin{job.row + C::warp_row() + index * span_m, job.col + C::warp_col(),
                             job.output_matrix};
    if (params.by_quads) {
      write_strip<C, 4>(problem, strip, origin);
    } else {
      write_strip<C, 1>(problem, strip, origin);
    }
    __syncwarp();
  }
}

}  // namespace mm::fma
