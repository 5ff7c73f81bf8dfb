// The leader deals blocks to its own workers and to the followers', and passes those that are
// finished to the writer in the plan's order. It never waits for one rank in particular.
#include <iterator>
#include <map>

#include "io/checksum.hpp"
#include "stream/checkpoint/resume.hpp"
#include "stream/distribute/team.hpp"
#include "stream/distribute/wire.hpp"
#include "stream/distribute/workers.hpp"

namespace mm {
namespace {

using namespace std::chrono_literals;

// For followers to sync and report their last blocks, once the job has failed.
constexpr auto time_to_stop = 10s;

class Leader {
 public:
  Leader(const Schedule& schedule, const Team& team, const SinkInfo& sink, Writer& writer,
         Writer& sinks_own, const Progress& progress)
      : schedule_(schedule),
        ranks_(team.ranks),
        writer_(writer),
        sums_(dynamic_cast<SummingWriter*>(&sinks_own)),
        progress_(progress),
        dealer_(schedule.plan, schedule.dealing, schedule.topology, schedule.blocks_resumed()),
        next_block_(schedule.blocks_resumed()),
        tallies_(schedule.topology.devices.size()),
        workers_(cached_plan(schedule.plan, schedule.caching()), schedule.staging, team.devices,
                 sink, writer, schedule.topology.turn_key) {
    for (const int devices : schedule.topology.devices) {
      first_workers_.push_back(first_workers_.back() + devices);
    }
    Start start{schedule.staging, schedule.caching(), schedule.topology.turn_key, {}};
    if (!schedule.plan.work.watched && !schedule.plan.work.reduction) {
      if (const OutputFile* file = sinks_own.file()) start.file = file->invitation();
      start.sums = sums_ != nullptr;
    }
    std::string packet = packet_of(start);
    put_text(packet, plan_text(schedule.plan));
    for (int rank = 1; rank < processes(); ++rank) ranks_->send(rank, packet);
  }

  Execution run() {
    try {
      for (Backoff backoff; working_ > 0;) {
        hear(workers_.listen(ranks_ != nullptr ? backoff.next() : 25ms));
        if (hear_followers()) backoff.reset();
        progress_.report(fraction());
      }
    } catch (...) {
      stop();
      throw;
    }
    if (next_block_ != schedule_.plan.blocks()) {
      fail(MATMILL_INTERNAL_ERROR, "no device finished block {}", next_block_);
    }
    return {workers_.kernel(), total_.uploaded_bytes, findings_};
  }

 private:
  [[nodiscard]] int processes() const { return schedule_.topology.processes(); }

  [[nodiscard]] double fraction() const {
    const Plan& plan = schedule_.plan;
    const std::int64_t left = plan.blocks() - schedule_.blocks_resumed();
    if (left == 0) return 1;
    const double share = static_cast<double>(left) / static_cast<double>(plan.blocks());
    const double prepasses = prepass_share(plan);
    const auto busy = static_cast<double>(std::min<std::int64_t>(
        schedule_.topology.workers(), ceil_div(left, plan.blocks() / plan.units())));
    return 1 - share + share * total_.fraction / (busy * prepasses + share * (1 - prepasses));
  }

  void hear(News news) {
    for (const int device : news.asking) workers_.give(device, dealer_.take(device));
    for (Finished& block : news.finished) record(std::move(block));
    std::ranges::move(news.findings, std::back_inserter(findings_));
    count(0, news.tally);
  }

  // Returns whether any had something to say. A follower's failure is thrown once its last report
  // has been heard.
  bool hear_followers() {
    int heard = 0;
    for (; heard + 1 < processes(); ++heard) {
      const std::optional<Message> message = ranks_->receive();
      if (!message) break;
      if (message->exit) {
        Tally last = tallies_[message->from];
        last.over = true;
        count(message->from, last);
        if (*message->exit != MATMILL_OK && !stopping_) throw Error(*message->exit, message->bytes);
      } else {
        read_report(message->from, Unpacker(message->bytes));
      }
    }
    return heard > 0;
  }

  // If this fails, pieces may be lost of a block that a later report calls finished.
  void read_report(int rank, Unpacker report) {
    const bool sound = std::exchange(sound_, false);
    while (!report.done()) {
      switch (report.get<Item>()) {
        case Item::piece: {
          const auto piece = report.get<Window>();
          const bool column_major = report.get<bool>();
          void* entries = const_cast<char*>(report.text().data());
          if (!sound) break;
          const Workload& work = schedule_.plan.work;
          writer_.write(packed_piece(entries, work.reduction ? Type::i64 : work.product.out_type,
                                     piece, column_major),
                        piece.row, piece.col);
          break;
        }
        case Item::sum: {
          const auto block = report.get<Window>();
          sums_->put_sum(block, report.get<std::complex<double>>());
          break;
        }
        case Item::finished: {
          Finished block{report.get<std::int64_t>(), {}};
          block.windows.resize(report.get<std::size_t>());
          for (Window& window : block.windows) window = report.get<Window>();
          if (sound) record(std::move(block));
          break;
        }
        case Item::asking: {
          const int device = report.get<int>();
          if (stopping_) break;
          ranks_->send(rank, packet_of(Order{.device = device,
                                             .run = dealer_.take(first_workers_[rank] + device)}));
          break;
        }
        case Item::finding: {
          findings_.push_back(
              {std::string(report.text()), report.get<std::int64_t>(), report.get<std::int64_t>()});
          break;
        }
        case Item::tally: count(rank, report.get<Tally>()); break;
      }
    }
    sound_ = sound;
  }

  void record(Finished block) {
    early_[block.block] = std::move(block.windows);
    while (const auto next = early_.extract(next_block_)) {
      for (const Window& window : next.mapped()) writer_.finish_block(window);
      ++next_block_;
    }
  }

  void count(int rank, const Tally& tally) {
    const Tally before = std::exchange(tallies_[rank], tally);
    total_.fraction += tally.fraction - before.fraction;
    total_.uploaded_bytes += tally.uploaded_bytes - before.uploaded_bytes;
    progress_.count(tally.operations - before.operations);
    if (tally.over && !before.over) --working_;
  }

  // Waits until nobody writes any more, and keeps what a file's journal can still be told of.
  void stop() noexcept {
    stopping_ = true;
    sound_ = sound_ && schedule_.file;
    try {
      for (int rank = 1; rank < processes(); ++rank) {
        if (!tallies_[rank].over) ranks_->send(rank, packet_of(Order{.stop = true}));
      }
      workers_.stop();
      News last = workers_.listen(0us);
      last.asking.clear();
      if (!sound_) last.finished.clear();
      hear(std::move(last));
      const auto deadline = std::chrono::steady_clock::now() + time_to_stop;
      for (Backoff backoff; working_ > 0 && std::chrono::steady_clock::now() < deadline;) {
        if (!hear_followers()) std::this_thread::sleep_for(backoff.next());
      }
    } catch (...) {  // NOLINT(bugprone-empty-catch): the job's own error is the one to report.
    }
  }

  const Schedule& schedule_;
  Ranks* ranks_;
  Writer& writer_;
  SummingWriter* sums_;
  const Progress& progress_;
  Dealer dealer_;
  std::vector<int> first_workers_{0};  // Of each process.
  std::int64_t next_block_;
  std::map<std::int64_t, std::vector<Window>> early_;  // Finished before an earlier block.
  std::vector<Tally> tallies_;
  Tally total_;
  Findings findings_;
  int working_ = processes();
  bool stopping_ = false;
  bool sound_ = true;  // Whether blocks that are reported finished are to be believed.
  Workers workers_;
};

}  // namespace

Execution lead(const Schedule& schedule, const Team& team, const SinkInfo& sink, Writer& writer,
               Writer& sinks_own, const Progress& progress) {
  return Leader(schedule, team, sink, writer, sinks_own, progress).run();
}

}  // namespace mm
