// The constants of the cost models. `matmill-fit` measures products on an H100 and rewrites the
// numbers here; docs/architecture.md says how. Times are in cycles of the top clock.
#pragma once

namespace mm {

struct Rates {
  double memory_share = 1.26;  // Of Gpu::bytes_per_second, that a product reaches.
  double cache_bytes = 46.8;   // That the L2 cache gives each multiprocessor a cycle, when all ask.
  double port_bytes = 136;     // The same, when few do.
  double straddling_traffic = 0.0792;
  double idle_traffic = 0.0929;  // What it costs the memory if only some multiprocessors ask.
  double late_start = 500;       // For a grid that cannot admit the next kernel early.

  // The Hopper kernel.
  double hopper_start = 5420;
  double hopper_cluster_start = 56.5;  // For each further block.
  double hopper_tile = 975;
  double hopper_slowdown = 0.857;
  double hopper_side = 0.374;     // For each row and column of a k-tile.
  double hopper_small_step = 30;  // More for each k-tile of a small tile.
  double hopper_drain_slowdown = 0.0181;
  double hopper_rows_slowdown = 0.0378;
  double hopper_alternating_slowdown = 0.02;
  double hopper_alternating_store = 1.5;  // Beside what both consumers would take together.
  double hopper_alternating_last = 0.1;
  double hopper_alternating_overlap = 6;
  double hopper_tf32_slowdown = 1.44;
  double hopper_pieces_slowdown = 0.964;
  double hopper_fp8_slowdown = 0.831;
  double hopper_turn = 208;  // For each k-tile that is drained.
  double hopper_int8_slowdown = 1.13;
  double hopper_held_entry = 0.0745;   // For each entry of a tile: rounding it,
  double hopper_held_byte = 0.0284;    // sending each of its bytes during the next tile,
  double hopper_unheld_byte = 0.0271;  // before it,
  double hopper_last_byte = 0.0268;    // or at the kernel's end,
  double hopper_lane_entry = 0.0939;   // and more if TMA cannot.
  double hopper_row_entry = 0.0111;
  double hopper_swapped_entry = 0.005;
  double hopper_turned_entry = 0.225;
  double hopper_partial_sectors = 1.68;  // What such a sector costs the memory, beyond a whole one.
  double hopper_shallow_traffic = 0.0533;
  double hopper_crowding = 1.92;
  double hopper_cell_energy = 0.677;  // As the time in which the card may spend it.
  double hopper_side_energy = 0.673;
  double hopper_line_energy = 0.349;
  double hopper_memory_energy = 0.534;
  double hopper_overlap = 3.36;  // The powers in the norms of what overlaps.
  double hopper_whole_overlap = 2.3;

  // The light kernel.
  double light_start = 1990;
  double light_drained_start = 40.5;
  double light_cluster_start = 1600;
  double light_sharing_start = 200;  // For each further block.
  double light_sharing_lap = 100;
  double light_rank = 25.9;
  double light_alone_start = 797;  // If it leaves no room for the next kernel to start.
  double light_block = 650;
  double light_round = 1710;    // Of blocks through a multiprocessor.
  double light_latency = 1010;  // Of a lap of the ring.
  double light_wrap = 631;      // More, for the first.
  double light_rank_traffic = 0.0313;
  double light_shallow_traffic = 0.0577;
  double light_whole_overlap = 1.68;
  double light_column = 0.6;  // Of a k-tile on the tensor cores.
  double light_drain = 256;
  double light_line = 0.4;  // That TMA moves.
  double light_strip = 10;  // For each MN-major strip of a k-tile.
  double light_crowding = 1.11;
  double light_store = 60;  // For each that a thread makes.
  double light_store_issue = 30.7;
  double light_swapped_store = 1.3;
  double light_gather = 229;
  double light_partial_sectors = 1.42;
  double light_overlap = 1.3;

  // The direct kernel. A step is a warp's, and costs a multiprocessor these cycles.
  double direct_start = 732;
  double direct_crowding = 938;
  double direct_block = 55;
  double direct_warp = 82.1;
  double direct_round = 1160;
  double direct_step = 19.9;
  double direct_unaligned_step = 25.3;
  double direct_turned_step = 5.74;
  double direct_line = 1.66;
  double direct_unaligned_line = 1.05;
  double direct_latency = 1910;
  double direct_alone = 6.36;  // What a step takes one warp, beside that.
  double direct_store = 60;
  double direct_layer = 33.3;
  double direct_store_issue = 0.0546;
  double direct_barrier = 360;
  double direct_cluster = 1680;
  double direct_rank = 45.5;
  double direct_short_run = 0.334;
  double direct_ragged_entry = 0.116;
  double direct_traffic = 1.03;
  double direct_partial_sectors = 0.457;
  double direct_overlap = 1.48;

  // The passes.
  double prepare_start = 3270;
  double prepare_traffic = 2.29;
  double convert_traffic = 1.37;
  double finish_start = 4140;
  double finish_part = 6.88;
  double finish_traffic = 0.567;
  double cut_start = 52600;
  double cut_traffic = 2.95;

  // The naive kernel.
  double naive_start = 2550;
  double naive_round = 420;
  double naive_traffic = 1.88;
  double naive_step = 49.1;
  double naive_block = 468;
  double naive_row_step = 122;
  double naive_column_step = 244;

  // The dots kernel.
  double dots_start = 834;
  double dots_warp = 7.21;
  double dots_block = 62.9;
  double dots_loop = 2.11;
  double dots_line = 0.214;
  double dots_latency = 355;
  double dots_line_latency = 1;
  double dots_shuffle = 91.4;
  double dots_barrier = 115;
  double dots_team = 25.1;
  double dots_traffic = 0.364;
  double dots_overlap = 0.537;

  // The brief kernel, with its small and large tiles.
  double brief_start = 2000;
  double brief_block = 200;
  double brief_large_block = 400;
  double brief_k_tile = 4;  // For each row of a tile.
  double brief_term = 14;
  double brief_large_term = 42;
  double brief_round = 600;
  double brief_latency = 600;
  double brief_term_latency = 10;
  double brief_traffic = 1.2;
  double brief_partial_sectors = 0.5;
  double brief_overlap = 1.5;

  // The gemv kernel.
  double gemv_start = 2000;
  double gemv_warp = 60;
  double gemv_step = 30;
  double gemv_round = 800;
  double gemv_latency = 900;
  double gemv_sharer = 10;
  double gemv_shuffle = 150;
  double gemv_k_traffic = 1.3;
  double gemv_n_traffic = 1.3;
  double gemv_overlap = 2;

  // The kernel for tiny matrices.
  double tiny_round = 8990;
  double tiny_block = 693;
  double tiny_step = 95.3;
  double tiny_load = 548;
  double tiny_latency = 1890;
};

}  // namespace mm
