#include "stream/transfer/pump.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <utility>

#include "io/source.hpp"

namespace mm {
namespace {

// Large enough to hide the cost of a call, and small enough for a core's cache.
constexpr std::int64_t most_slot_bytes = std::int64_t{2} << 20;

// Each thread may use this much of its stack as well, so a small allowance gets few threads.
constexpr auto least_thread_bytes = static_cast<std::int64_t>(source_scratch_bytes);

}  // namespace

Slots plan_slots(std::int64_t window_bytes, int threads, std::int64_t allowance) {
  const std::int64_t count = std::clamp<std::int64_t>(
      std::min(window_bytes, allowance / 2) / least_thread_bytes, 1, threads);
  const std::int64_t share = allowance / count - (count > 1 ? least_thread_bytes : 0);
  const std::int64_t wanted =
      round_up(std::min(ceil_div(window_bytes, count), most_slot_bytes), 256);
  return {static_cast<int>(count), std::min(wanted, share / 256 * 256)};
}

Pieces lines_of(const Window& window, Type type, bool column_major, std::int64_t slot_bytes) {
  const std::int64_t entries = slot_bytes / size_of(type);
  const std::int64_t length = std::min(column_major ? window.rows : window.cols, entries);
  const std::int64_t lines = entries / length;
  return {window, type, column_major, column_major ? length : lines, column_major ? lines : length};
}

bool Transfer::finished() const {
  return std::ranges::all_of(parts_, [](const std::future<void>& part) {
    return part.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
}

void Transfer::wait(const std::function<void()>& meanwhile) {
  while (!parts_.empty()) {
    while (parts_.back().wait_for(std::chrono::milliseconds(25)) != std::future_status::ready) {
      meanwhile();
    }
    std::future<void> part = std::move(parts_.back());
    parts_.pop_back();
    part.get();
  }
}

// What the threads that serve one window have in common.
struct Pump::Shared {
  Pieces pieces;
  Send send;
  std::int64_t down = ceil_div(pieces.window.rows, pieces.rows);
  std::int64_t across = ceil_div(pieces.window.cols, pieces.cols);
  std::atomic<std::int64_t> next = 0;

  [[nodiscard]] std::int64_t count() const { return down * across; }

  [[nodiscard]] Window piece(std::int64_t index) const {
    const std::int64_t row = pieces.rows * (pieces.column_major ? index % down : index / across);
    const std::int64_t col = pieces.cols * (pieces.column_major ? index / down : index % across);
    const Window& whole = pieces.window;
    return {whole.row + row, whole.col + col, std::min(pieces.rows, whole.rows - row),
            std::min(pieces.cols, whole.cols - col)};
  }
};

Pump::Pump(void* memory, const Slots& slots) : slots_(slots), workers_(slots.count) {
  for (int i = 0; i < slots.count; ++i) {
    free_slots_.push_back(static_cast<char*>(memory) + slots.bytes_each * slots.turns * i);
  }
}

Transfer Pump::start(const Pieces& pieces, Move move) {
  return send(pieces, [move = std::move(move)](const View& slot, const Window& piece) {
    move(slot, piece);
    return nullptr;
  });
}

Transfer Pump::send(const Pieces& pieces, Send send) {
  // NOLINTNEXTLINE(modernize-make-shared): clang before 16 cannot make an aggregate that way.
  const std::shared_ptr<Shared> shared(new Shared{pieces, std::move(send)});
  const auto give_back = [this](void* slot) {
    const std::scoped_lock lock(mutex_);
    free_slots_.push_back(slot);
  };
  std::vector<std::future<void>> parts;
  while (std::ssize(parts) < std::min<std::int64_t>(shared->count(), slots_.count)) {
    parts.push_back(workers_.submit([this, shared, give_back] {
      std::unique_lock lock(mutex_);
      const std::unique_ptr<void, decltype(give_back)> slot(free_slots_.back(), give_back);
      free_slots_.pop_back();
      lock.unlock();
      drain(*shared, static_cast<char*>(slot.get()));
    }));
  }
  return Transfer(std::move(parts));
}

void Pump::drain(Shared& shared, char* slots) {
  const Type type = shared.pieces.type;
  std::array<std::shared_ptr<Event>, 2> sent;
  int turn = 0;
  try {
    for (std::int64_t i = shared.next++; i < shared.count() && !stopping_; i = shared.next++) {
      const Window piece = shared.piece(i);
      turn = (turn + 1) % slots_.turns;
      if (sent[turn]) sent[turn]->synchronize();
      void* slot = slots + turn * slots_.bytes_each;
      sent[turn] = shared.send(packed_piece(slot, type, piece, shared.pieces.column_major), piece);
      bytes_moved_ += piece.rows * piece.cols * size_of(type);
    }
    for (const std::shared_ptr<Event>& event : sent) {
      if (event) event->synchronize();
    }
  } catch (...) {
    shared.next = shared.count();  // The window is lost, so the other threads need not go on.
    throw;
  }
}

}  // namespace mm
