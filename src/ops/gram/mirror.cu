#include "ops/gram/mirror.hpp"

#include "kernels/passes/entrywise.cuh"

namespace mm {
namespace {

using namespace entrywise;

// `lines` runs along its rows. Its lower triangle is written if `downwards`, and else its upper.
template <class Entry>
__global__ void __launch_bounds__(threads) mirror(View lines, bool downwards, Tiling tiling) {
  follow_prerequisite();
  __shared__ Entry tile[tile_side][tile_side + 1];
  const int fast = static_cast<int>(threadIdx.x) % tile_side;
  const int slow = static_cast<int>(threadIdx.x) / tile_side;
  const auto is_written = [&](std::int64_t row, std::int64_t col) {
    return row < lines.rows && col < lines.cols && (downwards ? col <= row : col >= row);
  };
  tiling.for_each([&](const TileOrigin& origin) {
    if (!is_written(origin.row, origin.col)) return;
#pragma unroll
    for (int i = slow; i < tile_side; i += threads / tile_side) {
      if (!is_written(origin.row + fast, origin.col + i)) continue;
      tile[fast][i] = element_at<Entry>(lines, lines.offset(origin.col + i, origin.row + fast));
    }
    __syncthreads();
#pragma unroll
    for (int i = slow; i < tile_side; i += threads / tile_side) {
      const std::int64_t row = origin.row + i;
      const std::int64_t col = origin.col + fast;
      if (!is_written(row, col)) continue;
      Entry entry = tile[i][fast];
      if constexpr (is_complex_number<Entry>)
        entry.imag = row == col ? entry.real - entry.real : -entry.imag;
      element_at<Entry>(lines, lines.offset(row, col)) = entry;
    }
    __syncthreads();
  });
}

// Real entries move as plain bits.
auto* mirror_for(Type type) {
  if (type == Type::c64) return mirror<ComplexOf<float>>;
  if (type == Type::c128) return mirror<ComplexOf<double>>;
  if (size_of(type) == 2) return mirror<std::uint16_t>;
  return size_of(type) == 4 ? mirror<std::uint32_t> : mirror<std::uint64_t>;
}

}  // namespace

void Mirror::launch(cudaStream_t stream) const {
  if (square.empty()) return;
  const bool by_rows = square.runs_along_rows();
  const Tiling tiling(square, tile_side, tile_side);
  launch_dependent(mirror_for(square.type), tiling.grid(), threads, 0, stream,
                   by_rows ? square : square.transposed(), by_rows, tiling);
}

}  // namespace mm
