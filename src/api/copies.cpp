#include "api/copies.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "cpu/host.hpp"
#include "stream/plan/budget.hpp"

namespace mm {

Room room_within(std::uint64_t host_memory) {
  const std::int64_t quarter = host_budget(host_memory, mm::host_memory().free_bytes).bytes / 4;
  return {.copy = quarter, .buffers = quarter};
}

std::uint64_t beside_copies(const std::vector<SourcePtr>& sources, std::uint64_t host_memory,
                            const Poll& poll, const std::function<void(std::uint64_t)>& work) {
  // Together they take no more than two of them may.
  const auto settle = [&](const Room& room) {
    std::int64_t held = 0;
    for (const SourcePtr& source : sources) {
      if (source) held += source->fit({std::min(room.copy, 2 * room.copy - held), room.buffers});
    }
    for (const SourcePtr& source : sources) {
      if (source && poll) source->prepare(poll);
    }
    return static_cast<std::uint64_t>(held);
  };
  const auto in_file = [](const SourcePtr& source) { return source && source->info().file; };
  const Room room = std::ranges::any_of(sources, in_file) ? room_within(host_memory) : Room();
  const std::uint64_t held = settle(room);
  try {
    // The default is a share of what is free, so it already allows for them.
    work(host_memory == 0 ? 0 : host_memory - held);
    return held;
  } catch (const Error& error) {
    if (held == 0 || error.status() != MATMILL_BUDGET_TOO_SMALL) throw;
  }
  settle({0, room.buffers});
  work(host_memory);
  return 0;
}

}  // namespace mm
