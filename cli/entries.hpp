// The result of --top-k or --threshold when there is no output file.
#pragma once

#include <matmill/matmill.hpp>

#include <complex>
#include <functional>

#include "cli/progress.hpp"

namespace mm::cli {

inline bool selects(const matmill::MultiplyOptions& options) {
  return options.top_k != 0 || options.threshold;
}

// Runs a job on A and B with a sink that prints its entries as CSV.
matmill::Report print_entries(const matmill::Source& a, const matmill::Source& b,
                              const matmill::MultiplyOptions& options, ProgressDisplay& display,
                              const std::function<matmill::Report(const matmill::Sink&)>& run);

// Adds their values to `sum`.
matmill::Sink summed_entries(std::complex<double>& sum);

}  // namespace mm::cli
