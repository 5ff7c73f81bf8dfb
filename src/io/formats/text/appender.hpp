// Gathers numbers as they are parsed, and writes them one after another to a temporary copy.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "io/arrays/dense.hpp"
#include "io/files/temporary.hpp"

namespace mm {

class Appender {
 public:
  // The numbers are entries of `parsed`, f64 or c128. If they are to be stored in fixed point, that
  // is widened as they need, to f64 in the end.
  Appender(Temporary& copy, Type parsed, const Encoding& stored)
      : copy_(copy), parsed_(parsed), stored_(stored), numbers_(capacity), converted_(capacity) {}

  void add(double number) {
    numbers_[count_] = number;
    added(1);
  }

  // A place for some numbers, `most` or fewer. added() then says how many were put there.
  std::span<double> room(std::int64_t most) {
    return std::span(numbers_).subspan(count_, std::min(most, capacity - count_));
  }

  void added(std::int64_t count) {
    count_ += count;
    if (count_ == capacity) flush();
  }

  void flush();

  [[nodiscard]] const Encoding& stored() const { return stored_; }

 private:
  static constexpr std::int64_t capacity = 16384;

  bool write(std::span<double> numbers, std::int64_t first);
  Encoding wider(std::span<const double> numbers);
  void rewrite(const Encoding& encoding);

  Temporary& copy_;
  Type parsed_;
  Encoding stored_;
  std::vector<double> numbers_;
  std::vector<double> converted_;
  std::int64_t count_ = 0;
  std::int64_t entries_ = 0;  // That have been written.
};

}  // namespace mm
