// The result of --top-k or --threshold when there is no output file.
#pragma once

#include <matmill/matmill.hpp>

#include <complex>

#include "cli/progress.hpp"

namespace mm::cli {

inline bool selects(const matmill::MultiplyOptions& options) {
  return options.top_k != 0 || options.threshold;
}

// Prints them as CSV.
matmill::Sink printed_entries(ProgressDisplay& display);

// Adds their values to `sum`.
matmill::Sink summed_entries(std::complex<double>& sum);

}  // namespace mm::cli
