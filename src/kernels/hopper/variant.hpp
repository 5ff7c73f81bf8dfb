// What the host knows of the compiled kernels, and what it passes them.
#pragma once

#include <cuda.h>

#include <span>

#include "core/problem.hpp"
#include "kernels/hopper/schedule.hpp"
#include "kernels/hopper/shape.hpp"
#include "kernels/split/split.hpp"

namespace mm::hopper {

// A matrix that is added to the product: the addend or the bias.
struct Term {
  View view;
  float factor;
};

struct Params {
  CUtensorMap a;  // Each is (along a line, line, matrix).
  CUtensorMap b;
  CUtensorMap dst;  // Valid unless tma_cols is 0.
  Schedule schedule;
  Cluster cluster;
  Form form;
  Policy policies[3];  // Of A, B and dst.
  int stage_bytes[2];  // Of A and of B.
  int run_k_tiles;     // Between drains, or parkings.
  int tma_cols;        // A chunk that ends by this column can be stored through TMA.
  int term_count;
  bool narrow_dst;           // Whether its elements have 16 bits.
  bool terms_by_pairs;       // Whether rows of the terms are aligned, and no activation follows.
  bool dst_by_column_pairs;  // Whether two neighbours in a column can be written as one.
  bool swapped;              // Whether the map is of dst's transpose.
  Problem problem;           // If a pass finishes the product, its dst is the partial sums.
  Term terms[2];
  float* parking;       // A tile for each block, if k has several runs.
  std::uint32_t* laps;  // If blocks keep pace, the tiles that they have nearly loaded.
  split::Cut cut;       // For Input::pieces.
  Screen screen;
};

struct Variant {
  const char* name;
  const char* summary;
  Shape shape;
  const void* function;  // These take Params.
  const void* screened;  // If the shape screens.
  int shared_bytes;
};

// Each list is compiled in a file of its own.
std::span<const Variant> half_variants();
std::span<const Variant> byte_variants();
std::span<const Variant> f32_variants();

}  // namespace mm::hopper
