// The constants of the cost models. `matmill-fit` measures products on an H100 and rewrites the
// numbers here; docs/internals/architecture.md says how. Times are in cycles of the top clock.
//
// A slowdown is beside the hardware's peak, and an overlap is the power of a norm (see
// overlapped()). The fit keeps both at 1 or more.
#pragma once

namespace mm {

struct Rates {
  // The memory system. Its bandwidth is the GPU's own peak.
  double latency = 696;          // Of a load from memory.
  double cache_bytes = 40.1;     // That L2 gives each multiprocessor in a cycle, when all ask.
  double port_bytes = 95.6;      // The same, when few do.
  double contended_line = 2.69;  // For each block that wants the same line of L2.
  double partial_sector = 2.02;  // In further sectors, to write only part of one.
  double memory_overlap = 2.02;  // Of memory traffic and all else.

  // A multiprocessor.
  double pipeline_overlap = 2.97;  // Of its loads and its tensor cores.
  double block_start = 2360;       // For a block with no pipeline to start and to store.
  double term_latency = 25.8;      // Of a multiply-add from shared memory.
  double exchange = 79;            // Of a partial sum between lanes or warps.
  double cluster_exchange = 1510;  // Of a tile's partial sums within a cluster.
  double promotion = 145;          // Of one run's accumulators.
  double epilogue_entry = 0.074;   // For each entry of a tile.

  // Energy, as the cycles in which the card may spend it.
  double mma_energy = 0.669;     // For each cycle of the tensor cores.
  double shared_energy = 0.054;  // For each line that they read.
  double tf32_energy = 1.85;     // As a factor on both.
  double cache_energy = 0.125;   // For each line that comes from L2.
  double memory_energy = 0.216;  // For each cycle of memory traffic.
  double power_lag = 4600000;    // Of tensor-core work, until the power limit lowers the clock.

  // The passes around a product.
  double pass_start = 4080;
  double reducer_slice = 17.3;           // For each slice.
  double reducer_scattered_byte = 1.12;  // Of a C that runs down its columns.
  double split_start = 25500;            // Of all the passes that emulate f32.
  double split_slowdown = 2.2;           // Of their reads.
  double split_survey = 17400;           // And the kernel that stands by.
  double split_reducers = 12800;         // With the guard, and the one that stands by.
  double ozaki_product = 0.863;          // Beside a product that stores i32.

  // The persistent kernel.
  double persistent_start = 3310;
  double persistent_tile = 920;                // From one tile to the next.
  double persistent_small_k_tile = 104;        // That a small tile's wgmma cannot hide.
  double persistent_wide_hi_lo = 687;          // In each k-tile, with one accumulator for a run.
  double persistent_strip_slowdown = 1.31;     // Of loads that start inside a line of L2.
  double persistent_shallow_slowdown = 1.16;   // Of loads, with only three stages.
  double persistent_byte = 0.0273;             // To store it,
  double persistent_last_byte = 0.0801;        // or to do so at the kernel's end,
  double persistent_last_swapped_byte = 0.06;  // or then from a swapped tile.
  double persistent_lane_entry = 0.0924;       // More, if TMA cannot store it.
  double persistent_scattered_entry = 1.66;    // The same, if C runs down its columns.

  // Its variants for an unaligned A.
  double unaligned_tile = 1250;
  double unaligned_k_tile = 573;
  double unaligned_tensor = 1.65;    // For each cycle of the tensor cores.
  double unaligned_conflicts = 114;  // More in each k-tile, in the banks, if A is K-major.

  // The bf16x3 kernel.
  double bf16x3_start = 5280;
  double bf16x3_stall = 1100;             // In each k-tile.
  double bf16x3_unaligned_line = 15;      // More, for each vector that TMA cannot load.
  double bf16x3_unaligned_tile = 1150;    // In place of that, for an UnalignedTile.
  double bf16x3_entry = 0.349;            // To store it.
  double bf16x3_unaligned_entry = 0.275;  // More, if not by pairs.
  double bf16x3_energy = 1.37;            // For each cycle of the tensor cores.
  double bf16x3_overlap = 3.44;

  // `light`.
  double light_start = 2930;
  double light_late_start = 1830;           // If it leaves the next kernel no room to start early.
  double light_multicast_start = 531;       // For each further block that shares loads.
  double light_round = 5090;                // For each further round of blocks.
  double light_column = 2.63;               // Of a k-tile.
  double light_store = 16.3;                // For each that a thread makes,
  double light_gather = 181;                // and for each further block that it adds up.
  double light_transposed_slowdown = 7.91;  // Of both, across the rows of C.

  // `direct`. A step is one warp's.
  double direct_step = 26.4;
  double direct_unaligned_step = 10.6;  // More, for each such operand.
  double direct_line = 4.51;            // That it loads.

  // `fma-*` and `dmma-*`. A job is one slice of one tile.
  double job_start = 2890;
  double job_partial_slowdown = 2.88;  // Of writing partial sums.
  double fma_slowdown = 1.29;
  double fma_medium_slowdown = 1.5;    // Of the tile that shares a multiprocessor with one other.
  double fma_overlap = 1.83;           // Of memory traffic and all else.
  double fma_entry = 0.223;            // To store it,
  double fma_unaligned_entry = 0.177;  // and more if not by quads.
  double fma_unaligned_line = 9.38;    // In multiply-adds, for each of its elements.
  double fma_stall = 25.9;             // For each k, in a tile too small to hide it.
  double skinny_copy = 169;            // Of a step.
  double skinny_row = 15.2;            // Of a step.
  double skinny_stall = 465;           // In each step.
  double skinny_overlap = 3;           // Of memory traffic and all else.
  double skinny_crowding = 1740;       // For each further job that shares a multiprocessor.
  double skinny_store_row = 254;
  double dmma_overlap = 1.81;  // Of memory traffic and all else.
  double dmma_entry = 0.314;   // To store it.
  double dmma_line = 3.08;     // To load it.
  double dmma_unaligned_slowdown = 1.55;
  double dmma_straddling_slowdown = 1.48;  // Of pairs in lines that start inside sectors.
  double dmma_stall = 157;                 // In each step.

  // `gemv`.
  double gemv_start = 2980;
  double gemv_warp = 9.96;
  double gemv_step = 28.1;  // Of one warp.

  // `dots`.
  double dots_start = 383;
  double dots_block = 153;
  double dots_warp = 25.8;
  double dots_line = 0.155;         // That a warp's load touches,
  double dots_line_latency = 7.54;  // and what it adds to the wait.
  double dots_fresh_line = 0.667;   // More, if it comes from L2.

  // `brief`.
  double brief_start = 1860;
  double brief_line = 12.3;  // To load a row of a k-tile.
  double brief_term = 9.3;   // For each k of a tile of 32 x 32.

  // `tiny`.
  double tiny_start = 3900;
  double tiny_load = 636;              // By all the threads of a block.
  double tiny_unaligned_slowdown = 1;  // Of that.
  double tiny_term = 28.2;             // For each k.
  double tiny_unaligned_store = 1430;

  // `naive`.
  double naive_start = 1560;
  double naive_block = 438;
  double naive_line = 0.909;        // That a warp's load touches.
  double naive_term_latency = 175;  // For each k.
};

}  // namespace mm
