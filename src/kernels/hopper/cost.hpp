// What the steps of a Hopper product should take, in seconds. The constants are fitted to an H100.
#pragma once

#include "kernels/hopper/plan.hpp"

namespace mm::hopper {

// All but the product itself: copies or the cut, the sum of a split k, and the mending of nothing.
double passes_seconds(const Shape& shape, const Plan& plan, const Gpu& gpu);

double product_seconds(const Shape& shape, const Plan& plan, const Problem& problem,
                       const Gpu& gpu);

}  // namespace mm::hopper
