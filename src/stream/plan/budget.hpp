// How much memory a job may use, and on what.
#pragma once

#include <cstdint>

#include "stream/plugin.hpp"

namespace mm {

// One kind of memory.
struct Budget {
  const char* option;   // Its name in messages.
  std::uint64_t asked;  // 0 if the caller did not say.
  std::uint64_t free;
  std::int64_t bytes;  // What may be used.

  // Throws, giving the smallest budget that works, unless `least` bytes may be used.
  void require(std::int64_t least) const;

  // The same, but limited only by what was asked for and what is free.
  [[nodiscard]] Budget stretched() const;
};

// By default 90% of what is free. More than that is never used, even if asked for. It is cut to
// whole pages, but not below the `least` that the job needs.
Budget gpu_budget(std::uint64_t asked, std::uint64_t free, std::int64_t least = 0);

// By default half of what is free, which leaves room for the page cache, and never more than 90%.
Budget host_budget(std::uint64_t asked, std::uint64_t free);

struct HostShares {
  std::int64_t staging;
  std::int64_t plugins;
  std::int64_t device;      // For the CPU device's buffers.
  std::int64_t direct = 0;  // For direct I/O; none if it is not to be used.
};

// Each use gets the least that it needs, or this throws. `least_device`
// is zero on a GPU. It and the shares are for all of the `devices` together.
HostShares share_host(const Budget& budget, const HostDemand& plugins, std::int64_t least_device,
                      int devices = 1);

}  // namespace mm
