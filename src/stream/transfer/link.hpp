// One direction of the way between the host and a device: a pump, and a queue for its copies.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "core/device.hpp"
#include "io/files/direct.hpp"
#include "io/sink.hpp"
#include "io/source.hpp"
#include "stream/transfer/pump.hpp"

namespace mm {

// In both directions `buffer` is device memory in the window's shape, and is not touched until
// `gate` (which may be null) has passed. Once a transfer has finished, so have its copies.
class Link {
 public:
  // With `direct`, files are read or written past the page cache.
  Link(Device& device, void* staging, const Slots& slots, bool direct)
      : direct_(direct),
        in_ram_(device.info().gpu < 0),
        queue_(device.make_queue()),
        pump_(staging, slots) {}

  Transfer upload(const Source& source, const Window& window, const View& buffer,
                  std::shared_ptr<Event> gate);
  Transfer download(const View& buffer, const Window& window, Writer& writer,
                    std::shared_ptr<Event> gate);

  [[nodiscard]] std::int64_t bytes_moved() const { return pump_.bytes_moved(); }

 private:
  [[nodiscard]] Pieces pieces_of(const View& buffer, const Window& window) const;
  std::shared_ptr<Event> copy(const View& dst, const View& src);
  std::optional<DirectBuffers::Loan> loan();

  bool direct_;
  bool in_ram_;  // Then a piece that lies in its buffer as it would in a slot is read straight
                 // there.
  DirectBuffers buffers_;
  std::mutex mutex_;  // For the queue.
  std::unique_ptr<Queue> queue_;
  Pump pump_;  // Last, since its threads use the queue.
};

// The same for pinned memory, which needs no slots. Its queue and thread start on first use.
class PinnedLink {
 public:
  explicit PinnedLink(Device& device) : device_(device) {}
  PinnedLink(const PinnedLink&) = delete;
  PinnedLink& operator=(const PinnedLink&) = delete;
  ~PinnedLink() { stopping_ = true; }

  // One view is a device's buffer, and the other lies the same way round.
  Transfer copy(const View& dst, const View& src, bool column_major, std::shared_ptr<Event> gate);

  [[nodiscard]] std::int64_t bytes_moved() const { return bytes_moved_; }

 private:
  void copy_rows(const View& dst, const View& src);

  Device& device_;
  std::unique_ptr<Queue> queue_;
  std::atomic<std::int64_t> bytes_moved_ = 0;
  std::atomic<bool> stopping_ = false;
  ThreadPool worker_{1};  // Last, since it uses the queue.
};

}  // namespace mm
