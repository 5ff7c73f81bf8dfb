#include "stream/transfer/link.hpp"

#include <algorithm>
#include <deque>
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
  return pump_.send(
      pieces_of(buffer, window), [=, this, &source](const View& slot, const Window& piece) {
        const auto lent = loan();
        const View home = part_of(buffer, window, piece);
        if (in_ram_ && home.row_stride == slot.row_stride && home.col_stride == slot.col_stride) {
          passed.get();
          source.read(home, piece.row, piece.col);
          return std::shared_ptr<Event>();
        }
        source.read(slot, piece.row, piece.col);
        passed.get();
        return copy(home, slot);
      });
}

Transfer Link::download(const View& buffer, const Window& window, Writer& writer,
                        std::shared_ptr<Event> gate) {
  const auto passed = passing_of(std::move(gate));
  return pump_.start(pieces_of(buffer, window),
                     [=, this, &writer](const View& slot, const Window& piece) {
                       passed.get();
                       copy(slot, part_of(buffer, window, piece))->synchronize();
                       const auto lent = loan();
                       writer.write(slot, piece.row, piece.col);
                     });
}

Pieces Link::pieces_of(const View& buffer, const Window& window) const {
  // Only lines of one entry could make both strides 1, and those are padded.
  return lines_of(window, buffer.type, buffer.col_stride != 1, pump_.slot_bytes());
}

std::shared_ptr<Event> Link::copy(const View& dst, const View& src) {
  const std::scoped_lock lock(mutex_);
  queue_->copy(dst, src);
  return queue_->record();
}

std::optional<DirectBuffers::Loan> Link::loan() {
  if (!direct_) return std::nullopt;
  return std::optional<DirectBuffers::Loan>(std::in_place, buffers_);
}

Transfer PinnedLink::copy(const View& dst, const View& src, bool column_major,
                          std::shared_ptr<Event> gate) {
  if (!queue_) queue_ = device_.make_queue();
  std::vector<std::future<void>> parts;
  parts.push_back(worker_.submit([=, this, gate = std::move(gate)] {
    if (gate) gate->synchronize();
    copy_rows(column_major ? dst.transposed() : dst, column_major ? src.transposed() : src);
  }));
  return Transfer(std::move(parts));
}

// A few short copies are under way at a time, so that those of staging slots get their turns.
void PinnedLink::copy_rows(const View& dst, const View& src) {
  constexpr std::int64_t piece_bytes = std::int64_t{8} << 20;
  const std::int64_t row_bytes = dst.cols * size_of(dst.type);
  const std::int64_t step = ceil_div(piece_bytes, row_bytes);
  std::deque<std::shared_ptr<Event>> sent;
  for (std::int64_t row = 0; row < dst.rows && !stopping_; row += step) {
    const std::int64_t rows = std::min(step, dst.rows - row);
    queue_->copy(dst.block(row, 0, rows, dst.cols), src.block(row, 0, rows, dst.cols));
    sent.push_back(queue_->record());
    bytes_moved_ += rows * row_bytes;
    if (sent.size() < 3) continue;
    sent.front()->synchronize();
    sent.pop_front();
  }
  if (!sent.empty()) sent.back()->synchronize();
}

}  // namespace mm
