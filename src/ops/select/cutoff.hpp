// A job's threshold, as its sums meet it.
#pragma once

#include <cmath>

#include "core/element.hpp"
#include "ops/job.hpp"
#include "ops/select/pick.hpp"

namespace mm {

// It is rounded to the sums' type, as NumPy does in `c >= 0.9`, but a positive one never to 0.
inline Pick threshold_cutoff(const Job& job) {
  const double threshold = job.negates() ? -job.threshold.value() : job.threshold.value();
  if (is_integer(job.out_type)) return make_pick(0, round_to<std::int64_t>(std::ceil(threshold)));
  if (job.out_type == Type::f64) return make_pick(0, threshold);
  const auto rounded = round_to<float>(threshold);
  return make_pick(0, threshold > 0 ? std::max(rounded, 0x1p-149F) : rounded);
}

}  // namespace mm
