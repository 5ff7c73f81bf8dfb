// A job that centres or scales its inputs, restated as a plain product of what they become. Its
// statistics are its own, found on the host in long double.
#pragma once

#include <memory>

#include "verify/readers.hpp"

namespace mm::verify {

class Normalized {
 public:
  // Any other job stays as it is, and costs nothing. One that masks gets only its products' type.
  explicit Normalized(const Job& job);

  // What it holds.
  static std::uint64_t bytes(const Job& job);

  // Its A and B are already centred and scaled. They can be read only after take_statistics(), and
  // only into views of its type that have a stride of 1.
  [[nodiscard]] const Job& job() const { return job_; }

  // Reads the inputs once for each kind of statistic. Returns how far an entry of A * B can move
  // because the features' means are rounded to f64.
  long double take_statistics(const Readers& readers, Stage stage);

 private:
  class Rows;

  Job job_;
  std::shared_ptr<Rows> a_;
  std::shared_ptr<Rows> b_;  // B's columns. Null if they are A's rows.
};

}  // namespace mm::verify
