// Moves windows of matrices through small slots of host memory, on several threads.
//
// Each thread has a slot, and holds it until its piece has arrived. With two, it fills one while
// the device empties the other, and never has to be woken.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <iterator>
#include <mutex>
#include <vector>

#include "core/device.hpp"
#include "core/view.hpp"
#include "io/sink.hpp"
#include "runtime/thread_pool.hpp"

namespace mm {

struct Slots {
  int count = 1;
  std::int64_t bytes_each = 0;  // A multiple of 256.
  int turns = 1;                // Slots for each of the `count` threads: 1 or 2.

  [[nodiscard]] std::int64_t bytes() const { return bytes_each * count * turns; }
};

inline constexpr std::int64_t least_slot_bytes = 4096;

// Slots for up to `threads` threads that move up to `window_bytes` at a time. They fit `allowance`,
// which is at least least_slot_bytes.
Slots plan_slots(std::int64_t window_bytes, int threads, std::int64_t allowance);

// A window, and how it is cut into pieces that each fit a slot.
struct Pieces {
  Window window;
  Type type;
  bool column_major;  // How a piece lies in its slot.
  std::int64_t rows;  // Of a whole piece.
  std::int64_t cols;
};

// Pieces of whole lines, if a line fits a slot.
Pieces lines_of(const Window& window, Type type, bool column_major, std::int64_t slot_bytes);

// One window on its way. A default one has arrived.
class Transfer {
 public:
  Transfer() = default;
  explicit Transfer(std::vector<std::future<void>> parts) : parts_(std::move(parts)) {}

  // Makes another a part of this one.
  void add(Transfer other) { std::ranges::move(other.parts_, std::back_inserter(parts_)); }

  // Whether wait() would return at once.
  [[nodiscard]] bool finished() const;

  // Calls `meanwhile` a few dozen times a second until then. Throws if a piece failed.
  void wait(const std::function<void()>& meanwhile);

 private:
  std::vector<std::future<void>> parts_;
};

// Destroying a pump drops the pieces that have not begun, and waits for those that have.
class Pump {
 public:
  // Is given a tight view of a slot, in the piece's shape.
  using Move = std::function<void(const View& slot, const Window& piece)>;

  // The same, but the slot stays in use until the event that it returns, if any, has passed.
  using Send = std::function<std::shared_ptr<Event>(const View& slot, const Window& piece)>;

  Pump(void* memory, const Slots& slots);
  Pump(const Pump&) = delete;
  Pump& operator=(const Pump&) = delete;
  ~Pump() { stopping_ = true; }

  // Windows are served in the order given, and their pieces begin in stored order.
  Transfer start(const Pieces& pieces, Move move);
  Transfer send(const Pieces& pieces, Send send);

  [[nodiscard]] std::int64_t slot_bytes() const { return slots_.bytes_each; }
  [[nodiscard]] std::int64_t bytes_moved() const { return bytes_moved_; }

 private:
  struct Shared;
  void drain(Shared& shared, char* slots);

  Slots slots_;
  std::mutex mutex_;
  std::vector<void*> free_slots_;
  std::atomic<std::int64_t> bytes_moved_ = 0;
  std::atomic<bool> stopping_ = false;
  ThreadPool workers_;  // Last, so that it finishes before the rest is destroyed.
};

// A piece's entries, packed in one order or the other.
inline View packed_piece(void* data, Type type, const Window& piece, bool column_major) {
  return column_major ? View::row_major(data, type, piece.cols, piece.rows, piece.rows).transposed()
                      : View::row_major(data, type, piece.rows, piece.cols, piece.cols);
}

}  // namespace mm
