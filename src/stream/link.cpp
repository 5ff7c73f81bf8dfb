#include "stream/link.hpp"

#include <future>
#include <utility>

namespace mm {
namespace {

// The threads wait for a gate themselves: a wait in the queue would also hold up copies for other
// buffers. Only the first to arrive asks the device, which may spin; the rest sleep.
std::shared_future<void> passing_of(std::shared_ptr<Event> gate) {
  return std::async(std::launch::deferred, [gate = std::move(gate)] {
    if (gate) gate->synchronize();
  });
}

View part_of(const View& buffer, const Window& window, const Window& piece) {
  return buffer.block(piece.row - window.row, piece.col - window.col, piece.rows, piece.cols);
}

}  // namespace

Transfer Link::upload(const Source& source, const Window& window, const View& buffer,
                      std::shared_ptr<Event> gate) {
  const auto passed = passing_of(std::move(gate));
  return pump_.start(pieces_of(buffer, window),
                     [=, this, &source](const View& slot, const Window& piece) {
                       source.read(slot, piece.row, piece.col);
                       passed.get();
                       copy(part_of(buffer, window, piece), slot);
                     });
}

Transfer Link::download(const View& buffer, const Window& window, Writer& writer,
                        std::shared_ptr<Event> gate) {
  const auto passed = passing_of(std::move(gate));
  return pump_.start(pieces_of(buffer, window),
                     [=, this, &writer](const View& slot, const Window& piece) {
                       passed.get();
                       copy(slot, part_of(buffer, window, piece));
                       writer.write(slot, piece.row, piece.col);
                     });
}

Pieces Link::pieces_of(const View& buffer, const Window& window) const {
  // Lines are padded, so just one of a buffer's strides is 1.
  return lines_of(window, buffer.type, buffer.col_stride != 1, pump_.slot_bytes());
}

void Link::copy(const View& dst, const View& src) {
  std::unique_lock lock(mutex_);
  queue_->copy(dst, src);
  const std::shared_ptr<Event> copied = queue_->record();
  lock.unlock();
  copied->synchronize();
}

}  // namespace mm
