#include "cpu/queue.hpp"

#include <exception>
#include <future>
#include <utility>

#include "core/convert.hpp"
#include "runtime/thread_pool.hpp"

namespace mm {
namespace {

class CpuEvent final : public Event {
 public:
  explicit CpuEvent(std::shared_future<void> passed) : passed_(std::move(passed)) {}
  void synchronize() override { passed_.get(); }

 private:
  std::shared_future<void> passed_;
};

class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(Device& device) : device_(device) {}

  void copy(const View& dst, const View& src) override { convert(dst, src); }

  void read_back(const View& dst, const View& src) override {
    copy(dst, src);
    record()->synchronize();
  }

  void convert(const View& dst, const View& src) override {
    enqueue([=] { mm::convert(dst, src); });
  }

  void generate(const View& dst, const Generator& generator, std::int64_t row,
                std::int64_t col) override {
    enqueue([=] { mm::generate(dst, generator, row, col); });
  }

  void run(Pass pass) override { enqueue(std::move(pass.on_cpu)); }

  Choice product(const Problem& problem, const Request& request) override {
    const Choice choice = device_.choose(problem, request);
    // The caller's kernel name has been checked, and may not outlive this call.
    const Request checked{nullptr, request.workspace, request.workspace_limit};
    enqueue([=, this] { device_.product(problem, checked); });
    return choice;
  }

  std::shared_ptr<Event> record() override {
    return std::make_shared<CpuEvent>(worker_.submit([this] {
      if (failure_) std::rethrow_exception(failure_);
    }));
  }

  void wait(const std::shared_ptr<Event>& event) override {
    enqueue([event] { event->synchronize(); });
  }

 private:
  // After a failure the rest is skipped, and every later event reports it.
  template <class Operation>
  void enqueue(Operation operation) {
    worker_.submit([this, operation = std::move(operation)] {
      try {
        if (!failure_) operation();
      } catch (...) {
        failure_ = std::current_exception();
      }
    });
  }

  Device& device_;
  std::exception_ptr failure_;  // Only the worker touches it.
  ThreadPool worker_{1};        // Last, so that it finishes before the rest is destroyed.
};

}  // namespace

std::unique_ptr<Queue> make_cpu_queue(Device& device) { return std::make_unique<CpuQueue>(device); }

}  // namespace mm
