// What the host knows of the compiled kernels, and what it passes them.
#pragma once

#include <cuda.h>

#include <span>

#include "core/problem.hpp"
#include "kernels/hopper/schedule.hpp"
#include "kernels/hopper/shape.hpp"

namespace mm::hopper {

struct Params {
  CUtensorMap a;  // Each is (along a line, line, matrix).
  CUtensorMap b;
  CUtensorMap dst;  // Valid if dst_by_tma.
  Problem problem;  // With a split k, its dst is the partial sums.
  Schedule schedule;
  int run_k_tiles;  // Between drains.
  bool dst_by_tma;
  bool addend_by_pairs;  // Whether two neighbours in a row can be read as one vector.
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

std::span<const Variant> variants();

}  // namespace mm::hopper
