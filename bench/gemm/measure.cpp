#include "bench/gemm/measure.hpp"

#include <algorithm>
#include <iterator>

namespace mm::bench {
namespace {

constexpr double screen_seconds = 0.02;
constexpr double far_behind = 1.5;
constexpr double launch_jitter = 20e-6;  // One product alone cannot be timed more finely.
constexpr double close_behind = 1.03;
constexpr double longest_burst = 32;  // CUDA queues about a thousand launches before a call waits.
constexpr double bursts_in_a_round = 20;

struct Entry {
  Contender contender;
  double screened = 0;
  std::vector<double> blocks = {};

  [[nodiscard]] double median() const {
    std::vector<double> sorted = blocks;
    std::ranges::sort(sorted);
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
  }

  [[nodiscard]] Result result() const { return {contender.kernel, median(), contender.check()}; }
};

// Puts the fastest first, and drops those that take more than `factor` times as long, plus `slack`.
void drop_slow(std::vector<Entry>& entries, double factor, double slack = 0) {
  std::ranges::sort(entries, {}, &Entry::screened);
  while (!entries.empty() && entries.back().screened > factor * entries.front().screened + slack) {
    entries.pop_back();
  }
}

// Warms the device up, and returns the one or two opponents that may be the fastest.
std::vector<Entry> screen(std::vector<Contender> opponents) {
  std::vector<Entry> entries;
  entries.reserve(opponents.size());
  for (Contender& opponent : opponents) {
    const double alone = opponent.alone();
    entries.push_back({std::move(opponent), alone});
  }
  drop_slow(entries, far_behind, launch_jitter);
  for (const Entry& entry : entries) entry.contender.prepare();
  // Products this long have been their own warm-up and screening.
  if (entries.front().screened < block_seconds / 2) {
    entries.front().contender.run(block_seconds);
    if (entries.size() == 1) return entries;
    for (Entry& entry : entries) entry.screened = entry.contender.run(screen_seconds);
  }
  drop_slow(entries, close_behind);
  if (entries.size() > 2) entries.resize(2);
  return entries;
}

// The field is `own` contenders of ours, and then opponents of which the last is the fastest.
Results results_of(const std::vector<Entry>& field, std::size_t own) {
  Results results;
  for (std::size_t i = 0; i < own; ++i) results.ours.push_back(field[i].result());
  if (field.size() > own) results.opponent = field.back().result();
  return results;
}

// The order reverses each round, so that no contender always follows the same one.
void run_round(std::vector<Entry>& field, int round, double seconds) {
  for (std::size_t turn = 0; turn < field.size(); ++turn) {
    Entry& entry = field[round % 2 == 0 ? turn : field.size() - 1 - turn];
    entry.blocks.push_back(entry.contender.run(seconds));
  }
}

}  // namespace

Results measure(std::vector<Contender> ours, std::vector<Contender> opponents, int rounds) {
  const std::size_t own = ours.size();
  std::vector<Entry> field;
  for (Contender& contender : ours) {
    contender.prepare();
    field.push_back({std::move(contender)});
  }
  if (!opponents.empty()) {
    std::ranges::move(screen(std::move(opponents)), std::back_inserter(field));
  } else if (own > 0) {
    field.front().contender.run(block_seconds);
  }

  for (int round = 0; round < rounds; ++round) {
    run_round(field, round, block_seconds);
    // The runner-up leaves once the full blocks agree with the screening.
    if (field.size() == own + 2 && field.back().median() >= field[own].median()) field.pop_back();
  }
  return results_of(field, own);
}

std::vector<Result> compare(Contender first, Contender second, int rounds, double seconds) {
  std::vector<Entry> field{{std::move(first)}, {std::move(second)}};
  for (const Entry& entry : field) entry.contender.prepare();
  field.back().contender.run(seconds);
  for (int round = 0; round < rounds; ++round) run_round(field, round, seconds);
  return results_of(field, field.size()).ours;
}

Results measure_host_time(std::vector<Contender> ours, std::vector<Contender> opponents,
                          int rounds) {
  const std::size_t own = ours.size();
  if (!opponents.empty()) ours.push_back(std::move(opponents.front()));
  std::vector<Entry> field;
  field.reserve(ours.size());
  for (Contender& contender : ours) field.push_back({std::move(contender)});
  for (int round = 0; round < rounds; ++round) {
    for (Entry& entry : field) {
      // Long products get fewer calls, so that a round takes about a block.
      const double affordable = block_seconds / entry.contender.alone();
      const double calls = std::clamp(affordable, 2.0, longest_burst);
      const double bursts = std::clamp(affordable / calls, 1.0, bursts_in_a_round);
      for (int burst = 0; burst < static_cast<int>(bursts); ++burst) {
        entry.blocks.push_back(entry.contender.enqueue(static_cast<int>(calls)));
      }
    }
  }
  return results_of(field, own);
}

}  // namespace mm::bench
