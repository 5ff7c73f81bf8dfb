// Divides a product into its matrices, or its groups, on the CPU.
#pragma once

#include <functional>

#include "core/problem.hpp"

namespace mm {

// A block of one matrix of dst, and the terms of its sums.
struct Part {
  std::int64_t matrix;
  std::int64_t row;
  std::int64_t rows;
  std::int64_t col;
  std::int64_t cols;
  std::int64_t first_k;
  std::int64_t end_k;

  // As an ordinary product, of a problem with no block scales. It is not normalized.
  [[nodiscard]] Problem of(Problem whole) const;
};

// They cover dst, and none is empty.
void for_each_part(const Problem& problem, const std::function<void(const Part&)>& visit);

}  // namespace mm
