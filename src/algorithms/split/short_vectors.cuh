// The sums of vectors that only a few terms decide: their only nonzeros, or their Infs. They cost
// those terms, and not all of k.
#pragma once

#include "algorithms/split/guard.cuh"
#include "kernels/common/epilogue.cuh"

namespace mm::split {

// For an entry that has been stored with a sum of 0.
__device__ inline void add_to(const Problem& problem, const Entry& entry, float sum) {
  float& stored =
      static_cast<float*>(problem.dst.data)[problem.dst.offset(entry.row, entry.col, entry.matrix)];
  stored = add_scaled(problem.alpha, sum, stored);
}

// An entry belongs to the higher of its two vectors' kinds, or else to its row.
enum class Kind : int {
  ordinary,
  few_nonzeros,
  few_infinities,
  taken,  // It is past the edge, or its sums are NaN or flagged.
};

struct ShortVector {
  ShortVector() = default;

  __device__ ShortVector(const Side& side, int vector, int matrix) : kind(Kind::taken), count(0) {
    if (vector >= side.vectors.rows) return;
    const std::int64_t tally = side.tally_of(vector, matrix);
    const std::uint32_t largest = side.tallies.largest[tally];
    const std::uint32_t terms = side.tallies.terms[tally];
    if (largest > infinity_bits || terms > few_terms) return;
    count = static_cast<int>(terms);
    kind = count == 0                 ? Kind::ordinary
           : largest == infinity_bits ? Kind::few_infinities
                                      : Kind::few_nonzeros;
    // They were noted in any order, and are summed in that of k.
    const int* noted = side.tallies.places + tally * few_terms;
    for (int i = 0; i < count; ++i) {
      int rank = 0;
      for (int j = 0; j < count; ++j) rank += noted[j] < noted[i] ? 1 : 0;
      places[rank] = noted[i];
      values[rank] = *static_cast<const float*>(side.vectors.address(vector, noted[i], matrix));
    }
  }

  // Adds its product with a vector of the other operand.
  __device__ float dot(const View& others, int other, int matrix, float sum) const {
    const float* first = static_cast<const float*>(others.data) + others.offset(other, 0, matrix);
    float entries[few_terms];
#pragma unroll
    for (int i = 0; i < static_cast<int>(few_terms); ++i)
      entries[i] = i < count ? first[places[i] * others.col_stride] : 0;
#pragma unroll
    for (int i = 0; i < static_cast<int>(few_terms); ++i)
      sum = i < count ? fmaf(values[i], entries[i], sum) : sum;
    return sum;
  }

  Kind kind;
  int count;
  int places[few_terms];
  float values[few_terms];
};

// For one cell, by a block with a thread for each of its rows and columns.
__device__ inline void add_short_sums(const Problem& problem, const Workspace& work,
                                      const Entry& corner) {
  constexpr int side = Mask::side;
  __shared__ ShortVector vectors[2][side];  // The rows, and the columns.
  __shared__ int shorts[2][side];
  __shared__ int counts[2];
  const int half = static_cast<int>(threadIdx.x) / side;
  const int own = static_cast<int>(threadIdx.x) % side;
  __syncthreads();  // The last cell's have been read.
  if (own == 0) counts[half] = 0;
  __syncthreads();
  const ShortVector* mine = new (&vectors[half][own]) ShortVector(
      half == 0 ? work.a : work.b, (half == 0 ? corner.row : corner.col) + own, corner.matrix);
  if (mine->count > 0) shorts[half][atomicAdd(&counts[half], 1)] = own;
  __syncthreads();

  const auto add = [&](int i, int j, bool of_row) {
    const ShortVector& row = vectors[0][i];
    const ShortVector& col = vectors[1][j];
    if (row.kind == Kind::taken || col.kind == Kind::taken || (row.kind >= col.kind) != of_row)
      return;
    const Entry entry{corner.row + i, corner.col + j, corner.matrix};
    float sum = of_row ? row.dot(work.b.vectors, entry.col, entry.matrix, 0) : 0;
    if (!of_row || col.kind == Kind::few_infinities)
      sum = col.dot(work.a.vectors, entry.row, entry.matrix, sum);
    add_to(problem, entry, sum);
  };
  for (int i = half; i < counts[0]; i += 2) add(shorts[0][i], own, true);
  for (int i = static_cast<int>(threadIdx.x); i < side * counts[1]; i += 2 * side)
    add(i / counts[1], shorts[1][i % counts[1]], false);
}

}  // namespace mm::split
