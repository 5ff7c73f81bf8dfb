// One direction of the way between the host and a device: a pump, and a queue for its copies.
#pragma once

#include <memory>
#include <mutex>

#include "core/device.hpp"
#include "io/sink.hpp"
#include "io/source.hpp"
#include "stream/pump.hpp"

namespace mm {

// In both directions `buffer` is device memory in the window's shape, and is not touched until
// `gate` (which may be null) has passed. Once a transfer has finished, so have its copies.
class Link {
 public:
  Link(Device& device, void* staging, const Slots& slots)
      : queue_(device.make_queue()), pump_(staging, slots) {}

  Transfer upload(const Source& source, const Window& window, const View& buffer,
                  std::shared_ptr<Event> gate);
  Transfer download(const View& buffer, const Window& window, Writer& writer,
                    std::shared_ptr<Event> gate);

  [[nodiscard]] std::int64_t bytes_moved() const { return pump_.bytes_moved(); }

 private:
  [[nodiscard]] Pieces pieces_of(const View& buffer, const Window& window) const;
  void copy(const View& dst, const View& src);

  std::mutex mutex_;  // For the queue.
  std::unique_ptr<Queue> queue_;
  Pump pump_;  // Last, since its threads use the queue.
};

}  // namespace mm
