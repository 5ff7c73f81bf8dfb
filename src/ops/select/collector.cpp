#include "ops/select/collector.hpp"

#include <algorithm>

#include "core/convert.hpp"
#include "core/error.hpp"
#include "io/format.hpp"

namespace mm {
namespace {

// Of an entry in a batch: its pick, row, column and value, and its text.
constexpr std::int64_t entry_bytes = 160;
constexpr std::int64_t ample_batch_bytes = entry_bytes << 15;
constexpr std::int64_t ample_spool_bytes = std::int64_t{256} << 20;

std::int64_t least_batch(const Job& job) {
  return entry_bytes * std::max<std::int64_t>(job.top_k, 1024);
}

EntriesShape entries_shape(const Job& job) { return {job.m(), job.n(), job.top_k, job.value_type}; }

std::int64_t count_of(const Directory& directory) {
  std::int64_t count = 0;
  for (const Extent& extent : directory) count += extent.count;
  return count;
}

// What could be used: no more than the whole result takes.
std::int64_t wanted(const Job& job, std::int64_t bytes_each, std::int64_t ample) {
  const std::int64_t row = std::min(job.threshold ? job.n() : job.top_k, ample);
  return std::min(std::min(job.m(), ample / bytes_each) * row, ample / bytes_each) * bytes_each;
}

std::int64_t wanted_batch(const Job& job) {
  return std::max(wanted(job, entry_bytes, ample_batch_bytes), least_batch(job));
}

std::int64_t wanted_spool(const Job& job, const SinkInfo& sink, bool verify) {
  return sink.file || (sink.gpu && !verify) ? 0 : wanted(job, sizeof(Pick), ample_spool_bytes);
}

std::int64_t strips_of(const Plan& plan) { return plan.blocks() > 0 ? plan.blocks_down() : 0; }

Spool spool_of(const Schedule& schedule, std::int64_t bytes) {
  if (!schedule.file) return Spool(bytes);
  const Plan& plan = schedule.plan;
  const std::int64_t done = schedule.blocks_resumed();
  if (plan.splits()) return {*schedule.file, plan.blocks(), done};
  return {*schedule.file, strips_of(plan),
          done == plan.blocks() ? strips_of(plan) : plan.step(done, 0).c.row / plan.block_rows};
}

}  // namespace

void check_sink(const Job& job, const Sink& sink) {
  const SinkInfo& info = sink.info();
  const auto* entries = dynamic_cast<const EntrySink*>(&sink);
  if (!job.selects()) {
    if (info.file) check_matrix_output(info.name);
    if (entries != nullptr) sink.begin(job.m(), job.n(), job.out_type);
  } else if (info.file) {
    entry_format(info.name, entries_shape(job));
  } else if (entries != nullptr) {
    entries->check(entries_shape(job));
  } else {
    fail(MATMILL_INVALID_ARGUMENT,
         "the output is for a whole matrix, but {} needs a .npz or .csv file, or a sink for {}",
         job.threshold ? "a threshold" : "top_k", job.threshold ? "entries" : "entries or top-k");
  }
}

HostDemand collector_memory(const Job& job, const SinkInfo& sink, bool verify) {
  const HostDemand check = verify ? row_check_memory(job) : HostDemand{};
  return {check.least + 2 * least_batch(job),
          check.wanted + 2 * wanted_batch(job) + wanted_spool(job, sink, verify)};
}

// Each use has its least, and the same share of what more it wants.
Collector::Shares Collector::shares_of(const Job& job, const SinkInfo& sink, std::int64_t allowance,
                                       bool verify) {
  const HostDemand all = collector_memory(job, sink, verify);
  const HostDemand check = verify ? row_check_memory(job) : HostDemand{};
  const auto between = [&](std::uint64_t least, std::uint64_t most) {
    const std::uint64_t extra = std::max<std::uint64_t>(all.wanted - all.least, 1);
    return static_cast<std::int64_t>(least + (most - least) * (allowance - all.least) / extra);
  };
  return {between(check.least, check.wanted), between(least_batch(job), wanted_batch(job)),
          between(0, wanted_spool(job, sink, verify))};
}

Collector::Collector(const Job& job, const Sink& sink, const Schedule& schedule, bool verify,
                     Poll poll, Overflow* overflow)
    : job_(job),
      sink_(sink),
      plan_(schedule.plan),
      poll_(std::move(poll)),
      overflow_(overflow),
      shares_(shares_of(job, sink.info(), static_cast<std::int64_t>(schedule.plugin_allowance),
                        verify)),
      spool_(spool_of(schedule, shares_.spool)) {
  if (verify) check_.emplace(job, shares_.check, poll_);
}

std::int64_t Collector::unit_at(std::int64_t row, std::int64_t col) const {
  const std::int64_t strip = row / plan_.block_rows;
  return plan_.splits() ? strip * plan_.blocks_across() + col / plan_.block_cols : strip;
}

Directory Collector::directory_of(std::int64_t strip) const {
  const std::int64_t units = plan_.splits() ? plan_.blocks_across() : 1;
  Directory all;
  for (std::int64_t unit = strip * units; unit < (strip + 1) * units; ++unit) {
    std::ranges::copy(spool_.directory(unit), std::back_inserter(all));
  }
  return all;
}

void Collector::write(const View& piece, std::int64_t row, std::int64_t col) {
  spool_.append(unit_at(row, col), col, piece.data, piece.rows);
}

void Collector::finish_block(const Window& block) {
  if (!plan_.ends_unit(block) || (on_device() && !check_)) return;
  const Directory sealed = spool_.seal(unit_at(block.row, block.col));
  if (file() != nullptr) return;
  unfinished_.insert(unfinished_.end(), sealed.begin(), sealed.end());
  if (!plan_.ends_strip(block)) return;
  const std::int64_t strip = block.row / plan_.block_rows;
  const Directory directory = std::exchange(unfinished_, {});
  replay(
      strip, directory,
      [&](const Entries& entries) {
        if (!on_device()) opened()(entries);
      },
      check_ ? &*check_ : nullptr);
  count_ += count_of(directory);
  spool_.release();
}

double Collector::check(const VerifyProgress& progress) {
  if (file() != nullptr) replay_file([](const Entries& /*entries*/) {}, &check_.value());
  return check_.value().finish(progress);
}

const TakeEntries& Collector::opened() {
  if (!take_) take_ = dynamic_cast<const EntrySink&>(sink_).open(*job_.a, *job_.b);
  return take_;
}

void Collector::commit() {
  if (file() == nullptr) {
    opened();
    return;
  }
  for (std::int64_t strip = 0; strip < strips_of(plan_); ++strip) {
    count_ += count_of(directory_of(strip));
  }
  const StoredEntries stored{entries_shape(job_), selected(),
                             [this](const TakeEntries& take) { replay_file(take, nullptr); },
                             *job_.a, *job_.b};
  file()->commit_text([&](const File& /*picks*/, const File& out) {
    entry_format(sink_.info().name, stored.shape).print(stored, out);
  });
}

std::int64_t Collector::selected() const { return job_.threshold ? count_ : job_.m() * job_.top_k; }

void Collector::replay_file(const TakeEntries& take, RowCheck* check) const {
  for (std::int64_t strip = 0; strip < strips_of(plan_); ++strip) {
    replay(strip, directory_of(strip), take, check);
  }
}

void Collector::replay(std::int64_t strip, const Directory& directory, const TakeEntries& take,
                       RowCheck* check) const {
  const std::int64_t n = job_.n();
  const std::int64_t k = job_.top_k;
  const std::int64_t top = strip * plan_.block_rows;
  const std::int64_t bottom = std::min(top + plan_.block_rows, job_.m());
  const std::int64_t count = k > 0 ? (bottom - top) * k : count_of(directory);
  const std::int64_t lists = k > 0 && plan_.splits() ? plan_.blocks_across() : 1;
  if (count_of(directory) != lists * count) spool_.damaged();

  const std::int64_t whole = std::max<std::int64_t>(k, 1);
  const std::int64_t room = std::min(shares_.batch / entry_bytes / whole * whole, count);
  std::vector<Pick> picks(room);
  std::vector<std::int64_t> rows(room);
  std::vector<std::int64_t> cols(room);
  std::vector<std::int64_t> values(room);  // Of the values' type, which is no wider.
  std::int64_t seen = 0;
  std::int64_t held = 0;
  std::int64_t last = top * n - 1;
  const auto take_picks = [&](std::span<const Pick> next) {
    for (const Pick& pick : next) {
      const bool sound = k > 0 ? pick.index >= -1 && pick.index < n
                               : pick.index > std::exchange(last, pick.index) && last < bottom * n;
      if (!sound) spool_.damaged();
      picks[held] = job_.negates() ? make_pick(pick.index, 0 - picked_value<double>(pick)) : pick;
      rows[held] = k > 0 ? top + seen / k : pick.index / n;
      cols[held] = k > 0 ? pick.index : pick.index % n;
      if (check != nullptr) check->observe(rows[held], cols[held], pick);
      ++seen;
      if (++held < room && seen < count) continue;
      convert(View::row_major(values.data(), job_.value_type, 1, held, held),
              values_of(picks.data(), job_.out_type, 1, held));
      const Entries entries{std::exchange(held, 0), rows.data(), cols.data(), values.data(),
                            job_.value_type};
      if (strip >= strips_noted_) note_infinities(entries);
      take(entries);
      poll_();
    }
  };
  const std::int64_t bytes = std::min(shares_.batch, lists * count * std::int64_t{sizeof(Pick)});
  if (lists == 1) {
    spool_.replay(directory, bytes, take_picks);
  } else {
    with_ordered(job_.out_type, [&]<class T>(T) {
      spool_.replay_best(directory, bytes, k, Precedes<T>{job_.absolute}, take_picks);
    });
  }
  strips_noted_ = std::max(strips_noted_, strip + 1);
}

void Collector::note_infinities(const Entries& entries) const {
  const View values =
      View::row_major(const_cast<void*>(entries.values), entries.type, 1, entries.count, 0);
  if (overflow_ == nullptr || on_device() || count_nonfinite(values).infinite == 0) return;
  for (std::int64_t i = 0; i < entries.count; ++i) {
    if (count_nonfinite(values.block(0, i, 1, 1)).infinite == 0) continue;
    overflow_->add_infinite_pick(entries.rows[i], entries.cols[i]);
  }
}

}  // namespace mm
