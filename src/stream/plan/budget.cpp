#include "stream/plan/budget.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "stream/plan/staging.hpp"

namespace mm {
namespace {

// A GPU hands out memory in pages of this size, which count against the budget whole.
constexpr std::int64_t gpu_page_bytes = std::int64_t{2} << 20;

// More than the most threads can use.
constexpr std::int64_t ample_staging_bytes = std::int64_t{192} << 20;

std::int64_t usable(std::uint64_t wanted, std::uint64_t free) {
  return static_cast<std::int64_t>(std::min(wanted, free / 10 * 9));
}

}  // namespace

void Budget::require(std::int64_t least) const {
  if (least <= bytes) return;
  if (asked != 0 && asked < static_cast<std::uint64_t>(least)) {
    fail(MATMILL_BUDGET_TOO_SMALL,
         "the {} budget is {} bytes, but the smallest that works for this job is {} bytes", option,
         asked, least);
  }
  fail(MATMILL_OUT_OF_MEMORY,
       "this job needs at least {} bytes of {}, but only {} of the {} that are free may be used",
       least, option, bytes, free);
}

Budget Budget::stretched() const {
  return {option, asked, free,
          static_cast<std::int64_t>(asked != 0 ? std::min(asked, free) : free)};
}

Budget gpu_budget(std::uint64_t asked, std::uint64_t free, std::int64_t least) {
  const std::int64_t bytes = usable(asked != 0 ? asked : free, free);
  // A job's tallies lie outside its plan, and take a page of their own.
  const std::int64_t pages = std::max<std::int64_t>(bytes / gpu_page_bytes - 1, 1);
  return {"GPU memory", asked, free, std::min(bytes, std::max(pages * gpu_page_bytes, least))};
}

Budget host_budget(std::uint64_t asked, std::uint64_t free) {
  return {"host memory", asked, free, usable(asked != 0 ? asked : free / 2, free)};
}

HostShares share_host(const Budget& budget, const HostDemand& plugins, std::int64_t least_device,
                      int devices) {
  HostShares shares{least_staging_bytes * devices, static_cast<std::int64_t>(plugins.least),
                    least_device};
  const std::int64_t least = shares.staging + shares.plugins + shares.device;
  budget.require(least);

  // The CPU device gains most from what is left over, so beside it the others take less. Beside a
  // GPU it is a cache.
  std::int64_t spare = budget.bytes - least;
  const auto grant = [&](std::int64_t& share, std::int64_t wanted, std::int64_t divisor) {
    const std::int64_t extra = std::clamp<std::int64_t>(wanted - share, 0, spare / divisor);
    share += extra;
    spare -= extra;
  };
  const bool on_cpu = least_device > 0;
  grant(shares.staging, ample_staging_bytes, on_cpu ? 8 : 2);
  grant(shares.plugins, static_cast<std::int64_t>(plugins.wanted), on_cpu ? 2 : 1);
  if (on_cpu) shares.device += spare;
  return shares;
}

}  // namespace mm
