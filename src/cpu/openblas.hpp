// OpenBLAS, opened privately at run time. A linked one could resolve to a BLAS that the program
// has loaded, which may be one that calls matmill.
#pragma once

#include <cstdint>
#include <limits>

#include "core/epilogue.hpp"
#include "core/scalar.hpp"
#include "core/view.hpp"

namespace mm::openblas {

inline constexpr std::int64_t max_size = std::numeric_limits<std::int32_t>::max();

// Loads the library if need be. Throws MATMILL_NO_DEVICE, with the cure, if it cannot.
int thread_count();

// Whether the view's strides can be written as a transpose flag and a leading dimension.
bool can_address(const View& view);

// c = alpha * a * b + beta * c, on single matrices of one of BLAS's four types that pass
// can_address and have sizes from 1 to max_size.
void gemm(Scalar alpha, const View& a, const View& b, Scalar beta, const View& c);

// Likewise with the transpose of `a`, which is not conjugated, as b. It writes one triangle of c.
void syrk(Triangle triangle, Scalar alpha, const View& a, Scalar beta, const View& c);

}  // namespace mm::openblas
