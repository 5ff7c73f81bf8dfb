// f32 on fp16 tensor cores: the passes around the product. docs/accuracy.md has the mathematics.
//
// A vector is a row of A or a column of B. Each is scaled by a power of two that brings its largest
// entry just under 2^15, and cut into two fp16 pieces: hi is the nearest fp16, and lo the nearest
// to what is left. Only an entry far below its vector's largest loses anything that matters. The
// cut adds up those losses, and the guard doubts an entry of C that they could have moved by more
// than a few units of roundoff. Plain arithmetic then mends the doubted entries.
#pragma once

#include "kernels/kernel.hpp"
#include "kernels/layout.hpp"
#include "kernels/selection.hpp"

namespace mm::split {

// Below this k, plain arithmetic's error bound is tighter than the emulation's.
inline constexpr std::int64_t shortest_k = 128;

// What the cut learns of each vector. They are integers, so that the order of atomics does not
// matter, and separate arrays, so that a warp's atomics share a few sectors.
struct Tallies {
  std::uint32_t* largest;    // The bits of the largest magnitude; a NaN is larger than Inf.
  std::uint32_t* nonzeros;   // Exact while there are few.
  unsigned long long* lost;  // By its tiny entries, in scaled units of 2^-30, rounded up.
  unsigned long long* norm;  // The sum of its scaled magnitudes, rounded up.
};

// What the product needs of one vector. The scaled sum c of row i and column j stands for
// c * unscale(i) * unscale(j). It is doubted if, for each of two limits, |c| < limit(i) + limit(j).
struct alignas(8) Scale {
  float unscale;
  std::uint32_t limits;  // The upper halves of two floats.
};

// The probe tries the guard on this many small squares of C.
inline constexpr int spots = 32;
inline constexpr int spot_side = 4;

struct Findings {
  Verdict verdict;
  std::uint32_t has_lo[2];  // Whether any lo piece of A, or of B, is not zero.
  std::uint32_t failed_spots;
  double spot_sums[spots][spot_side * spot_side];  // Unscaled.
};

inline constexpr int smallest_group = 8;

struct Side {
  View vectors;  // The operand's distinct matrices, as (m or n) x k.
  bool along_k;  // Whether the rows of `pieces` are vectors. If not, its columns are.
  View pieces;   // Matrix i has its hi piece at i * Cut::pieces, and its lo piece next.
  Tallies tallies;
  std::uint32_t* surveyed;  // Slabs so far, for each group of vectors that the cut takes together.
  Scale* scales;  // scale_pitch for each matrix; those past the last vector doubt nothing.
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
struct Cut {
  Side a;
  Side b;
  int pieces;   // 2, or 1 for tf32, which has as many significant bits as fp16.
  bool shared;  // Whether B's pieces and tallies are A's.
  Findings* findings;
  Selection selection;
  std::int64_t cleared_bytes;  // From `findings` on.
  std::size_t piece_bytes;     // From a.pieces on. Free again once the product is done.
};

// The product reads the scales of whole patches, which are this many rows and columns.
Cut place_cut(const Problem& problem, int patch_rows, int patch_cols, Arena& arena);

// Makes the pieces, and the sums for the probe.
void launch_cut(const Problem& problem, const Cut& cut, const Launch& launch);

// Makes the scales, and gives up if most of C would be doubted.
void launch_probe(const Problem& problem, const Cut& cut, const Launch& launch);

// With a split k: sums the parts in order, and then guards and finishes as the product would have.
void launch_finish_parts(const Problem& problem, const Cut& cut, const View& sums, int parts,
                         const Launch& launch);

// Supplies all that the product left undone.
void launch_mend(const Problem& problem, const Cut& cut, const Launch& launch);

}  // namespace mm::split
