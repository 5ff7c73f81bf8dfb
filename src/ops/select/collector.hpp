// The writer of a top-k or threshold job. It gathers the picks of any executors, puts them in
// order, and gives them to the sink: to a file when it commits, and to any other strip by strip.
#pragma once

#include <memory>
#include <optional>

#include "io/entries.hpp"
#include "ops/overflow/overflow.hpp"
#include "ops/select/spool.hpp"
#include "stream/plan/schedule.hpp"
#include "stream/progress.hpp"
#include "verify/row_check.hpp"

namespace mm {

// Throws unless the sink can take the job's result, be that a matrix or a selection.
void check_sink(const Job& job, const Sink& sink);

// A collector's host memory, with that of its check.
HostDemand collector_memory(const Job& job, const SinkInfo& sink, bool verify);

class Collector final : public Writer {
 public:
  // It holds up to schedule.plugin_allowance. The host can read the job's operands.
  // `poll` is called during long work.
  // `overflow`, if any, is told of each infinite value that goes to the sink.
  Collector(const Job& job, const Sink& sink, const Schedule& schedule, bool verify, Poll poll,
            Overflow* overflow = nullptr);

  // The pieces are a Selector's.
  void write(const View& piece, std::int64_t row, std::int64_t col) override;
  void finish_block(const Window& block) override;
  void commit() override;
  OutputFile* file() override { return spool_.file(); }

  // As Verifier::finish, if it was made to verify. It covers the strips of earlier runs too.
  double check(const VerifyProgress& progress);

  // A line for the report, if that check covered only some rows.
  [[nodiscard]] std::string warning() const { return check_ ? check_->warning() : ""; }

  // The entries of the whole result, once committed. Top-k's empty places count.
  [[nodiscard]] std::int64_t selected() const;

 private:
  struct Shares {
    std::int64_t check;
    std::int64_t batch;  // For entries on their way to the sink, and as much again to merge them.
    std::int64_t spool;
  };
  static Shares shares_of(const Job& job, const SinkInfo& sink, std::int64_t allowance,
                          bool verify);

  // The sink then has its entries already.
  [[nodiscard]] bool on_device() const { return plan_.work.c.route == Route::on_device; }

  [[nodiscard]] std::int64_t unit_at(std::int64_t row, std::int64_t col) const;
  [[nodiscard]] Directory directory_of(std::int64_t strip) const;  // In a file.

  const TakeEntries& opened();  // The sink, unless it is a file.

  void replay(std::int64_t strip, const Directory& directory, const TakeEntries& take,
              RowCheck* check) const;
  void replay_file(const TakeEntries& take, RowCheck* check) const;
  void note_infinities(const Entries& entries) const;

  const Job& job_;
  const Sink& sink_;
  const Plan& plan_;
  Poll poll_;
  Overflow* overflow_;
  Shares shares_;
  std::optional<RowCheck> check_;
  Spool spool_;
  Directory unfinished_;  // The units so far of a strip that is not for a file.
  TakeEntries take_;
  std::int64_t count_ = 0;
  mutable std::int64_t strips_noted_ = 0;  // A file's strips are replayed several times.
};

}  // namespace mm
