// The producer: one thread that keeps the ring full.
#pragma once

#include "kernels/hopper/pipeline.cuh"
#include "kernels/hopper/variant.hpp"

namespace mm::hopper {

// A block's place in its cluster, and its cluster's in the grid. Ranks run down the columns.
template <class C>
struct Seat {
  static constexpr int cluster_m = C::shape.cluster_m;
  static constexpr int cluster_n = C::shape.cluster_n;

  int cluster = static_cast<int>(blockIdx.x / (cluster_m * cluster_n));
  int clusters = static_cast<int>(gridDim.x / (cluster_m * cluster_n));
  int row = static_cast<int>(blockIdx.x % cluster_m);
  int col = static_cast<int>(blockIdx.x / cluster_m % cluster_n);

  // Where this block's tile of a patch starts in C. Past the edge, it loads zeros and stores
  // nothing.
  __device__ int first_row(const Patch& patch) const {
    return (patch.row * cluster_m + row) * C::shape.tile_m;
  }
  __device__ int first_col(const Patch& patch) const {
    return (patch.col * cluster_n + col) * C::shape.tile_n;
  }

  // Masks of the ranks that need the same tile as this block.
  __device__ std::uint16_t sharing_a() const {
    unsigned mask = 0;
    for (int i = 0; i < cluster_n; ++i) mask |= 1U << (i * cluster_m);
    return static_cast<std::uint16_t>(mask << row);
  }
  __device__ std::uint16_t sharing_b() const {
    return static_cast<std::uint16_t>(((1U << cluster_m) - 1) << (col * cluster_m));
  }
};

// This block's slice of one operand's k-tile, which starts at (first, k) of a matrix.
template <OperandTile tile>
__device__ void load_slice(const CUtensorMap& map, int first, int k, int matrix, int slice,
                           std::uint16_t sharing, ptx::SharedAddress to, ptx::SharedAddress full) {
  const int line = slice * tile.slice_lines();
#pragma unroll
  for (int strip = 0; strip < tile.strips(); ++strip) {
    const int x = tile.major == Major::k ? k : first + tile.side * strip;
    const int y = (tile.major == Major::k ? first : k) + line;
    const ptx::SharedAddress place = to + (strip * tile.strip_lines() + line) * line_bytes;
    if constexpr (tile.sharers == 1) {
      ptx::load_box(place, map, x, y, matrix, full);
    } else {
      ptx::multicast_box(place, map, x, y, matrix, full, sharing);
    }
  }
}

// Which of a stage's two halves to fill.
struct Halves {
  bool a = true;
  bool b = true;
};

// `lo` says which operands have a lo piece, for Input::pieces.
template <class C>
__device__ void produce(const Params& params, Ring<C> ring, Halves lo) {
  constexpr bool in_pieces = C::shape.input == Input::pieces;
  using Stage = typename C::Storage::Stage;
  constexpr int tile_k = C::shape.tile_k();
  const Seat<C> seat;
  const Schedule& schedule = params.schedule;
  // Every other tile walks k backwards, and so starts on what the last one left in the L2 cache.
  bool backwards = false;
  for (int index = seat.cluster; index < schedule.count; index += seat.clusters) {
    const Patch patch = schedule[index];
    const int matrix = patch.matrix * (in_pieces ? params.cut.pieces : 1);
    const int matrix_a = params.problem.a.batch_stride != 0 ? matrix : 0;
    const int matrix_b = params.problem.b.batch_stride != 0 ? matrix : 0;
    const auto fill_stage = [&](int k, int piece, Halves halves) {
      ring.wait_until_empty();
      ptx::arrive_expecting(ring.full(),
                            (halves.a ? sizeof(Stage::a) : 0) + (halves.b ? sizeof(Stage::b) : 0));
      if (halves.a) {
        load_slice<C::a>(params.a, seat.first_row(patch), k, matrix_a + piece, seat.col,
                         seat.sharing_a(), ring.a(), ring.full());
      }
      if (halves.b) {
        load_slice<C::b>(params.b, seat.first_col(patch), k, matrix_b + piece, seat.row,
                         seat.sharing_b(), ring.b(), ring.full());
      }
      ring.advance();
    };
    const int count = schedule.k_tiles_in(patch.part);
    int k = (schedule.first_k_tile(patch.part) + (backwards ? count - 1 : 0)) * tile_k;
#pragma unroll 1
    for (int i = 0; i < count; ++i, k += backwards ? -tile_k : tile_k) {
      if (in_pieces && (lo.a || lo.b)) fill_stage(k, 1, lo);
      fill_stage(k, 0, {});
    }
    backwards = !backwards;
  }
  // The block must outlive its partners' last arrivals on its barriers.
  for (int stage = 0; stage < C::shape.stages; ++stage, ring.advance()) ring.wait_until_empty();
}

}  // namespace mm::hopper
