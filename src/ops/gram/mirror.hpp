// The pass that makes a square matrix Hermitian. It reads only the upper triangle. On the diagonal,
// an imaginary part becomes 0, or NaN if the real part is not finite.
#pragma once

#include "stream/execute/pass.hpp"

namespace mm {

struct Mirror {
  View square;  // Of no 8-bit type.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const { return {square}; }
};

}  // namespace mm
