// Times contenders against each other at the rate that the device can hold.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/rigs/rig.hpp"

namespace mm::bench {

inline constexpr int default_rounds = 5;
inline constexpr double block_seconds = 0.2;

struct Result {
  std::string kernel;
  double seconds;
  Errors error;
};

struct Results {
  std::vector<Result> ours;        // In the order given.
  std::optional<Result> opponent;  // The fastest.
};

// A GPU is much faster for a few milliseconds than once its power limit bites, and it drifts as it
// warms. So contenders take turns, in blocks long enough to settle, and each gets its median.
// Only the opponents that do best in a short screening take part.
Results measure(std::vector<Contender> ours, std::vector<Contender> opponents,
                int rounds = default_rounds);

// The same for two of ours alone, in blocks of a given length.
std::vector<Result> compare(Contender first, Contender second, int rounds, double seconds);

// The host's time for one call on a GPU, as the median of many short bursts. The opponent is the
// first, since a call costs much the same with any.
Results measure_host_time(std::vector<Contender> ours, std::vector<Contender> opponents,
                          int rounds = default_rounds);

}  // namespace mm::bench
