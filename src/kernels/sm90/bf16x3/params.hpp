// What the parts of the bf16x3 kernel are passed.
#pragma once

#include <cuda.h>

#include <array>

#include "kernels/common/reducer.hpp"
#include "kernels/sm90/bf16x3/shape.hpp"
#include "kernels/sm90/persistent/schedule.hpp"

namespace mm::sm90::bf16x3 {

// What each part makes its Params from.
struct Setup {
  const Shape& shape;
  const Schedule& schedule;
  const Problem& problem;  // If the reducer follows, its dst is the partial sums.
  const Launch& launch;
};

// An algorithm may pass these through Fused::mainloop. Each has no data, or is a copy of A, or of
// B's transpose, that TMA takes. Gathered tiles do not read them.
using AlignedCopies = std::array<View, 2>;

struct Source {
  // Side 0 is A, and side 1 is B.
  Source(const Setup& setup, int side);

  CUtensorMap map{};  // Valid if by_tma.
  View vectors;       // (m or n) x k.
  Major major;
  bool by_tma;
  bool copied;  // Whether the map is of a copy.
};

struct LoadParams {
  explicit LoadParams(const Setup& setup);

  Source a;
  Source b;
  operands::Lines unaligned{};  // If it has data, A is loaded from it as an UnalignedTile.
};

// One instance, as the host knows it.
struct Variant {
  const char* name;
  const char* summary;
  Shape shape;
  bool inner;  // Whether it serves an algorithm, and so takes any of its panels as they are.
  void (*launch)(const Setup& setup);
  void (*reduce)(const Problem& problem, const SplitK& split, const Launch& launch);
};

std::span<const Variant> variants();
std::span<const Variant> grouped_variants();

}  // namespace mm::sm90::bf16x3
