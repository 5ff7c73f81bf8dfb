#include "ops/overflow/count.hpp"

#include <mutex>

#include "cpu/tiles.hpp"
#include "stream/execute/blend.hpp"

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

NonFiniteCounter::NonFiniteCounter(Device& device, Queue& queue)
    : queue_(queue), total_(device.allocate(sizeof(NonFinite))) {
  clear(queue, bytes_of(total(), 1));
}

// The queue may outlast this, but its memory must not go while the queue uses it.
NonFiniteCounter::~NonFiniteCounter() {
  try {
    queue_.record()->synchronize();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the job's own error is the one to report.
  }
}

void NonFiniteCounter::add(const View& matrix) { enqueue(queue_, CountNonFinite{matrix, total()}); }

NonFinite NonFiniteCounter::counted() const {
  NonFinite found;
  queue_.read_back(bytes_of(&found, 1), bytes_of(total(), 1));
  return found;
}

}  // namespace mm
