#include "stream/checkpoint/checkpoints.hpp"

#include <algorithm>
#include <chrono>

namespace mm {

Checkpoints::Checkpoints(OutputFile& file, std::int64_t blocks, double seconds, Poll check)
    : file_(file),
      check_(std::move(check)),
      finished_(blocks),
      recorded_(blocks),
      thread_([this, seconds](const std::stop_token& stop) { serve(stop, seconds); }) {}

void Checkpoints::serve(const std::stop_token& stop, double seconds) {
  using Seconds = std::chrono::duration<double>;
  std::unique_lock lock(mutex_);
  for (Seconds pause(seconds); !failure_;) {
    added_.wait_for(lock, stop, pause, [] { return false; });
    added_.wait(lock, stop, [this] { return finished_ > recorded_; });
    if (stop.stop_requested()) return;
    const std::int64_t blocks = finished_;
    lock.unlock();
    try {
      // A sync also writes rows that are still incomplete, so a slow one is not soon repeated.
      const auto start = std::chrono::steady_clock::now();
      record(blocks);
      const Seconds took = std::chrono::steady_clock::now() - start;
      pause = std::max(Seconds(seconds), std::min(4 * took, Seconds(30)));
      lock.lock();
      recorded_ = blocks;
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
    }
  }
}

void Checkpoints::record(std::int64_t blocks) {
  check_();
  file_.checkpoint(blocks);
}

void Checkpoints::add_blocks(std::int64_t count) {
  const std::scoped_lock lock(mutex_);
  finished_ += count;
  added_.notify_one();
  if (failure_) std::rethrow_exception(failure_);
}

void Checkpoints::join() {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void Checkpoints::stop() {
  join();
  if (failure_) std::rethrow_exception(failure_);
}

void Checkpoints::salvage() noexcept {
  try {
    join();
    if (finished_ > recorded_) record(finished_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the job's own error is the one to report.
  }
}

}  // namespace mm
