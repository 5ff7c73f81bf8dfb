// Counts the entries of a result that are NaN or infinite though their inputs are finite.
//
// Devices count what is not finite in each block, which is usually nothing. Only otherwise are the
// inputs read again, to find the rows of A, columns of B and entries of the addend that explain it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/nonfinite.hpp"
#include "ops/job.hpp"
#include "stream/plan/schedule.hpp"
#include "stream/transfer/scan.hpp"

namespace mm {

// Whether A or B can have entries that become infinite as they are read.
bool narrows_factors(const Job& job);

// Whether the job's types and scalars leave room for overflow.
bool can_overflow(const Job& job);

// Only the thread that runs the job uses it.
class Overflow {
 public:
  // Comes before the products, which may overwrite the addend. The host can read the job's
  // operands.
  Overflow(const Job& job, const SinkInfo& sink, const Schedule& schedule, Device& device,
           const Poll& poll);

  // Takes an entry of a selection whose value is infinite.
  void add_infinite_pick(std::int64_t row, std::int64_t col);

  // Comes after the products, with what their devices counted, and before the result is committed.
  // It reads back the blocks of earlier runs.
  void account(NonFinite counted);

  // These two are whole once the result is committed.
  [[nodiscard]] std::int64_t entries() const { return entries_; }
  [[nodiscard]] std::string warnings() const;

 private:
  // The entries of C that inputs which are not finite account for.
  struct Spoiled {
    std::vector<bool> rows;
    std::vector<bool> cols;
    NonFinite addend;  // Its entries in neither.
  };

  const Spoiled& spoiled();
  std::vector<bool> spoiled_rows(const Source& factor, std::int64_t& narrowed) const;
  void spoil_filled_rows(const std::vector<bool>& features, std::vector<bool>& rows) const;
  [[nodiscard]] bool is_missing(std::complex<double> x) const;

  [[nodiscard]] NonFinite count_in(const SourcePtr& matrix) const;
  [[nodiscard]] NonFinite count_resumed() const;
  void add_picks_on_device();

  const Job& job_;
  const SinkInfo& sink_;
  const Schedule& schedule_;
  Device& device_;
  Scanner scanner_;
  bool addend_is_finite_ = false;  // As far as is known.
  std::optional<Spoiled> spoiled_;
  std::array<std::int64_t, 3> narrowed_{};  // Of A, B and the addend.
  std::int64_t entries_ = 0;
};

}  // namespace mm
