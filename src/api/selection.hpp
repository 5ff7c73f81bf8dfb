// The options top_k, threshold and absolute.
#pragma once

#include <matmill/matmill.h>

#include "ops/job.hpp"

namespace mm {

// For a job whose operands are set. Top-k of a matrix times a vector is transposed, so that the
// result is one row.
void set_selection(Job& job, const matmill_multiply_options& options);

}  // namespace mm
