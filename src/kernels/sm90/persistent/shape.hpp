// The sizes of one variant of the persistent kernel, and what the host knows of its parts.
#pragma once

#include <algorithm>

#include "kernels/sm90/tile.hpp"

namespace mm::sm90 {

// A block is one warpgroup that loads, and two that multiply.
inline constexpr int consumers = 2;
inline constexpr int threads = 128 * (1 + consumers);
inline constexpr int consumer_registers = 240;

// A consumer's warp stores its 16 rows of a tile through chunks of shared memory.
inline constexpr int chunk_rows = 16;
inline constexpr int chunk_bytes = chunk_rows * line_bytes;

// How many k-tiles apart blocks may be, where they keep pace with each other.
inline constexpr int pace_slack = 8;

// How a main loop keeps the error of a long sum down.
enum class Summation {
  plain,     // It does not, so a long k must be split.
  promoted,  // Runs of k are added to a second, ordinary accumulator.
  spilled,   // The total of the runs waits in the workspace.
};

enum class Store {
  tma,         // Through chunks of shared memory.
  rows,        // In whole rows, for an unaligned C.
  transposed,  // From registers, after a main loop that takes A through registers.
  none,        // The epilogue keeps the accumulators in a form of its own.
};

struct Shape {
  Input input = Input::half;
  int tile_m;
  int tile_n;
  int stages;
  int chunks = 2;          // For each consumer warp.
  bool ping_pong = false;  // Whether consumers take whole tiles in turn, and not half of each.
  Summation summation = Summation::plain;
  Store store = Store::tma;
  int registers = consumer_registers;  // Of a consumer's thread.
  bool holds = true;                   // Whether a finished tile may wait in spare registers.
  bool unaligned_a = false;            // Whether A is read where it is, at any alignment.

  [[nodiscard]] constexpr int tile_k() const { return tile_k_of(input); }
  [[nodiscard]] constexpr int consumer_rows() const {
    return ping_pong ? tile_m : tile_m / consumers;
  }
  [[nodiscard]] constexpr OperandTile a(Major major) const { return {tile_k(), tile_m, major}; }
  [[nodiscard]] constexpr OperandTile b(Major major) const { return {tile_k(), tile_n, major}; }

  // The layouts that take the most shared memory.
  [[nodiscard]] constexpr OperandTile widest_a() const {
    return a(transposes_freely(input) || store == Store::transposed ? Major::mn : Major::k);
  }
  [[nodiscard]] constexpr OperandTile widest_b() const {
    return b(transposes_freely(input) ? Major::mn : Major::k);
  }

  // Shared memory holds the stages, the chunks and the barriers. Swizzled buffers start on
  // multiples of 1024 bytes.
  [[nodiscard]] constexpr int a_bytes() const {
    return unaligned_a ? UnalignedShape{2}.bytes() : widest_a().bytes();
  }
  [[nodiscard]] constexpr int stage_bytes() const { return a_bytes() + widest_b().bytes(); }
  [[nodiscard]] constexpr int chunks_offset() const { return stages * stage_bytes(); }
  [[nodiscard]] constexpr Stages pipeline() const {
    return {stages, stage_bytes(), a_bytes(),
            chunks_offset() + 4 * consumers * chunks * chunk_bytes};
  }
  [[nodiscard]] constexpr int shared_bytes() const {
    return pipeline().barriers + stages * Stages::barrier_bytes;
  }

  // Whether a k-tile is so quickly multiplied that the instructions around it set the pace.
  [[nodiscard]] constexpr bool is_small() const {
    return input == Input::half && tile_m * tile_n <= 128 * 128;
  }

  // Whether tiles can leave through store_swapped().
  [[nodiscard]] constexpr bool swaps() const {
    return input == Input::half && store == Store::tma && summation != Summation::promoted;
  }

  // Whether its epilogue has a scale for each row and each column.
  [[nodiscard]] constexpr bool scales() const {
    return input == Input::fp8 || input == Input::int8 ||
           (input == Input::half && summation == Summation::promoted);
  }

  // Whether its sums have the bits that the light kernel gives them.
  [[nodiscard]] constexpr bool keeps_order() const {
    return (input == Input::half || input == Input::fp8) && summation != Summation::spilled &&
           !unaligned_a;
  }

  [[nodiscard]] constexpr bool only_f32() const {
    return input == Input::tf32 || input == Input::hi_lo;
  }

  // Whether the products with lo parts have a third set of accumulators.
  [[nodiscard]] constexpr bool sums_lo_apart() const {
    return input == Input::hi_lo && tile_n <= 128;
  }

  // Whether a finished tile of 16 bits waits in its chunks, to leave one at a time during the next.
  // TMA takes some 2000 cycles to send them all, and would load nothing meanwhile.
  [[nodiscard]] constexpr bool defers_stores() const {
    return !holds && chunks > 2 && chunks * 64 == tile_n;
  }

  // How many chunks of a finished tile fit in a warp's spare registers, 16 a thread for each,
  // while the next tile is being multiplied.
  [[nodiscard]] constexpr int held_chunks() const {
    const int accumulators = consumer_rows() * tile_n / 128 *
                             (sums_lo_apart()                    ? 3
                              : summation == Summation::promoted ? 2
                                                                 : 1);
    const int spare = (registers - 48 - accumulators) / 16;
    return store != Store::tma || ping_pong || !holds
               ? 0
               : std::clamp(spare, 0, std::min(4, tile_n / 32));
  }
};

}  // namespace mm::sm90
