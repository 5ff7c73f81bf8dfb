// A follower passes its workers' requests to the leader, and its results by one of three ways: into
// the leader's file, as the sums of blocks, or piece by piece.
#include <deque>
#include <iterator>

#include "core/convert.hpp"
#include "io/checksum.hpp"
#include "stream/checkpoint/checkpoints.hpp"
#include "stream/checkpoint/inputs.hpp"
#include "stream/checkpoint/resume.hpp"
#include "stream/distribute/team.hpp"
#include "stream/distribute/wire.hpp"
#include "stream/distribute/workers.hpp"

namespace mm {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto longest_silence = 250ms;

// The report that goes next. One is under way at a time, so a slow leader holds the writers back.
class Outbox final : public Writer {
 public:
  void write(const View& piece, std::int64_t row, std::int64_t col) override {
    constexpr std::size_t full_bytes = std::size_t{2} << 20U;
    const Window window{row, col, piece.rows, piece.cols};
    const bool column_major = !piece.runs_along_rows();
    std::unique_lock lock(mutex_);
    emptied_.wait(lock, [this] { return packet_.size() < full_bytes || closed_; });
    if (closed_) fail(MATMILL_CANCELLED, "the job has stopped");
    put(packet_, Item::piece);
    put(packet_, window);
    put(packet_, column_major);
    void* room = put_room(packet_, piece.rows * piece.cols * size_of(piece.type));
    convert(packed_piece(room, piece.type, window, column_major), piece);
  }
  void finish_block(const Window& /*block*/) override {}
  void commit() override {}

  std::string take() {
    const std::scoped_lock lock(mutex_);
    emptied_.notify_all();
    return std::exchange(packet_, {});
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    emptied_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::string packet_;
  bool closed_ = false;
};

// Null if the leader must write the pieces.
std::unique_ptr<Writer> own_writer(const Product& product, const Sink& sink, const Start& start,
                                   const Seat& seat) {
  const std::string& path = sink.info().name;
  if (start.sums) return sink.begin(product.m(), product.n(), product.out_type);
  if (!start.file || !OutputFile::reaches(path, *start.file, seat.machine == 0)) return nullptr;
  return file_sink(Destination{.path = path, .axes = start.file->axes, .guest = true})
      ->begin(product.m(), product.n(), product.out_type);
}

class Follower {
 public:
  Follower(const Plan& plan, const Sink& sink, const Team& team, const Settings& settings,
           const Start& start)
      : ranks_(*team.ranks),
        inputs_(plan.work.product),
        writer_(own_writer(plan.work.product, sink, start, ranks_.seat())),
        file_(writer_ ? writer_->file() : nullptr),
        sums_(dynamic_cast<SummingWriter*>(writer_.get())),
        syncs_(file_ != nullptr
                   ? std::make_unique<Checkpoints>(*file_, 0, settings.checkpoint_seconds)
                   : nullptr),
        workers_(cached_plan(plan, start.caching), start.staging, team.devices, sink.info(),
                 writer_ ? *writer_ : outbox_, start.turn_key) {}
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  ~Follower() { outbox_.close(); }

  void run(const Progress& progress) {
    try {
      while (!tally_.over && obey()) {
        hear(workers_.listen(backoff_.next()));
        // A long message moves only while both ends call MPI.
        if (!ranks_.delivered() || (!tally_.over && report())) backoff_.reset();
        progress.report(0);
      }
      stop_workers();
      if (syncs_) {
        syncs_->stop();
        file_->checkpoint(reported_ + std::ssize(finished_));
      }
    } catch (...) {
      stop_workers();
      if (syncs_) syncs_->salvage();
      tally_.over = false;  // The leader is to wait for the failure.
      report();
      throw;
    }
    report();
  }

 private:
  // Returns whether to go on.
  bool obey() {
    while (const std::optional<Message> message = next_message(ranks_)) {
      const auto order = Unpacker(message->bytes).get<Order>();
      if (order.stop) return false;
      workers_.give(order.device, order.run);
    }
    return true;
  }

  // The leader may be reading other copies of the inputs, so it cannot check these.
  void hear(News news) {
    if (!news.finished.empty()) inputs_.check_unchanged();
    asking_.insert(asking_.end(), news.asking.begin(), news.asking.end());
    std::ranges::move(news.findings, std::back_inserter(findings_));
    tally_ = news.tally;
    for (Finished& block : news.finished) {
      finished_.push_back(std::move(block));
      if (syncs_) syncs_->add_blocks(1);
    }
  }

  void stop_workers() {
    outbox_.close();
    workers_.stop();
    hear(workers_.listen(0us));
  }

  // Returns whether there was anything to say. A block in the file is finished once it is synced.
  bool report() {
    std::string packet = outbox_.take();
    for (; !finished_.empty() && (file_ == nullptr || reported_ < file_->synced()); ++reported_) {
      add_finished(packet, finished_.front());
      finished_.pop_front();
    }
    for (const int device : std::exchange(asking_, {})) {
      put(packet, Item::asking);
      put(packet, device);
    }
    for (const Finding& finding : std::exchange(findings_, {})) {
      put(packet, Item::finding);
      put_text(packet, finding.topic);
      put(packet, finding.first);
      put(packet, finding.second);
    }
    if (packet.empty() && !tally_.over && Clock::now() < reported_at_ + longest_silence) {
      return false;
    }
    put(packet, Item::tally);
    put(packet, tally_);
    ranks_.send(0, std::move(packet));
    reported_at_ = Clock::now();
    return true;
  }

  void add_finished(std::string& packet, const Finished& block) {
    for (const Window& window : block.windows) {
      if (sums_ == nullptr) break;
      put(packet, Item::sum);
      put(packet, window);
      put(packet, sums_->take_sum(window));
    }
    put(packet, Item::finished);
    put(packet, block.block);
    put(packet, block.windows.size());
    for (const Window& window : block.windows) put(packet, window);
  }

  Ranks& ranks_;
  Inputs inputs_;
  Outbox outbox_;
  std::unique_ptr<Writer> writer_;
  OutputFile* file_;
  SummingWriter* sums_;
  std::unique_ptr<Checkpoints> syncs_;
  std::vector<int> asking_;
  std::deque<Finished> finished_;  // Not yet reported.
  std::int64_t reported_ = 0;
  Findings findings_;
  Tally tally_;
  Backoff backoff_;
  Clock::time_point reported_at_ = Clock::now();
  Workers workers_;
};

}  // namespace

void follow(const Workload& work, const Sink& sink, const Team& team, const Settings& settings,
            const Progress& progress) {
  const Message message = await_message(*team.ranks, progress);
  Unpacker unpacker(message.bytes);
  const auto start = unpacker.get<Start>();
  const Plan plan = parsed_plan(work, unpacker.text());
  Inputs(work.product).read([&] { Follower(plan, sink, team, settings, start).run(progress); });
}

}  // namespace mm
