// How the split cuts an operand into slabs, one for each block, and reads them.
#pragma once

#include <bit>

#include "algorithms/split/split.hpp"

namespace mm::split {

inline constexpr int warps = 8;
inline constexpr int threads = 32 * warps;
inline constexpr int reads = 8;         // Quads of entries that a thread has in flight.
inline constexpr int read_width = 128;  // Entries of a line that a warp reads at once.
inline constexpr int warp_entries = reads * read_width;

// One operand, in slabs of 8192 entries. Where lines are vectors, a warp takes 1024 entries of one
// line. Otherwise it takes 128 vectors on 8 lines, and the block on 64. The slabs that cover one
// group of vectors are numbered in a row.
struct Sweep {
  Side side;
  int operand;  // 0 for A, and 1 for B.
  View lines;
  bool by_quads;       // Whether four neighbours can be read as one.
  bool holds_vectors;  // Whether a slab has all of its vectors' entries.
  int sharing = 0;     // If so, 2 to this power of warps take turns along each.
  unsigned group_slabs = 1;
  unsigned groups;  // In each matrix.
  unsigned slabs;

  Sweep(const Side& given, int which)
      : side(given),
        operand(which),
        lines(side.along_k ? side.vectors : side.vectors.transposed()),
        by_quads(lines.col_stride == 1 && lines.row_stride % 4 == 0 &&
                 lines.batch_stride % 4 == 0 &&
                 reinterpret_cast<std::uintptr_t>(lines.data) % 16 == 0),
        holds_vectors(side.along_k && side.vectors.cols <= warps * warp_entries) {
    const auto depth = static_cast<unsigned>(
        ceil_div(side.vectors.cols, side.along_k ? warp_entries : warps * reads));
    if (holds_vectors) {
      sharing = std::bit_width(depth - 1);
    } else {
      group_slabs = depth;
    }
    groups = static_cast<unsigned>(
        ceil_div(side.vectors.rows, side.along_k ? warps >> sharing : read_width));
    slabs = group_slabs * groups * static_cast<unsigned>(lines.batch);
  }

  [[nodiscard]] __device__ std::uint32_t* measured(unsigned slab) const {
    return side.measured + slab / group_slabs;
  }
};
static_assert(warps >= smallest_group);

// A thread's entries of a slab; those outside the operand are 0.
template <bool along_k, bool last_use>
struct Share {
  __device__ Share(const Sweep& sweep, unsigned slab) : step(read_width << sweep.sharing) {
    const int warp = static_cast<int>(threadIdx.x / 32);
    const auto group = static_cast<int>(slab / sweep.group_slabs % sweep.groups);
    const auto depth = static_cast<int>(slab % sweep.group_slabs);
    const int turn = warp & ((1 << sweep.sharing) - 1);
    matrix = static_cast<int>(slab / sweep.group_slabs / sweep.groups);
    first_line = along_k ? group * (warps >> sweep.sharing) + (warp >> sweep.sharing)
                         : (depth * warps + warp) * reads;
    first_place = (along_k ? depth * reads + turn : group) * read_width +
                  static_cast<int>(threadIdx.x % 32) * 4;
    const View& lines = sweep.lines;
    const auto rows = static_cast<int>(lines.rows);
    const auto cols = static_cast<int>(lines.cols);
    const float* first =
        static_cast<const float*>(lines.data) + lines.offset(first_line, first_place, matrix);
    const std::int64_t stride = along_k ? step * lines.col_stride : lines.row_stride;
    if (sweep.by_quads && (cols % 4 == 0 || place(reads - 1) + 4 <= cols)) {
#pragma unroll
      for (int i = 0; i < reads; ++i) {
        const auto* quad = reinterpret_cast<const float4*>(first + i * stride);
        auto& to = *reinterpret_cast<float4*>(value[i]);
        to = {};
        if (line(i) < rows && place(i) < cols) to = last_use ? __ldcs(quad) : __ldcg(quad);
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < reads; ++i, first += stride) {
      const int inside = line(i) < rows ? cols - place(i) : 0;
      const float* from = first;
#pragma unroll
      for (int e = 0; e < 4; ++e, from += lines.col_stride) value[i][e] = e < inside ? *from : 0;
    }
  }

  __device__ int line(int i) const { return first_line + (along_k ? 0 : i); }
  __device__ int place(int i) const { return first_place + (along_k ? i * step : 0); }

  // The vector that holds the first entry of each quad.
  __device__ int first_vector() const { return along_k ? first_line : first_place; }

  int step;  // Between its quads, along k.
  int matrix;
  int first_line;
  int first_place;
  alignas(16) float value[reads][4];
};

}  // namespace mm::split
