// Refuses to pair rows or columns whose labels say that they are different things.
#pragma once

#include "ops/job.hpp"

namespace mm {

// Compares A's columns with B's rows, and the rows and columns of the addend and of `result`, which
// may be null, with those of the product.
void check_labels(const Job& job, const Source* result);

}  // namespace mm
