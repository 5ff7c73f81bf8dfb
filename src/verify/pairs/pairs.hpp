// Recomputes entries that are no sums of products, and that probes therefore cannot check, on the
// host in f64. Each pair is centred on the means of the places that it shares, and a distance is
// summed from differences, which is not how a device does either.
#pragma once

#include <complex>
#include <span>

#include "verify/readers.hpp"

namespace mm::verify {

// Before alpha and the addend.
struct PairEntry {
  std::complex<double> value;
  double size;              // What classical_error() is relative to.
  bool may_be_nan = false;  // Its spread is so near the least that a device can go either way.
};

class Pairs {
 public:
  static constexpr std::int64_t most_rows = 96;

  // It is idle for any other job.
  explicit Pairs(Job job) : job_(std::move(job)) {}

  static std::uint64_t bytes(const Job& job);
  static std::int64_t thread_bytes(const Job& job);

  // The time of one term, in multiply-adds.
  static double effort(const Job& job) { return job.pairwise() ? 8 : 2; }

  // Comes first.
  void take_statistics(const Readers& readers, Stage stage);

  // Calls take(i, j, entry) for the entry of C at (rows[i], col + j).
  using Take = std::function<void(std::int64_t, std::int64_t, const PairEntry&)>;
  void form(std::span<const std::int64_t> rows, std::int64_t col, std::int64_t cols,
            const Take& take, Reader& reader) const;

 private:
  template <class Number>
  class Tile;

  Job job_;
  std::vector<double> frequencies_;  // Of each variant's counted allele.
};

}  // namespace mm::verify
