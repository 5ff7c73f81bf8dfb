// A product in loops of our own, for what a BLAS lacks: block scales, and sums whose order depends
// on k alone. It needs no workspace.
#pragma once

#include "core/problem.hpp"

namespace mm {

// For real floating-point inputs. The problem may have groups, but no triangle.
void ordered_product(const Problem& problem);

}  // namespace mm
