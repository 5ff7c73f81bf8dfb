#include "stream/simulated_device.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <exception>

#include "core/convert.hpp"
#include "core/error.hpp"

namespace mm::test {
namespace {

struct Backlog {
  std::recursive_mutex& mutex;
  std::vector<std::function<void()>> operations{};
  std::size_t done = 0;
  std::exception_ptr failure{};

  void run_until(std::size_t count) {
    const std::scoped_lock lock(mutex);
    try {
      while (done < count && !failure) operations[done++]();
    } catch (...) {
      failure = std::current_exception();
    }
  }
};

class LazyEvent final : public Event {
 public:
  explicit LazyEvent(Backlog& backlog) : backlog_(backlog), position_(backlog.operations.size()) {}

  void synchronize() override {
    const std::scoped_lock lock(backlog_.mutex);
    backlog_.run_until(position_);
    if (backlog_.failure && backlog_.done <= position_) std::rethrow_exception(backlog_.failure);
  }

 private:
  Backlog& backlog_;
  std::size_t position_;
};

bool in_lines(const View& view) { return view.col_stride == 1 && view.row_stride >= view.cols; }

class LazyQueue final : public Queue {
 public:
  explicit LazyQueue(SimulatedDevice& device) : device_(device), backlog_{device.mutex} {}
  ~LazyQueue() override { backlog_.run_until(backlog_.operations.size()); }

  void copy(const View& dst, const View& src) override {
    EXPECT_TRUE(dst.type == src.type && dst.rows == src.rows && dst.cols == src.cols);
    EXPECT_TRUE((in_lines(dst) && in_lines(src)) ||
                (in_lines(dst.transposed()) && in_lines(src.transposed())));
    enqueue([=, this] {
      const View& host = device_.memory.holds(dst) ? src : dst;
      ASSERT_TRUE(device_.memory.holds(dst) || device_.memory.holds(src));
      ASSERT_TRUE(device_.staging.holds(host) || device_.pinned.holds(host));
      mm::convert(dst, src);
    });
  }

  void read_back(const View& dst, const View& src) override {
    enqueue([=, this] {
      ASSERT_TRUE(device_.memory.holds(src) && !device_.memory.holds(dst));
      mm::convert(dst, src);
    });
    record()->synchronize();
  }

  // The other side may be the caller's own memory.
  void convert(const View& dst, const View& src) override {
    enqueue([=, this] {
      ASSERT_TRUE(device_.memory.holds(dst) || device_.memory.holds(src));
      mm::convert(dst, src);
    });
  }

  void generate(const View& dst, const Generator& generator, std::int64_t row,
                std::int64_t col) override {
    enqueue([=, this] {
      ASSERT_TRUE(device_.memory.holds(dst));
      mm::generate(dst, generator, row, col);
    });
  }

  void run(Pass pass) override {
    enqueue([=, this] {
      for (const View& view : pass.memory) ASSERT_TRUE(device_.memory.holds(view));
      pass.on_cpu();
    });
  }

  Choice product(const Problem& problem, const Request& request) override {
    enqueue([=, this] { device_.product(problem, request); });
    return device_.choose(problem, request);
  }

  std::shared_ptr<Event> record() override {
    const std::scoped_lock lock(backlog_.mutex);
    return std::make_shared<LazyEvent>(backlog_);
  }

  void wait(const std::shared_ptr<Event>& event) override {
    enqueue([event] { event->synchronize(); });
  }

 private:
  void enqueue(std::function<void()> operation) {
    const std::scoped_lock lock(backlog_.mutex);
    backlog_.operations.push_back(std::move(operation));
  }

  SimulatedDevice& device_;
  Backlog backlog_;
};

}  // namespace

bool SimulatedDevice::Pool::holds(const View& view) const {
  if (view.empty()) return true;
  auto found = live.upper_bound(static_cast<const char*>(view.data));
  if (found == live.begin()) return false;
  --found;
  return view.address(view.rows - 1, view.cols - 1) < found->first + found->second;
}

Choice SimulatedDevice::product(const Problem& problem, const Request& request) {
  const std::scoped_lock lock(mutex);
  if (products.size() == products_before_failure) fail(MATMILL_DEVICE_ERROR, "the device failed");
  for (const View& view : {problem.a, problem.b, problem.addend, problem.dst}) {
    EXPECT_TRUE(memory.holds(view));
    // What the fastest kernels need.
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(view.data) % 16, 0);
    const std::int64_t ld = std::max(view.row_stride, view.col_stride);
    EXPECT_TRUE(ld == 1 || ld * size_of(view.type) % 16 == 0) << ld;
  }
  // With a limit but no workspace, a device would allocate outside the budget.
  const auto limit = static_cast<std::int64_t>(request.workspace_limit);
  EXPECT_TRUE(memory.holds(View::row_major(request.workspace, Type::i8, 1, limit, 0)));
  products.push_back(problem);
  return cpu_->product(problem, request);
}

bool SimulatedDevice::is_pinned(const void* data, std::size_t bytes) const {
  const std::scoped_lock lock(mutex);
  return pinned.holds(
      View::row_major(const_cast<void*>(data), Type::i8, 1, static_cast<std::int64_t>(bytes), 0));
}

Buffer SimulatedDevice::pin(void* data, std::size_t bytes) {
  const std::scoped_lock lock(mutex);
  if (!pinned.live.emplace(static_cast<const char*>(data), bytes).second) return {};
  return {data, [this](void* held) {
            const std::scoped_lock inner(mutex);
            pinned.live.erase(static_cast<const char*>(held));
          }};
}

std::unique_ptr<Queue> SimulatedDevice::make_queue() { return std::make_unique<LazyQueue>(*this); }

Buffer SimulatedDevice::take(Pool& pool, std::size_t bytes) {
  Buffer host = allocate_host(bytes);
  std::fill_n(static_cast<unsigned char*>(host.get()), bytes, 0xff);
  const std::scoped_lock lock(mutex);
  pool.live[static_cast<const char*>(host.get())] = bytes;
  pool.bytes += bytes;
  pool.peak = std::max(pool.peak, pool.bytes);
  return {host.release(), [this, &pool, bytes, release = host.get_deleter()](void* data) {
            const std::scoped_lock inner(mutex);
            pool.live.erase(static_cast<const char*>(data));
            pool.bytes -= bytes;
            release(data);
          }};
}

}  // namespace mm::test
