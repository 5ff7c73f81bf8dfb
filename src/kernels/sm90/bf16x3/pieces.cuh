// From f32 in shared memory to bf16 pieces: A's in registers, and B's in shared memory.
#pragma once

#include <cuda_bf16.h>

#include <bit>

#include "kernels/sm90/bf16x3/load.cuh"

namespace mm::sm90::bf16x3 {

// Entries are multiplied by this first. Every piece is then a normal bf16, even of a subnormal f32.
inline constexpr float prescale = 0x1p24F;

// Two neighbours along k become word `index` of each piece.
template <int count>
__device__ __forceinline__ void split_pair(const std::uint32_t* two, int index,
                                           std::uint32_t (&words)[pieces][count]) {
  float x = __fmul_rn(std::bit_cast<float>(two[0]), prescale);
  float y = __fmul_rn(std::bit_cast<float>(two[1]), prescale);
#pragma unroll
  for (auto& piece : words) {
    const std::uint32_t word = piece[index] =
        std::bit_cast<std::uint32_t>(__nv_bfloat162_raw(__floats2bfloat162_rn(x, y)));
    x -= std::bit_cast<float>(word << 16U);
    y -= std::bit_cast<float>(word & 0xffff0000U);
  }
}

// The first of a consumer thread's two rows, 8 apart, in the tile. A half-warp takes every other
// row, so that the swizzle spreads its loads over all the banks.
__device__ inline int first_row() {
  const auto group = static_cast<int>(threadIdx.x % 32 / 4);
  return static_cast<int>(threadIdx.x % 256 / 32) * 16 + group % 4 * 2 + group / 4;
}

// A consumer thread's operands for the four steps of a k-tile.
struct PiecesOfA {
  __device__ __forceinline__ void read(ptx::SharedAddress tile, Major major) {
    const auto k = static_cast<int>(threadIdx.x % 4) * 2;
    // The swizzle is linear in the bits of the vector and of k.
    if (major == Major::k) {
      const ptx::SharedAddress own = tile + offset_of<tile_m>(Major::k, first_row(), k);
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        ptx::load_shared_pair(
            (own ^ i / 2 % 4 * 32) + offset_of<tile_m>(Major::k, i % 2 * 8, i / 8 * line_entries),
            entries[i]);
      }
    } else {
      const ptx::SharedAddress own = tile + offset_of<tile_m>(Major::mn, first_row(), k);
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        ptx::load_shared(
            entries[i / 2][i % 2],
            (own ^ offset_of<tile_m>(Major::mn, i / 2 % 2 * 8, i % 2)) + i / 4 * 8 * line_bytes);
      }
    }
  }

  template <class Tile>
  __device__ __forceinline__ void read(ptx::SharedAddress tile, const Tile& source) {
#pragma unroll
    for (int term = 0; term < 2; ++term) {
      const ptx::SharedAddress own =
          tile + source.offset(first_row(), static_cast<int>(threadIdx.x % 4) * 2 + term);
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        ptx::load_shared(entries[i][term],
                         own + i % 2 * 8 * Tile::vector_step + i / 2 * 8 * Tile::term_step);
      }
    }
  }

  __device__ __forceinline__ void split() {
#pragma unroll
    for (int i = 0; i < 16; ++i) split_pair(entries[i], i, words);
#pragma unroll
    for (int i = 0; i < 16 * pieces; ++i) cute::warpgroup_fence_operand(words[i / 16][i % 16]);
  }

  std::uint32_t entries[16][2];  // Pair i is in row i % 2, and 8 * (i / 2) further along k.
  std::uint32_t words[pieces][16];
};

// By the splitter. A thread takes one vector, or part of one, so that neither its loads nor its
// stores meet another's in a bank.
template <int tile_n>
__device__ __forceinline__ void split_b(ptx::SharedAddress from, Major major,
                                        ptx::SharedAddress to) {
  constexpr int terms = tile_k * tile_n / 128;
  constexpr int at_once = 16;
  const auto thread = static_cast<int>(threadIdx.x % 128);
  const int vector = thread % tile_n;
#pragma unroll 1
  for (int done = 0; done < terms; done += at_once) {
    const int k = thread / tile_n * terms + done;
    const ptx::SharedAddress own = from + offset_of<tile_n>(major, vector, k);
    std::uint32_t entries[at_once];
    if (major == Major::k) {
#pragma unroll
      for (int i = 0; i < at_once; i += 4) ptx::load_shared_unit(own ^ 4 * i, entries + i);
    } else {
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        ptx::load_shared(entries[i], (own ^ i % 8 * 16) + i * line_bytes);
    }
#pragma unroll
    for (int first = 0; first < at_once; first += 8) {
      std::uint32_t words[pieces][4];
#pragma unroll
      for (int i = 0; i < 4; ++i) split_pair(entries + first + 2 * i, i, words);
#pragma unroll
      for (int piece = 0; piece < pieces; ++piece) {
        ptx::store_shared_unit(to + piece * tile_n * line_bytes + swizzled(vector, 2 * (k + first)),
                               words[piece]);
      }
    }
  }
}

}  // namespace mm::sm90::bf16x3
