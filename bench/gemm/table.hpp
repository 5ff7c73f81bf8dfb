// Prints results as they come: a table, or one JSON object a line.
#pragma once

#include <vector>

#include "bench/gemm/case.hpp"
#include "bench/gemm/measure.hpp"
#include "bench/gemm/summary.hpp"

namespace mm::bench {

class Table {
 public:
  // With host_time, results are from measure_host_time().
  Table(bool json, bool data_column, bool host_time)
      : json_(json), data_column_(data_column), host_time_(host_time) {}

  void add(const Case& shape, const Result& ours, const std::optional<Result>& opponent);

  // The summary of the rows so far.
  void summarise() const;

 private:
  void print_json(const Case& shape, const Result& ours,
                  const std::optional<Result>& opponent) const;
  void print_text(const Case& shape, const Result& ours,
                  const std::optional<Result>& opponent) const;

  bool json_;
  bool data_column_;
  bool host_time_;
  std::size_t rows_ = 0;
  std::vector<Ratio> ratios_;
};

}  // namespace mm::bench
