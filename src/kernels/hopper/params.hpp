// Turns a plan into what the Hopper kernel is passed.
#pragma once

#include "kernels/hopper/plan.hpp"
#include "kernels/hopper/variant.hpp"

namespace mm::hopper {

// All that the main loop needs, and nothing of the finish.
Params describe_loads(const Shape& shape, const Plan& plan, const Problem& problem);

// Comes before each product.
void clear_laps(const Plan& plan, CUstream_st* stream);

Params make_params(const Shape& shape, const Plan& plan, const Problem& problem);

}  // namespace mm::hopper
