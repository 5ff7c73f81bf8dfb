// What becomes of the products of bytes. Each function takes a warp's 16 rows, as tensor cores of
// any generation leave them.
#pragma once

#include "algorithms/ozaki/ozaki.hpp"
#include "kernels/common/warp.cuh"

namespace mm::ozaki {

static __constant__ const std::array gpu_moduli{moduli<1>, moduli<2>};

// Flags a warp's 16 rows of a tile at one level, and counts the segments that cover those entries.
// The sums are lower bounds on |A| |B|. Returns whether there are any.
template <int count>
__device__ __forceinline__ bool flag_at(int index, const float (&sums)[count], const Strip& whole,
                                        int top, int left) {
  const Level level = whole.findings->tried[index];
  const int lane = mm::lane();
  const int row = top + lane / 4;
  const auto m = static_cast<int>(whole.a.vectors.rows);
  const auto n = static_cast<int>(whole.b.vectors.rows);
  const Weights rows[2] = {whole.a.weights[min(row, m - 1)], whole.a.weights[min(row + 8, m - 1)]};
  int segments = 0;
#pragma unroll
  for (int first = 0; first < count; first += 16) {
    const int col = left + 2 * first;
    std::uint32_t words[2] = {};
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const int place = j / 2 * 8 + j % 2;
      const Weights column = whole.b.weights[min(col + lane % 4 * 2 + place, n - 1)];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (level.flags(sums[first + j / 2 * 4 + 2 * half + j % 2], rows[half], column))
          words[half] |= 1U << place;
      }
    }
    if (!__any_sync(~0U, (words[0] | words[1]) != 0)) continue;
    const std::uint32_t inside = __funnelshift_lc(~0U, 0, max(n - col, 0));
    int flagged_rows = 0;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      std::uint32_t& word = words[half];
      word = row + 8 * half < m ? word << (lane % 4 * 2) & inside : 0;
      word |= __shfl_xor_sync(~0U, word, 1);
      word |= __shfl_xor_sync(~0U, word, 2);
      const bool writes = word != 0 && lane % 4 == 0;
      store_if(writes, &whole.flags.word(index, row + 8 * half, col), word);
      flagged_rows += __popc(__ballot_sync(~0U, writes));
    }
    segments += min(flagged_rows, __popc(warp_or(words[0] | words[1])));
  }
  if (segments > 0 && lane == 0) atomicAdd(&whole.findings->tried[index].segments, segments);
  return __any_sync(~0U, segments > 0);
}

// What one level passes, the next does too.
template <int count>
__device__ __forceinline__ void flag(const float (&sums)[count], const Strip& whole,
                                     const Place& place) {
#pragma unroll 1
  for (int level = 0; level < levels; ++level) {
    if (!flag_at(level, sums, whole, place.row, place.col)) break;
  }
}

template <int count>
__device__ __forceinline__ void store_residues(const std::uint32_t (&sums)[count],
                                               const Strip& strip, const Place& place) {
  const int row = place.row / Cells::rows;
  const int col = place.col / Cells::cols;
  const int plane = strip.halved ? place.matrix / strassen::products : place.matrix;
  const int parts = strip.a.parts();
  if (row >= strip.cells.down || col >= strip.cells.across) return;
  const Modulus& modulus = gpu_moduli[parts - 1][plane >> (parts - 1)];
  auto* to = reinterpret_cast<uint4*>(strip.cells.at(row, col, place.matrix)) + lane();
#pragma unroll
  for (int cell = 0; cell < count / 16; ++cell) {
    if (Cells::padding % (2 * count) != 0 && col + cell >= strip.cells.across) return;
    const auto pair = [&](int i) {
      const std::uint32_t* two = sums + 16 * cell + 2 * i;
      return wrapped(
          __byte_perm(modulus.nearly_reduce(two[0]), modulus.nearly_reduce(two[1]), 0x5410),
          modulus.p);
    };
    const auto word = [&](int i) { return __byte_perm(pair(2 * i), pair(2 * i + 1), 0x6420); };
    to[32 * cell] = {word(0), word(1), word(2), word(3)};
  }
}

}  // namespace mm::ozaki
