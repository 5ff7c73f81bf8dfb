// Shares a loop between as many of the host's threads as it is worth.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/view.hpp"
#include "cpu/host.hpp"
#include "runtime/thread_pool.hpp"

namespace mm {

// Calls work(index) for each index from `begin` to `end`, which stands for that many entries.
template <class Work>
void share(std::int64_t begin, std::int64_t end, std::int64_t entries_each, const Work& work) {
  constexpr std::int64_t least_entries = 1 << 18;  // For a thread to be worth starting.
  const std::int64_t worth = std::min((end - begin) * entries_each / least_entries, end - begin);
  const std::int64_t threads = worth < 2 ? 1 : std::min<std::int64_t>(worth, host_threads());
  const std::int64_t run = least_entries / 16 / (entries_each + 1) + 1;
  std::optional<Unbound> unbound;
  if (threads > 1) unbound.emplace();
  run_parallel(ceil_div(end - begin, run), threads, [&](Indices& runs) {
    while (const std::optional<std::int64_t> index = runs.take()) {
      const std::int64_t first = begin + *index * run;
      for (std::int64_t i = first; i < std::min(first + run, end); ++i) work(i);
    }
  });
}

}  // namespace mm
