// Checks a top-k or threshold result by recomputing some rows of C in f64, on the host. It shares
// no arithmetic with any device. docs/verification.md describes the method.
#pragma once

#include <vector>

#include "core/pick.hpp"
#include "stream/verify/normalized.hpp"

namespace mm {

VerifyMemory row_check_memory(const Job& job);

// Both methods throw MATMILL_VERIFICATION_FAILED, with the place, for a fault.
class RowCheck {
 public:
  // The allowance is at least row_check_memory(job).least.
  RowCheck(const Job& job, std::int64_t allowance);

  // Takes every entry of the result, in order. An empty place has a column of -1.
  void observe(std::int64_t row, std::int64_t col, const Pick& pick);

  // As Verifier::finish. What it returns holds for the sampled rows.
  double finish(const VerifyProgress& progress);

 private:
  struct Entry {
    std::int64_t col = -1;
    long double value = 0;  // It holds any i64.
  };

  struct Sample {
    std::int64_t row;
    std::vector<Entry> entries{};
    Entry last{};       // The least of top-k's; its column is -1 if the row is not full.
    int thinnings = 0;  // A threshold's row that outgrows its room halves the columns it checks.

    [[nodiscard]] bool covers(std::int64_t col) const;
  };

  class Tile;

  [[nodiscard]] long double rank(long double value) const;
  [[nodiscard]] bool is_candidate(std::int64_t row, std::int64_t col) const;
  [[nodiscard]] bool outranks(const Entry& x, const Entry& y) const;
  void keep(Sample& sample, const Entry& entry) const;
  [[nodiscard]] double judge(const Sample& sample, std::int64_t col, double exact,
                             double size) const;

  verify::Normalized given_;
  const Job& job_ = given_.job();
  std::vector<Sample> samples_;  // In order, and in runs of neighbours.
  std::size_t room_;             // For each one's entries.
  int threads_;
  long double floor_;
  double relative_error_;
  double absolute_error_ = 0;

  std::size_t next_sample_ = 0;
  std::int64_t previous_row_ = -1;
  Entry previous_;
};

}  // namespace mm
