// matmill_gemm, as both the general path and the short cut call it.
#pragma once

#include "workspace.hpp"

namespace mm::python {

struct Gemm {
  std::optional<int> gpu;
  matmill_view a, b, c;
  Number alpha, beta;
  void* stream = nullptr;
  Allocate allocate = nullptr;  // Without it, workspace is the library's own.
  bool counts_overflows = true;
};

// Returns how many entries overflowed. Only a product in RAM counts them, since a GPU's is not
// waited for. `options` has what `product` lacks.
std::int64_t run_gemm(const Gemm& product,
                      matmill_gemm_options options = sized<matmill_gemm_options>());

}  // namespace mm::python
