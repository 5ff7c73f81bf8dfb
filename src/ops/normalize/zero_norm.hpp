// The vectors that cannot be given a length of 1, being zero or constant.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

// It keeps the first few of each operand, however often and in whatever order they are added.
class ZeroNorms {
 public:
  ZeroNorms() = default;
  explicit ZeroNorms(const Findings& findings);

  // A row of A, or a column of B.
  void add(Axis axis, std::int64_t index);
  void report(Findings& findings) const;

  // A line for each operand that has any.
  [[nodiscard]] std::string warnings(const Job& job) const;

 private:
  static constexpr int most_named = 10;

  struct First {
    std::array<std::int64_t, most_named + 1> indices{};  // In order.
    int count = 0;
  };
  std::array<First, 2> axes_{};
};

}  // namespace mm
