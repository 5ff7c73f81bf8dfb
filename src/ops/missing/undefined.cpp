#include "ops/missing/undefined.hpp"

#include <fmt/format.h>

#include "ops/normalize/zero_norm.hpp"

namespace mm {
namespace {

constexpr const char* topic = "undefined pairs";

const char* reason(const Job& job) {
  if (job.kinship) return "have no variant called in both";
  if (job.normalize == Normalize::center) return "share fewer than two observations";
  return job.normalize == Normalize::cosine ? "share no observation but where one is zero"
                                            : "do not both vary over the observations they share";
}

}  // namespace

void PairEpilogue::report(Findings& findings) {
  const Spotted found = undefined_.read();
  if (found.count > 0) {
    findings.push_back({topic, found.first(), static_cast<std::int64_t>(found.count)});
  }
}

std::string undefined_warning(const Job& job, const Findings& findings) {
  std::int64_t first = INT64_MAX;
  std::int64_t count = 0;
  for (const Finding& found : findings) {
    if (found.topic != topic) continue;
    first = std::min(first, found.first);
    count += found.second;
  }
  if (count == 0) return {};
  const std::array pair{first / job.n(), first % job.n()};
  const std::span both(pair);
  return fmt::format(
      "{} and {} {}, so their entry is NaN{}\n", named_vectors(job, Axis::rows, both.first(1)),
      named_vectors(job, job.gram ? Axis::rows : Axis::cols, both.last(1)), reason(job),
      count == 1 ? ""
                 : fmt::format(", as with {} more such pair{}", count - 1, count == 2 ? "" : "s"));
}

}  // namespace mm
