// A device whose queues are all one stream of the caller's. What is enqueued there is in order
// already, so its events have nothing to wait for. Nothing can travel to or from the host.
#pragma once

#include "core/device.hpp"
#include "core/error.hpp"

namespace mm {

class OneStream final : public Device {
 public:
  // `memory` is what its one allocation will be.
  OneStream(Device& device, CUstream_st* stream, void* memory)
      : device_(device), queue_(device.queue_on(stream)), memory_(memory) {}

  [[nodiscard]] const DeviceInfo& info() const override { return device_.info(); }
  [[nodiscard]] std::vector<KernelInfo> kernels() const override { return device_.kernels(); }
  [[nodiscard]] std::uint64_t free_bytes() const override { return 0; }

  [[nodiscard]] Choice choose(const Problem& problem, const Request& request) const override {
    return device_.choose(problem, request);
  }
  Choice product(const Problem& problem, const Request& request) override {
    return queue_->product(problem, request);
  }

  Buffer allocate(std::size_t /*bytes*/) override {
    return {memory_, [](void* /*kept*/) {}};
  }
  Buffer allocate_staging(std::size_t /*bytes*/) override { refuse(); }
  std::unique_ptr<Queue> make_queue() override { return std::make_unique<Shared>(*queue_); }

 private:
  [[noreturn]] static void refuse() {
    fail(MATMILL_INTERNAL_ERROR, "a job that only enqueues needed the host");
  }

  struct Passed final : Event {
    void synchronize() override {}
  };

  class Shared final : public Queue {
   public:
    explicit Shared(Queue& queue) : queue_(queue) {}

    void copy(const View& /*dst*/, const View& /*src*/) override { refuse(); }
    void read_back(const View& /*dst*/, const View& /*src*/) override { refuse(); }
    void convert(const View& dst, const View& src) override { queue_.convert(dst, src); }
    void generate(const View& dst, const Generator& generator, std::int64_t row,
                  std::int64_t col) override {
      queue_.generate(dst, generator, row, col);
    }
    void run(Pass pass) override { queue_.run(std::move(pass)); }
    Choice product(const Problem& problem, const Request& request) override {
      return queue_.product(problem, request);
    }
    std::shared_ptr<Event> record() override { return std::make_shared<Passed>(); }
    void wait(const std::shared_ptr<Event>& /*event*/) override {}

   private:
    Queue& queue_;
  };

  Device& device_;
  std::unique_ptr<Queue> queue_;
  void* memory_;
};

}  // namespace mm
