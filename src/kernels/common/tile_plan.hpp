// The scheduler and the cost model of the kernels that load through registers or cp.async. It needs
// no CUDA header.
//
// A step is the stretch of k that a kernel stages at once, and a split-K slice is a run of steps. A
// job is one slice of one tile. The lines of an operand are the rows of A or the columns of B;
// kernels see both operands as lines x k.
#pragma once

#include <cstdint>

#include "kernels/operation.hpp"

namespace mm::tile_plan {

// A kernel, as the planner sees it. Cycles are a multiprocessor's.
struct Shape {
  int tile_m;
  int tile_n;
  int depth;            // Of a step.
  int resident;         // Blocks that a multiprocessor holds.
  double step_cycles;   // To issue one block's step.
  double stall_cycles;  // Lost in each step, however many blocks share the multiprocessor.
  double store_cycles;  // Of its tile.
  double overlap;       // Of all these with its memory traffic.
  // Added for each further job of a round, to fill and drain its pipeline.
  double crowding_cycles = 0;
};

struct Job {
  std::int64_t row;
  std::int64_t col;
  std::int64_t matrix;
  std::int64_t output_matrix;  // matrix * slices + slice.
  std::int64_t first_k;
  std::int64_t length;  // Along k; at least 1.
};

// Jobs go down the columns of a raster group of tiles, so those that run together share operands in
// L2.
struct Schedule {
  static constexpr int group = 16;

  int tile_m;
  int tile_n;
  int slices;
  std::int64_t down;
  std::int64_t across;
  std::int64_t count;
  std::int64_t k;
  std::int64_t slice_length;  // Whole steps.
  Needed needed;

  [[nodiscard]] MM_HOST_DEVICE bool needs(const Job& job) const {
    return needed.meets(job.row, job.col, tile_m, tile_n);
  }

  [[nodiscard]] MM_HOST_DEVICE Job job(std::int64_t index) const {
    const std::int64_t layer = index / (down * across);
    const std::int64_t tile = index - layer * down * across;
    const std::int64_t top = tile / (group * across) * group;
    const std::int64_t height = down - top < group ? down - top : group;
    const std::int64_t place = tile - top * across;
    const std::int64_t first_k = layer % slices * slice_length;
    return {.row = (top + place % height) * tile_m,
            .col = place / height * tile_n,
            .matrix = layer / slices,
            .output_matrix = layer,
            .first_k = first_k,
            .length = k - first_k < slice_length ? k - first_k : slice_length};
  }
};

Schedule make_schedule(const Shape& shape, const Problem& problem, std::int64_t most_slices);

// One for each worthwhile number of slices. The first has one, and needs no workspace.
std::vector<Tactic> tactics(const Shape& shape, const Problem& problem, const Gpu& gpu,
                            bool swapped);

// For an arranged problem.
Offer offer(const Shape& shape, const Problem& problem, const Gpu& gpu, Tactic tactic);

// The shared memory that a block should take in all, given what it needs. Blocks that start while
// another kernel runs crowd onto the first multiprocessors with room, so those of a single wave
// each claim their share.
std::size_t claimed_bytes(const Schedule& schedule, int resident, std::size_t needed,
                          const Gpu& gpu);

}  // namespace mm::tile_plan
