// What the host knows of the compiled kernels, and what it passes them.
#pragma once

#include <cuda.h>

#include <span>

#include "core/problem.hpp"
#include "kernels/hopper/schedule.hpp"
#include "kernels/hopper/shape.hpp"
#include "kernels/split/split.hpp"

namespace mm::hopper {

struct Params {
  CUtensorMap a;  // Each is (along a line, line, matrix).
  CUtensorMap b;
  CUtensorMap dst;  // Valid if dst_by_tma.
  Problem problem;  // With a split k, its dst is the partial sums.
  split::Cut cut;   // For Input::pieces.
  Schedule schedule;
  int run_k_tiles;  // Between drains.
  bool dst_by_tma;
  bool dst_by_column_pairs;  // Whether two neighbours in a column can be written as one.
  bool addend_by_pairs;      // Whether two neighbours in a row can be read as one vector.
};

struct Instance {
  const void* function;  // Takes Params.
  int shared_bytes;
};

struct Variant {
  const char* name;
  const char* summary;
  Shape shape;
  Instance (*instance)(Type type, Major a, Major b);
};

// Each list is compiled in a file of its own.
std::span<const Variant> half_variants();
std::span<const Variant> f32_variants();

}  // namespace mm::hopper
