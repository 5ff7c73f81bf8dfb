// The vectors that cannot be given a length of 1, being zero or constant.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

// Such as "rows 3, 7 of A", for rows of the job's A or columns of its B. Those of a file are named
// as the file has them, and any by their labels.
std::string named_vectors(const Job& job, Axis axis, std::span<const std::int64_t> indices,
                          bool more = false);

// It keeps the first few of each operand, however often and in whatever order they are added.
class ZeroNorms {
 public:
  explicit ZeroNorms(const Findings& findings);

  // From a row of bytes on a device: one for each of A's rows, and then any for B's columns.
  ZeroNorms(Queue& queue, const View& marks, std::int64_t rows);

  void report(Findings& findings) const;

  // A line for each operand that has any.
  [[nodiscard]] std::string warnings(const Job& job) const;

 private:
  static constexpr int most_named = 10;

  // A row of A, or a column of B.
  void add(Axis axis, std::int64_t index);

  struct First {
    std::array<std::int64_t, most_named + 1> indices{};  // In order.
    int count = 0;
  };
  std::array<First, 2> axes_{};
};

}  // namespace mm
