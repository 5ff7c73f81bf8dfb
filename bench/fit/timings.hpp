// The times of all the ways to form one product, and their two uses. They are kept as lines of
// JSON.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "bench/gemm/case.hpp"
#include "dispatch/chooser.hpp"

namespace mm {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, processors, cycles_per_second, bytes_per_second,
                                   cache_bytes, shared_bytes, largest_cluster)

namespace bench {

struct Timing {
  std::string kernel;
  std::string tactic;  // As describe() has it.
  double seconds = 0;
};

struct Timings {
  Case shape;
  int capability = 0;
  Gpu gpu;
  std::vector<Timing> ways;
  double cublas_seconds = 0;  // 0 if it was not timed.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Case, group, type, op, m, n, k, batch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timing, kernel, tactic, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timings, shape, capability, gpu, ways, cublas_seconds)

struct SweepOptions {
  double within = 2;       // Of the least modelled time; ways beyond that are not timed.
  double least = 0;        // In microseconds: products that are modelled as quicker are skipped,
  double most = HUGE_VAL;  // and so are slower ones.
  bool cublas = false;
  std::size_t ways = 48;  // The most that are timed.
};

// Times and checks the ways on GPU 0, and prints a line for each case. Returns how many were wrong.
int sweep(const std::vector<Case>& cases, const SweepOptions& options);

// Says how well the rates choose. If `header` is named, it first fits those whose names there match
// the pattern `only`, and rewrites their numbers.
void fit(const std::vector<Timings>& timings, int steps, std::size_t listed,
         const std::string& header, const std::string& only);

}  // namespace bench
}  // namespace mm
