#include "runtime/thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace mm {

std::future<void> ThreadPool::submit(std::function<void()> task) {
  if (std::ssize(threads_) < most_threads_) {
    threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }
  const std::scoped_lock lock(mutex_);
  std::future<void> done = tasks_.emplace_back(std::move(task)).get_future();
  arrived_.notify_one();
  return done;
}

void ThreadPool::serve(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait(lock, stop, [this] { return !tasks_.empty(); })) return;
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

std::optional<std::int64_t> Indices::take() {
  const std::int64_t index = next_++;
  return index < count_ && !stopped_ ? std::optional(index) : std::nullopt;
}

void run_parallel(std::int64_t count, std::int64_t threads,
                  const std::function<void(Indices&)>& work,
                  const std::function<void()>& meanwhile) {
  Indices indices(count);
  const auto stopping_on_failure = [&](const auto& part) {
    try {
      part();
    } catch (...) {
      indices.stop();
      throw;
    }
  };
  const auto others = static_cast<int>(std::min(count, threads)) - (meanwhile ? 0 : 1);
  ThreadPool pool(others);
  stopping_on_failure([&] {
    std::vector<std::future<void>> parts;
    while (std::ssize(parts) < others) {
      parts.push_back(pool.submit([&] { stopping_on_failure([&] { work(indices); }); }));
    }
    if (!meanwhile) work(indices);
    for (std::future<void>& part : parts) {
      do {
        if (meanwhile) meanwhile();
      } while (part.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready);
      part.get();
    }
  });
}

}  // namespace mm
