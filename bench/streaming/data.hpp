// The operands of the whole-job benchmarks, and the check of their products.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace mm::bench {

using Index = std::int64_t;

// Entries `first` onwards of an endless sequence, uniform in [0, 1). A matrix is its start, by
// rows, so the same bytes serve for any shape.
void fill_uniform(float* values, Index count, std::uint32_t seed, Index first);

// Calls task(i) for each i below `count`, on that many threads.
void in_parallel(Index count, int threads, const std::function<void(Index)>& task);

// Pageable and untouched, with huge pages asked for, as NumPy allocates.
std::shared_ptr<float> allocate_floats(Index count);

// These use every core.
std::shared_ptr<float> uniform_floats(Index count, std::uint32_t seed);
void poison(float* values, Index count);

using Entry = std::function<float(Index row, Index col)>;

Entry uniform_matrix(std::uint32_t seed, Index cols);

// The few places along one side of a result where it is checked, both ends among them.
std::vector<Index> spread_over(Index length);

// A grid of entries of an m x n result, its corners among them.
class Samples {
 public:
  Samples(Index m, Index n);

  // Keeps those that lie in a row-major piece. Threads may give disjoint pieces at once.
  void take(const float* piece, Index ld, Index row, Index col, Index rows, Index cols);
  void take(const Entry& result);

  // The worst relative error against sums in f64. No term is negative, so an entry is its own
  // |A| |B|. Throws if one is past the bound of emulated f32, with inputs rounded to `input_error`.
  [[nodiscard]] double check(const Entry& a, const Entry& b, Index k, double input_error) const;

 private:
  std::vector<Index> rows_;
  std::vector<Index> cols_;
  std::vector<float> values_;  // NaN until taken.
};

}  // namespace mm::bench
