#include "stream/execute/feed.hpp"

#include <algorithm>
#include <utility>

#include "stream/execute/unpack.hpp"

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

Feed::Feed(const Source& source, const Operand& operand, const Buffers& buffers,
           const Buffers& unpacked, const Loader& loader)
    : packed_(operand.packed ? source.in_form(Form::packed) : nullptr),
      source_(packed_ ? *packed_ : source),
      operand_(operand),
      loader_(loader),
      buffers_(buffers),
      unpacked_(unpacked),
      panels_(buffers.count) {}

Window Feed::stored(const Window& window) const {
  return operand_.packed ? packed_window(window, operand_.column_major) : window;
}

std::size_t Feed::fetch(const Window& window) {
  for (std::size_t i = 0; i < panels_.size(); ++i) {
    if (panels_[i].holds == window) return i;
  }
  const std::size_t spare = (selected_ + 1) % panels_.size();
  Panel& panel = panels_[spare];
  panel.holds = window;
  panel.loading =
      loader_.load(source_, operand_.route, stored(window),
                   buffers_.fitted(stored(window), static_cast<int>(spare)), panel.last_use);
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
  if (window_.rows == 0 || window_.cols == 0) return buffers_.fitted(window_);
  if (operand_.route == Route::in_place) return part_of(source_.info().memory.value(), window_);
  panels_[selected_].loading.wait(meanwhile);
  const View loaded = buffers_.fitted(stored(window_), static_cast<int>(selected_));
  if (!operand_.packed) return loaded;
  const View calls = unpacked_.fitted(window_);
  if (std::exchange(unpacked_holds_, window_) != window_) {
    enqueue(loader_.products, operand_.column_major
                                  ? UnpackCalls{calls.transposed(), loaded.transposed()}
                                  : UnpackCalls{calls, loaded});
  }
  return calls;
}

void Feed::used_until(const std::shared_ptr<Event>& event) {
  if (!panels_.empty()) panels_[selected_].last_use = event;
}

void Feed::pass_over(std::int64_t count, const std::function<Window(std::int64_t)>& window_at,
                     const Visit& visit, const std::function<void()>& meanwhile) {
  std::shared_ptr<Event> latest;
  for (std::int64_t index = 0; index < count; ++index) {
    meanwhile();
    const Window window = window_at(index);
    select(window);
    if (index + 1 < count) prefetch(window_at(index + 1));
    visit(wait(meanwhile), window);
    const std::shared_ptr<Event> previous = std::exchange(latest, loader_.products.record());
    used_until(latest);
    if (previous) previous->synchronize();
  }
}

}  // namespace mm
