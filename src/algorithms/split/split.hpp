// f32 on fp16 tensor cores: the passes around the product. docs/internals/emulation.md has the
// mathematics.
//
// A vector is a row of A or a column of B. Each is scaled by a power of two that brings its largest
// entry just under 2^15, and split into two fp16 parts: hi is the nearest fp16, and lo the nearest
// to what is left, usually times 2^11. Only an entry far below its vector's largest loses anything
// that matters. The split adds up those losses, and the guard flags an entry of C that they could
// have moved by more than a few units of roundoff. Flagged entries are then fixed up (mask.hpp).
#pragma once

#include "algorithms/split/mask.hpp"
#include "kernels/common/reducer.hpp"

namespace mm::split {

// A vector is short if it has no more nonzeros than this, or Infs but no more than this.
inline constexpr std::uint32_t few_terms = 4;

// What the planes hold.
enum class Parts {
  hi,  // For tf32, which has as many significant bits as fp16.
  hi_lo,
  hi_scaled_lo,
};

// What the split learns of each vector. They are integers, so that the order of atomics does not
// matter, and separate arrays, so that a warp's atomics share a few sectors.
struct Tallies {
  std::uint32_t* largest;    // The bits of the largest magnitude; a NaN is larger than Inf.
  std::uint32_t* nonzeros;   // Exact while there are few.
  unsigned long long* lost;  // By its tiny entries, in the units of Losses.
  unsigned long long* norm;  // The sum of its scaled magnitudes, rounded up.
  std::uint32_t* terms;      // Of a vector that is set aside; exact while there are few.
  int* places;               // Of the first few_terms of those.
};

// What the product needs of one vector. The scaled sum c of row i and column j stands for
// c * unscale(i) * unscale(j). It is flagged if, for each of two limits, |c| < limit(i) + limit(j).
struct alignas(8) Scale {
  float unscale;         // Negative for a short vector, whose sums have yet to be added.
  std::uint32_t limits;  // The upper halves of two floats.
};

// The probe tries the guard on this many small squares of C.
inline constexpr int spots = 32;
inline constexpr int spot_side = 4;

struct Findings {
  Verdict verdict;
  int tiny_excess;          // Positive if the survey finds that lo needs its scale.
  std::uint32_t idle[2];    // Nonzero if the product without that scale, or with it, is not to run.
  std::uint32_t has_lo[2];  // Whether any lo plane of A, or of B, is not zero.
  std::uint32_t has_short_vectors;
  std::uint32_t failed_spots;
  double spot_sums[spots][spot_side * spot_side];  // Unscaled.
};

inline constexpr int smallest_group = 8;

struct Side {
  View vectors;  // The operand's distinct matrices, as (m or n) x k.
  bool along_k;  // Whether the rows of `planes` are vectors. If not, its columns are.
  View planes;   // Matrix i has its hi plane at i * Workspace::planes, and its lo plane next.
  View copy;     // Of unaligned vectors, over the planes, if their product gives up; or no data.
  Tallies tallies;
  std::uint32_t* measured;  // Slabs so far, for each group of vectors that the split takes.
  Scale* scales;            // scale_pitch for each matrix; those past the last vector flag nothing.
  std::int64_t scale_pitch;

  [[nodiscard]] MM_HOST_DEVICE std::int64_t own_matrix(std::int64_t matrix) const {
    return vectors.batch > 1 ? matrix : 0;
  }
  [[nodiscard]] MM_HOST_DEVICE std::int64_t tally_of(std::int64_t vector,
                                                     std::int64_t matrix) const {
    return own_matrix(matrix) * vectors.rows + vector;
  }
  [[nodiscard]] MM_HOST_DEVICE const Scale* scales_of(std::int64_t matrix) const {
    return scales + own_matrix(matrix) * scale_pitch;
  }
};

// All of one emulated product's workspace.
struct Workspace {
  Side a;
  Side b;
  int planes;
  bool surveyed;    // Whether the survey decides on lo's scale. If not, lo has it.
  float tolerance;  // The share of a sum that tiny entries may lose.
  bool shared;      // Whether B's planes and tallies are A's.
  Findings* findings;
  Mask mask;
  std::int64_t cleared_bytes;  // From `findings` on.

  // On the GPU, once the survey is done.
  [[nodiscard]] MM_HOST_DEVICE Parts parts() const {
    if (planes == 1) return Parts::hi;
    return surveyed && findings->tiny_excess <= 0 ? Parts::hi_lo : Parts::hi_scaled_lo;
  }
};

// The product reads the scales of whole cluster tiles, which have no longer side than this.
inline constexpr int longest_tile_side = 384;

Workspace place_workspace(const Problem& problem, Arena& arena);

void launch_clear(const Workspace& work, const Launch& launch);
void launch_survey(const Problem& problem, const Workspace& work, const Launch& launch);

// Makes the planes, and the sums for the probe.
void launch_split(const Problem& problem, const Workspace& work, const Launch& launch);

// Makes the scales, and gives up if most of C would be flagged.
void launch_probe(const Problem& problem, const Workspace& work, const Launch& launch);

// The reducers of the product and of its fallback, which get the workspace through Fused::epilogue.
void launch_guarded_reducer(const Problem& problem, const SplitK& split, const Launch& launch);
void launch_fallback_reducer(const Problem& problem, const SplitK& split, const Launch& launch);

// Supplies the sums of short vectors, and those of the flagged entries or else their lists. If the
// product gave up, it makes the copies instead.
void launch_fix_up(const Problem& problem, const Workspace& work, const Launch& launch);

}  // namespace mm::split
