#include "ops/overflow/count.hpp"

#include <mutex>

#include "cpu/tiles.hpp"

namespace mm {

void CountNonFinite::run() const {
  using namespace tiles;
  const View lines = matrix.runs_along_rows() ? matrix : matrix.transposed();
  std::mutex mutex;
  for_each_band(lines, [&](std::int64_t top) {
    const NonFinite found =
        count_nonfinite(lines.block(top, 0, std::min(side, lines.rows - top), lines.cols));
    const std::scoped_lock lock(mutex);
    *total += found;
  });
}

}  // namespace mm
