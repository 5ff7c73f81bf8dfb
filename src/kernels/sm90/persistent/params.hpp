// What the parts of the persistent kernel are passed, and how the host derives that from a plan.
#pragma once

#include <cuda.h>

#include "kernels/common/store_path.hpp"
#include "kernels/sm90/persistent/plan.hpp"

namespace mm::sm90 {

// What each part makes its Params from.
struct Setup {
  const Shape& shape;
  const Plan& plan;
  const Problem& problem;  // If the reducer follows, its dst is the partial sums.
  const Launch& launch;
};

struct SchedulerParams {
  explicit SchedulerParams(const Setup& setup);

  Schedule schedule;
  Cluster cluster;
  std::uint32_t* pace;  // If blocks keep pace, the count of tiles that they have nearly loaded.
};

struct LoadParams {
  explicit LoadParams(const Setup& setup);

  CUtensorMap a{};  // Each is (along a line, line, matrix).
  CUtensorMap b;
  Form form;
  Policy policies[2];
  int stage_bytes[2];  // Of A and of B.
  int batch_steps[2];  // The maps' matrices for each one of the problem's; 0 if it is broadcast.
  int blocks;          // In the cluster.
};

struct StoreParams {
  explicit StoreParams(const Setup& setup);

  CUtensorMap dst{};  // Valid unless tma_cols is 0.
  Problem problem;
  Terms terms;
  Policy policy;
  int tma_cols = 0;     // A chunk that ends by this column can be stored through TMA.
  int zero = 0;         // Which the compiler does not know.
  bool narrow;          // Whether dst's elements have 16 bits.
  bool terms_by_pairs;  // Whether their rows are aligned, and no activation follows.
  bool bare;            // Whether the sums are the result.
  bool swapped;         // Whether the map is of dst's transpose.
};

// One instance, as the host knows it.
struct Variant {
  const char* name;
  const char* summary;
  Shape shape;
  bool fuses;
  void (*launch)(const Setup& setup);
  void (*launch_filtered)(const Setup& setup);  // For a problem with a filter, or null.
  void (*reduce)(const Problem& problem, const SplitK& split, const Launch& launch);
};

// Each list is compiled in a file of its own.
std::span<const Variant> half_variants();
std::span<const Variant> filling_variants();
std::span<const Variant> unaligned_variants();
std::span<const Variant> ping_pong_variants();
std::span<const Variant> byte_variants();
std::span<const Variant> tf32_variants();

}  // namespace mm::sm90
