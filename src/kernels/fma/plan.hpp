// How a product is cut into jobs, and what that should cost. It needs no CUDA header.
//
// A tile is a block of C, a step is the stretch of k that a kernel stages at once, and a part is a
// run of steps. A job is one part of one tile. The lines of an operand are the rows of A or the
// columns of B; kernels see both operands as lines x k.
#pragma once

#include <cstdint>

#include "kernels/kernel.hpp"

namespace mm::fma {

// A kernel, as the planner sees it. Cycles are a multiprocessor's.
struct Shape {
  int tile_m;
  int tile_n;
  int depth;            // Of a step.
  int resident;         // Blocks that a multiprocessor holds.
  double step_cycles;   // To issue one block's step.
  double stall_cycles;  // Lost in each step, however many blocks share the multiprocessor.
  double job_cycles;    // To start a job and store its tile.
  double start_cycles;  // Of the kernel.
};

struct Job {
  std::int64_t row;
  std::int64_t col;
  std::int64_t matrix;
  std::int64_t output_matrix;  // matrix * parts + part.
  std::int64_t first_k;
  std::int64_t length;  // Along k; at least 1.
};

// Jobs go down the columns of a band of tiles, so those that run together share operands in L2.
struct Schedule {
  static constexpr int band = 16;

  int tile_m;
  int tile_n;
  int parts;
  std::int64_t down;
  std::int64_t across;
  std::int64_t count;
  std::int64_t k;
  std::int64_t part_length;  // Whole steps.
  Needed needed;

  [[nodiscard]] MM_HOST_DEVICE bool needs(const Job& job) const {
    return needed.meets(job.row, job.col, tile_m, tile_n);
  }

  [[nodiscard]] MM_HOST_DEVICE Job job(std::int64_t index) const {
    const std::int64_t layer = index / (down * across);
    const std::int64_t tile = index - layer * down * across;
    const std::int64_t top = tile / (band * across) * band;
    const std::int64_t height = down - top < band ? down - top : band;
    const std::int64_t place = tile - top * across;
    const std::int64_t first_k = layer % parts * part_length;
    return {.row = (top + place % height) * tile_m,
            .col = place / height * tile_n,
            .matrix = layer / parts,
            .output_matrix = layer,
            .first_k = first_k,
            .length = k - first_k < part_length ? k - first_k : part_length};
  }
};

Schedule make_schedule(const Shape& shape, const Problem& problem, std::int64_t most_parts);

// One for each worthwhile number of parts. The first has one part, and needs no workspace.
std::vector<Offer> offers(const Shape& shape, const Problem& problem, const Gpu& gpu);

// The shared memory that a block should take in all, given what it needs. Blocks that start while
// another kernel runs crowd onto the first multiprocessors with room, so those of a single wave
// each claim their share.
std::size_t claimed_bytes(const Schedule& schedule, int resident, std::size_t needed,
                          const Gpu& gpu);

// Where the parts' sums lie in a workspace. It runs the same way as dst.
View partial_sums(const View& dst, int parts, void* workspace);

// Whether every row is in one piece and starts on a multiple of 16 bytes.
bool has_aligned_rows(const View& view);

}  // namespace mm::fma
