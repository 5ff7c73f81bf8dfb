#include "api/selection.hpp"

#include <cmath>

#include "core/error.hpp"
#include "ops/select/pick.hpp"

namespace mm {

void set_selection(Job& job, const matmill_multiply_options& options) {
  job.top_k = options.top_k;
  if (options.threshold != nullptr) job.threshold = *options.threshold;
  job.absolute = options.absolute != 0;
  if (job.top_k < 0 || job.top_k > most_top_k) {
    fail(MATMILL_INVALID_ARGUMENT, "top_k is {}, but must be from 1 to {}", job.top_k, most_top_k);
  }
  if (job.top_k > 0 && job.threshold) {
    fail(MATMILL_INVALID_ARGUMENT, "top_k and threshold are both set; choose one");
  }
  if (job.threshold && std::isnan(*job.threshold)) {
    fail(MATMILL_INVALID_ARGUMENT, "threshold is NaN, which no entry reaches");
  }
  if (job.absolute && !job.selects()) {
    fail(MATMILL_INVALID_ARGUMENT, "absolute says how to select, so it needs top_k or threshold");
  }
  if (job.top_k > 0 && !job.gram && job.a->info().axes == 2 && job.b->info().axes == 1) {
    job.swapped = true;
    std::swap(job.a, job.b);
    for (SourcePtr* source : {&job.a, &job.b, &job.addend}) {
      if (*source) *source = transposed_source(*source);
    }
  }
  if (job.top_k > 0 && job.m() > 0 && job.n() == 0) {
    fail(MATMILL_INVALID_ARGUMENT, "top_k has nothing to choose from, as the product is {} x 0",
         job.m());
  }
}

}  // namespace mm
