// What a run's ratios come to.
#pragma once

#include <span>
#include <string>

#include "bench/gemm/case.hpp"

namespace mm::bench {

struct Ratio {
  Case shape;
  double value;  // The opponent's time over ours.
};

// Lines that give the geometric mean and the worst for each group and type and for all, the share
// at 0.90 or more, and the five worst. Those that would only repeat the table are left out.
std::string summary(std::span<const Ratio> ratios);

}  // namespace mm::bench
