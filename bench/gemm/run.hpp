// Runs cases on the first GPU, or on the CPU if there is none, and prints the results.
#pragma once

#include <string>
#include <vector>

#include "bench/gemm/case.hpp"
#include "bench/gemm/measure.hpp"

namespace mm::bench {

struct Settings {
  std::vector<std::string> kernels;  // Empty for the library's choice, or {"all"}, or names.
  int rounds = default_rounds;
  double least_microseconds = 0;  // Cases that take the other library less are left out.
  bool json = false;
  bool host_time = false;  // Measures what a call costs the host. It needs a GPU.
};

// Throws MATMILL_VERIFICATION_FAILED, after printing it, for a result that is wrong.
void run(const std::vector<Case>& cases, const Settings& settings);
void run(const matmill::Context& context, const std::vector<Case>& cases, const Settings& settings);

// As JSON: those of the CUDA runtime that was built in, and of the cuBLAS that would be timed.
void print_versions();

}  // namespace mm::bench
