// Brings windows of one input to the device, and remembers what each of its buffers holds.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/device.hpp"
#include "io/source.hpp"
#include "stream/plan/plan.hpp"
#include "stream/transfer/link.hpp"

namespace mm {

// The ways into device memory.
struct Loader {
  Link& link;
  PinnedLink& pinned_link;
  Queue& products;
  std::vector<const Source*> pinned{};  // Sources that need no staging.

  // Fills `buffer`, which has the window's shape, for products that are enqueued once the transfer
  // has finished. `last_use` is the products' latest event that concerns the buffer, or null.
  [[nodiscard]] Transfer load(const Source& source, Route route, const Window& window,
                              const View& buffer, const std::shared_ptr<Event>& last_use) const;
};

// For each step in turn, the calls are: select, prefetch (if a step follows), wait, used_until.
class Feed {
 public:
  Feed(const Source& source, const Operand& operand, const Buffers& buffers,
       const Buffers& unpacked, const Loader& loader);

  // Starts to load this step's panel, unless it is there or on its way.
  void select(const Window& window);

  // Starts to load the next step's, if there is a buffer to spare.
  void prefetch(const Window& window);

  // The selected panel, ready for the products' queue.
  View wait(const std::function<void()>& meanwhile);

  void used_until(const std::shared_ptr<Event>& event);

  // Makes those calls for `count` windows. `visit` enqueues the work on each panel.
  using Visit = std::function<void(const View& panel, const Window& window)>;
  void pass_over(std::int64_t count, const std::function<Window(std::int64_t)>& window_at,
                 const Visit& visit, const std::function<void()>& meanwhile);

 private:
  struct Panel {
    Window holds{};  // Empty at first, which matches no panel.
    Transfer loading{};
    std::shared_ptr<Event> last_use{};
  };

  // The panel that holds the window, loaded if need be over the one that is not selected.
  std::size_t fetch(const Window& window);

  // What is loaded for it.
  [[nodiscard]] Window stored(const Window& window) const;

  SourcePtr packed_;
  const Source& source_;  // That, if there is one.
  Operand operand_;
  const Loader& loader_;
  Buffers buffers_;
  Buffers unpacked_;
  Window unpacked_holds_{};
  Window window_;              // That is selected.
  std::vector<Panel> panels_;  // None if the source is used in place, or k is 0.
  std::size_t selected_ = 0;
};

}  // namespace mm
