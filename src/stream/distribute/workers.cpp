#include "stream/distribute/workers.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "stream/distribute/turn.hpp"

namespace mm {

// One executor's view of the rest. Its thread alone calls it, but for write() and give().
class Workers::Worker final : public Supply, public Writer {
 public:
  Worker(Workers& all, int index, Writer& writer, Turn turn)
      : all_(all), index_(index), writer_(writer), turn_(std::move(turn)) {}

  void work(const Staging& staging, Device& device, const SinkInfo& sink) {
    Execution execution;
    std::exception_ptr failure;
    try {
      const Progress progress([this](double fraction, double, double operations) {
        return note(fraction, operations);
      });
      // A device that gets no blocks allocates nothing.
      first_ = take();
      if (first_) execution = execute(all_.plan_, staging, device, sink, *this, progress, *this);
      progress.report(fraction_);
    } catch (...) {
      failure = std::current_exception();
    }
    give_up_turn();
    const std::scoped_lock lock(all_.mutex_);
    if (!all_.failure_) all_.failure_ = failure;
    if (index_ == 0) all_.kernel_ = execution.kernel;
    all_.news_.tally.uploaded_bytes += execution.uploaded_bytes;
    std::ranges::move(execution.findings, std::back_inserter(all_.news_.findings));
    all_.news_.tally.over = --all_.working_ == 0;
    all_.changed_.notify_all();
  }

  // With the mutex held.
  void give(std::optional<BlockRun> run) {
    given_ = run;
    waiting_ = false;
  }

  std::optional<BlockRun> take() override {
    if (first_) return std::exchange(first_, std::nullopt);
    std::unique_lock lock(all_.mutex_);
    waiting_ = true;
    all_.news_.asking.push_back(index_);
    all_.changed_.notify_all();
    all_.changed_.wait(lock, [this] { return !waiting_ || all_.stopping_; });
    return all_.stopping_ ? std::nullopt : given_;
  }

  void finished(std::int64_t block) override {
    const std::scoped_lock lock(all_.mutex_);
    all_.news_.finished.push_back({block, std::exchange(windows_, {})});
    all_.changed_.notify_all();
  }

  void take_turn(const std::function<void()>& meanwhile) override { turn_.take(meanwhile); }
  void give_up_turn() override { turn_.give_up(); }

  void write(const View& piece, std::int64_t row, std::int64_t col) override {
    writer_.write(piece, row, col);
  }
  void finish_block(const Window& block) override { windows_.push_back(block); }
  void commit() override {}

 private:
  // Returns whether to cancel.
  bool note(double fraction, double operations) {
    const std::scoped_lock lock(all_.mutex_);
    Tally& tally = all_.news_.tally;
    tally.fraction += fraction - std::exchange(fraction_, fraction);
    tally.operations += operations - std::exchange(operations_, operations);
    return all_.stopping_;
  }

  Workers& all_;
  int index_;
  Writer& writer_;
  Turn turn_;
  std::optional<BlockRun> first_;
  std::optional<BlockRun> given_;
  bool waiting_ = false;
  std::vector<Window> windows_;
  double fraction_ = 0;
  double operations_ = 0;
};

Workers::Workers(Plan plan, const Staging& staging, const std::vector<Device*>& devices,
                 const SinkInfo& sink, Writer& writer, std::uint64_t turn_key)
    : plan_(std::move(plan)), working_(devices.size()) {
  try {
    for (Device* device : devices) {
      const int index = static_cast<int>(workers_.size());
      Worker* worker = workers_
                           .emplace_back(std::make_unique<Worker>(
                               *this, index, writer, Turn(turn_key, device->info().id)))
                           .get();
      threads_.emplace_back([&, worker, device] { worker->work(staging, *device, sink); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

Workers::~Workers() { stop(); }

News Workers::listen(std::chrono::microseconds patience) {
  std::unique_lock lock(mutex_);

  changed_.wait_for(lock, patience, [&] {
    return !news_.asking.empty() || !news_.finished.empty() || news_.tally.over != told_over_ ||
           (failure_ && !stopping_);
  });
  if (failure_ && !stopping_) std::rethrow_exception(failure_);
  told_over_ = news_.tally.over;
  return std::exchange(news_, {{}, {}, {}, news_.tally});
}

void Workers::give(int device, std::optional<BlockRun> run) {
  const std::scoped_lock lock(mutex_);
  workers_.at(device)->give(run);
  changed_.notify_all();
}

void Workers::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  lock.unlock();
  threads_.clear();
}

}  // namespace mm
