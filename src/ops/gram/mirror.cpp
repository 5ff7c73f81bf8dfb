#include "ops/gram/mirror.hpp"

#include <limits>

#include "cpu/tiles.hpp"

namespace mm {
namespace {

using namespace tiles;

template <class Real>
void make_real(Real* parts) {
  parts[1] = std::isfinite(parts[0]) ? 0 : std::numeric_limits<Real>::quiet_NaN();
}

}  // namespace

void Mirror::run() const {
  const auto reflect = [&](std::int64_t row, std::int64_t col, std::int64_t rows,
                           std::int64_t cols) {
    convert(square.block(row, col, rows, cols), square.adjoint().block(row, col, rows, cols));
  };
  for_each_band(square, [&](std::int64_t top) {
    const std::int64_t rows = std::min(side, square.rows - top);
    reflect(top, 0, rows, top);
    for (std::int64_t row = top; row < top + rows; ++row) {
      reflect(row, top, 1, row - top);
      if (square.type == Type::c64) make_real(static_cast<float*>(square.address(row, row)));
      if (square.type == Type::c128) make_real(static_cast<double*>(square.address(row, row)));
    }
  });
}

}  // namespace mm
