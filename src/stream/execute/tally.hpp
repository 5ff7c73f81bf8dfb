// A few words of a device's memory, which start as zeros, for passes to add up what they find. They
// lie outside any plan, so that the plan in a journal still fits its budget.
#pragma once

#include "stream/execute/blend.hpp"

namespace mm {

template <class Total>
class DeviceTally {
 public:
  DeviceTally(Device& device, Queue& queue)
      : queue_(queue), memory_(device.allocate(sizeof(Total))) {
    clear(queue, bytes_of(get(), 1));
  }
  DeviceTally(const DeviceTally&) = delete;
  DeviceTally& operator=(const DeviceTally&) = delete;

  // The queue may outlast this, but its memory must not go while the queue uses it.
  ~DeviceTally() {
    try {
      queue_.record()->synchronize();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the job's own error is the one to report.
    }
  }

  [[nodiscard]] Total* get() const { return static_cast<Total*>(memory_.get()); }

  // It waits for the queue.
  [[nodiscard]] Total read() const {
    Total total{};
    queue_.read_back(bytes_of(&total, 1), bytes_of(get(), 1));
    return total;
  }

 private:
  Queue& queue_;
  Buffer memory_;
};

}  // namespace mm
