// Checks a top-k or threshold result by recomputing rows of C in f64, on the host. It shares
// no arithmetic with any device. docs/internals/methods.md describes the method.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/select/pick.hpp"
#include "verify/normalized.hpp"
#include "verify/pairs/pairs.hpp"

namespace mm {

HostDemand row_check_memory(const Job& job);

// Both methods throw MATMILL_VERIFICATION_FAILED, with the place, for a fault.
class RowCheck {
 public:
  // The allowance is at least row_check_memory(job).least. It recomputes as many rows as take
  // `work` multiply-adds, but at least 96. `poll` is called often.
  RowCheck(const Job& job, std::int64_t allowance, Poll poll, double work = 0x1p36);

  // Takes every entry of the result, in order. An empty place has a column of -1. Rows are checked
  // as soon as there are enough of them.
  void observe(std::int64_t row, std::int64_t col, const Pick& pick);

  // As Verifier::finish. It returns infinity if some rows were not recomputed.
  double finish(const VerifyProgress& progress);

  // A line that says so, or nothing.
  [[nodiscard]] std::string warning() const;

 private:
  struct Entry {
    std::int64_t col = -1;
    long double value = 0;  // It holds any i64.
  };

  // Some columns of a row: all of them, unless a threshold's matches outgrow the room.
  struct Sample {
    std::int64_t row;
    std::int64_t first_col;
    std::int64_t end_col;
    std::size_t first_entry;  // In entries_, where they last until the next sample's first.
    Entry last{};             // The least of top-k's; its column is -1 if the row is not full.
  };

  class Tile;

  [[nodiscard]] long double rank(long double value) const;
  [[nodiscard]] long double shown(long double value) const;  // As the caller would get it.
  [[nodiscard]] bool is_candidate(std::int64_t row, std::int64_t col) const;
  [[nodiscard]] bool outranks(const Entry& x, const Entry& y) const;
  [[nodiscard]] std::int64_t sampled_row(std::int64_t index) const;
  [[nodiscard]] std::span<Entry> entries_of(std::size_t sample);

  void sample_up_to(std::int64_t row);
  void keep(const Entry& entry);
  void check_samples(const VerifyProgress& progress);
  [[nodiscard]] double judge(const Sample& sample, std::span<const Entry> entries, std::int64_t col,
                             double exact, double size) const;

  verify::Normalized given_;
  const Job& job_ = given_.job();
  verify::Pairs pairs_;
  Poll poll_;
  std::int64_t sample_count_;
  std::vector<Sample> samples_;  // Those that wait to be checked, in order.
  std::vector<Entry> entries_;
  std::size_t room_;  // For those.
  int threads_;
  long double cutoff_;
  double relative_error_;
  std::optional<double> absolute_error_;  // Known once the inputs have been measured.
  double detectable_ = 0;

  std::int64_t next_sample_ = 0;
  std::int64_t previous_row_ = -1;
  Entry previous_;
};

}  // namespace mm
