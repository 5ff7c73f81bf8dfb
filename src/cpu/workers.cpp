#include "cpu/workers.hpp"

#include <utility>

namespace mm {

std::future<void> Workers::submit(std::function<void()> task) {
  if (std::ssize(threads_) < most_threads_) {
    threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }
  const std::scoped_lock lock(mutex_);
  std::future<void> done = tasks_.emplace_back(std::move(task)).get_future();
  arrived_.notify_one();
  return done;
}

void Workers::serve(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait(lock, stop, [this] { return !tasks_.empty(); })) return;
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace mm
