// Prints results as they come: a table, or one JSON object a line.
#pragma once

#include <vector>

#include "bench/case.hpp"
#include "bench/measure.hpp"

namespace mm::bench {

class Table {
 public:
  Table(bool json, bool data_column) : json_(json), data_column_(data_column) {}

  void add(const Case& shape, double flops, const Result& ours,
           const std::optional<Result>& opponent);

  // The geometric mean and the worst of the ratios so far.
  void summarise() const;

 private:
  bool json_;
  bool data_column_;
  bool started_ = false;
  std::vector<double> ratios_;
};

}  // namespace mm::bench
