// Counts the entries of matrices in device memory that are not finite.
#pragma once

#include "core/nonfinite.hpp"
#include "stream/execute/tally.hpp"

namespace mm {

struct CountNonFinite {
  View matrix;       // Of any type and any strides.
  NonFinite* total;  // Is added to.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const { return {matrix, bytes_of(total, 1)}; }
};

class NonFiniteCounter {
 public:
  NonFiniteCounter(Device& device, Queue& queue) : queue_(queue), total_(device, queue) {}

  void add(const View& matrix) { enqueue(queue_, CountNonFinite{matrix, total_.get()}); }

  // It waits for the queue.
  [[nodiscard]] NonFinite counted() const { return total_.read(); }

 private:
  Queue& queue_;
  DeviceTally<NonFinite> total_;
};

}  // namespace mm
