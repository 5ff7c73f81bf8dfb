// SUMMA (van de Geijn and Watts, 1997): C stays where it is, and each step along k brings every
// rank a panel of A and one of B, whose product it adds to its part of C.
#pragma once

#include <functional>

#include "summa/call.hpp"

namespace mm::summa {

struct Outcome {
  std::string device;
  std::int64_t panel_depth = 0;
  std::int64_t panels = 0;
  double seconds = 0;
  double product_seconds = 0;
};

// Collective. Whatever fails, `arguments` included, all ranks throw the same error.
Outcome gemm(const Grid& grid, const std::function<Call()>& arguments);

}  // namespace mm::summa
