// What the host knows of the compiled kernels, and what it passes them.
#pragma once

#include <span>

#include "kernels/common/tile_plan.hpp"

namespace mm::dmma {

inline constexpr int depth = 16;  // Of a k-tile, in real numbers.

// A tile with fewer rows takes a short side either way round, so its dst may run along columns.
inline constexpr int thin_tile = 32;

struct Operand {
  View lines;               // A or B, transposed so that its rows are its lines.
  bool along_k;             // Whether it is K-major.
  bool by_pairs;            // Whether whole k-tiles divide into aligned pairs.
  bool through_l1 = false;  // Whether those pass through the L1 cache.
};

struct Params {
  Operand a;
  Operand b;
  Problem problem;  // If k is split, its dst is the partial sums.
  tile_plan::Schedule schedule;
  bool by_pairs;                // Whether dst and the addend are taken in aligned pairs.
  bool evicts;                  // Whether those pairs are marked for early eviction.
  const std::uint32_t* wanted;  // If not null, the kernel runs only if this is not zero.
};

struct Variant {
  const char* name;
  const char* summary;
  int tile_m;
  int tile_n;  // In real numbers.
  int threads;
  int resident;
  std::size_t shared_bytes;
  const void* functions[2];  // For f64 and c128. They take Params.
};

// The last has the largest tile.
std::span<const Variant> variants();

}  // namespace mm::dmma
