#include "bench/measure.hpp"

#include <algorithm>

namespace mm::bench {
namespace {

constexpr double block_seconds = 0.2;
constexpr std::size_t rounds = 5;
constexpr std::size_t finalists = 2;

// Each opponent gets one block, and the fastest go on.
std::vector<Contender> shortlist(std::vector<Contender> opponents) {
  if (opponents.size() <= finalists) return opponents;
  std::vector<std::pair<double, std::size_t>> order;
  order.reserve(opponents.size());
  for (std::size_t i = 0; i < opponents.size(); ++i) {
    order.emplace_back(opponents[i].run(block_seconds), i);
  }
  std::ranges::sort(order);
  std::vector<Contender> best;
  best.reserve(finalists);
  for (std::size_t i = 0; i < finalists; ++i) best.push_back(std::move(opponents[order[i].second]));
  return best;
}

}  // namespace

Results measure(std::vector<Contender> ours, std::vector<Contender> opponents) {
  const std::size_t own = ours.size();
  (opponents.empty() ? ours : opponents).front().run(2 * block_seconds);
  std::vector<Contender> field = std::move(ours);
  for (Contender& opponent : shortlist(std::move(opponents))) field.push_back(std::move(opponent));

  // The order reverses each round, so that no contender always follows the same one.
  std::vector<std::vector<double>> times(field.size());
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < field.size(); ++turn) {
      const std::size_t i = round % 2 == 0 ? turn : field.size() - 1 - turn;
      times[i].push_back(field[i].run(block_seconds));
    }
  }

  Results results;
  for (std::size_t i = 0; i < field.size(); ++i) {
    std::ranges::sort(times[i]);
    const Result result{field[i].kernel, times[i][times[i].size() / 2], field[i].error};
    if (i < own) {
      results.ours.push_back(result);
    } else if (!results.opponent || result.seconds < results.opponent->seconds) {
      results.opponent = result;
    }
  }
  return results;
}

}  // namespace mm::bench
