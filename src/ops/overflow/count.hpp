// Counts the entries of matrices in device memory that are not finite.
#pragma once

#include "core/nonfinite.hpp"
#include "stream/execute/pass.hpp"

namespace mm {

struct CountNonFinite {
  View matrix;       // Of any type and any strides.
  NonFinite* total;  // Is added to.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const { return {matrix, bytes_of(total, 1)}; }
};

// Its 16 bytes lie outside any plan, so that the plan in a journal still fits its budget.
class NonFiniteCounter {
 public:
  NonFiniteCounter(Device& device, Queue& queue);
  NonFiniteCounter(const NonFiniteCounter&) = delete;
  NonFiniteCounter& operator=(const NonFiniteCounter&) = delete;
  ~NonFiniteCounter();

  void add(const View& matrix);

  // It waits for the queue.
  [[nodiscard]] NonFinite counted() const;

 private:
  [[nodiscard]] NonFinite* total() const { return static_cast<NonFinite*>(total_.get()); }

  Queue& queue_;
  Buffer total_;
};

}  // namespace mm
