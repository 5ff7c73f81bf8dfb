#include "stream/transfer/scan.hpp"

#include <algorithm>
#include <mutex>

#include "core/convert.hpp"
#include "cpu/cpu.hpp"
#include "cpu/host.hpp"
#include "io/tiles.hpp"
#include "stream/plan/staging.hpp"

namespace mm {
namespace {

class DownloadedSource final : public Source {
 public:
  DownloadedSource(SourcePtr source, Device& device)
      : source_(std::move(source)), device_(device) {}

  [[nodiscard]] const SourceInfo& info() const override { return source_->info(); }

  // The device packs each tile, so that the matrix may have any strides.
  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    if (dst.empty()) return;
    const std::scoped_lock lock(mutex_);
    if (!queue_) {
      packed_ = device_.allocate(source_scratch_bytes);
      slot_ = device_.allocate_staging(source_scratch_bytes);
      queue_ = device_.make_queue();
    }
    const View& matrix = info().memory.value();
    for_each_scratch_tile(dst, matrix.type, [&](View slot, std::int64_t top, std::int64_t left) {
      View packed = slot;
      packed.data = packed_.get();
      slot.data = slot_.get();
      queue_->convert(packed, matrix.block(row + top, col + left, slot.rows, slot.cols));
      queue_->copy(slot, packed);
      queue_->record()->synchronize();
      convert(dst.block(top, left, slot.rows, slot.cols), slot);
    });
  }

 private:
  SourcePtr source_;
  Device& device_;
  mutable std::mutex mutex_;
  mutable Buffer packed_;
  mutable Buffer slot_;
  mutable std::unique_ptr<Queue> queue_;
};

}  // namespace

SourcePtr readable_on_host(SourcePtr source, Device& device) {
  if (!source || !source->info().gpu) return source;
  return std::make_shared<DownloadedSource>(std::move(source), device);
}

void Scanner::scan(const Source& source, Type type, const Window& window,
                   const Pump::Move& visit) const {
  const std::int64_t bytes = window.rows * window.cols * size_of(type);
  if (bytes == 0) return;
  const Slots slots = plan_slots(bytes, std::min(host_threads(), most_moving_threads),
                                 std::max(bytes_, least_slot_bytes));
  const Buffer memory = allocate_host(static_cast<std::size_t>(slots.bytes()));
  const auto move = [&](const View& slot, const Window& piece) {
    source.read(slot, piece.row, piece.col);
    visit(slot, piece);
  };
  const bool column_major = source.info().column_major;
  if (bytes <= slots.bytes_each) {
    poll_();
    return move(packed_piece(memory.get(), type, window, column_major), window);
  }
  Pump pump(memory.get(), slots);
  pump.start(lines_of(window, type, column_major, slots.bytes_each), move).wait(poll_);
}

}  // namespace mm
