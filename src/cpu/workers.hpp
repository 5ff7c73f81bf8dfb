// Threads that take tasks in the order given.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace mm {

// Threads start as tasks arrive, so a small job pays for few. Destruction runs every task first.
class Workers {
 public:
  explicit Workers(int most_threads) : most_threads_(most_threads) {}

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

}  // namespace mm
