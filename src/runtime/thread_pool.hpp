// Threads that take tasks in the order given, and a loop that is shared among such threads.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace mm {

// Threads start as tasks arrive, so a small job pays for few. Destruction runs every task first.
class ThreadPool {
 public:
  explicit ThreadPool(int most_threads) : most_threads_(most_threads) {}

  // The future holds what the task throws. One thread at a time may call this.
  std::future<void> submit(std::function<void()> task);

 private:
  void serve(const std::stop_token& stop);

  int most_threads_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::packaged_task<void()>> tasks_;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

// The indices of a parallel loop, each of which goes to one thread.
class Indices {
 public:
  explicit Indices(std::int64_t count) : count_(count) {}

  // The next that nobody has taken, unless the loop has stopped.
  std::optional<std::int64_t> take();

  void stop() { stopped_ = true; }
  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  std::int64_t count_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<bool> stopped_ = false;
};

// Runs `work` on up to `threads` threads, until they have taken `count` indices. The caller is one
// of them, unless it has `meanwhile` to call a few dozen times a second. The first exception from
// either stops the loop, and is thrown from here.
void run_parallel(std::int64_t count, std::int64_t threads,
                  const std::function<void(Indices&)>& work,
                  const std::function<void()>& meanwhile = nullptr);

}  // namespace mm
