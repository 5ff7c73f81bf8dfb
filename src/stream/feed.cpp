#include "stream/feed.hpp"

#include <algorithm>

#include "stream/products.hpp"

namespace mm {

Transfer Loader::load(const Source& source, Route route, const Window& window, const View& buffer,
                      const std::shared_ptr<Event>& last_use) const {
  const SourceInfo& info = source.info();
  if (route == Route::staged) {
    if (std::ranges::count(pinned, &source) == 0)
      return link.upload(source, window, buffer, last_use);
    return pinned_link.copy(buffer, part_of(info.memory.value(), window), buffer.col_stride != 1,
                            last_use);
  }
  if (info.memory) {
    products.convert(buffer, part_of(*info.memory, window));
  } else if (info.column_major) {
    products.generate(buffer.transposed(), info.generator.value(), window.col, window.row);
  } else {
    products.generate(buffer, info.generator.value(), window.row, window.col);
  }
  return {};
}

Feed::Feed(const Source& source, Route route, const Buffers& buffers, void* arena,
           const Loader& loader)
    : source_(source), route_(route), loader_(loader), shape_(buffers.shape) {
  for (int i = 0; i < buffers.count; ++i) panels_.push_back({buffers.view(arena, i)});
}

std::size_t Feed::fetch(const Window& window) {
  for (std::size_t i = 0; i < panels_.size(); ++i) {
    if (panels_[i].holds == window) return i;
  }
  const std::size_t spare = (selected_ + 1) % panels_.size();
  Panel& panel = panels_[spare];
  panel.holds = window;
  panel.loading =
      loader_.load(source_, route_, window, fitted(panel.buffer, window), panel.last_use);
  return spare;
}

void Feed::select(const Window& window) {
  window_ = window;
  if (!panels_.empty()) selected_ = fetch(window);
}

void Feed::prefetch(const Window& window) {
  if (panels_.size() > 1) fetch(window);
}

View Feed::wait(const std::function<void()>& meanwhile) {
  if (window_.rows == 0 || window_.cols == 0) return fitted(shape_, window_);
  if (route_ == Route::in_place) return part_of(source_.info().memory.value(), window_);
  panels_[selected_].loading.wait(meanwhile);
  return fitted(panels_[selected_].buffer, window_);
}

void Feed::used_until(const std::shared_ptr<Event>& event) {
  if (!panels_.empty()) panels_[selected_].last_use = event;
}

}  // namespace mm
