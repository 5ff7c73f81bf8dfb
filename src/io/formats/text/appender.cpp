#include "io/formats/text/appender.hpp"

#include <utility>

#include "core/convert.hpp"
#include "io/arrays/array.hpp"
#include "io/arrays/fixed_point.hpp"

namespace mm {

void Appender::flush() {
  const std::span numbers = std::span(numbers_).first(std::exchange(count_, 0));
  if (numbers.empty()) return;
  while (!write(numbers, entries_)) rewrite(wider(numbers));
  entries_ += std::ssize(numbers) * size_of(Type::f64) / size_of(parsed_);
}

// As the entries from `first` on. False if fixed point cannot hold them.
bool Appender::write(std::span<double> numbers, std::int64_t first) {
  const std::int64_t entries = std::ssize(numbers) * size_of(Type::f64) / size_of(parsed_);
  void* data = numbers.data();
  if (stored_.kind == Encoding::Kind::fixed_point) {
    data = converted_.data();
    if (!pack_fixed(numbers, data, stored_.bytes, stored_.scale)) return false;
  } else if (stored_.type != parsed_) {
    converted_.resize(capacity * size_of(Type::c128) / size_of(Type::f64));
    data = converted_.data();
    convert(View::row_major(data, stored_.type, 1, entries, entries),
            View::row_major(numbers.data(), parsed_, 1, entries, entries));
  }
  copy_.write(data, entries * stored_.bytes, first * stored_.bytes);
  return true;
}

// The narrowest that holds these numbers, and any that the present encoding can. Once some are
// written it has more bytes, so they are rewritten three times at most.
Encoding Appender::wider(std::span<const double> numbers) {
  constexpr std::int64_t finest = 1'000'000;
  for (std::int64_t bytes = stored_.bytes; bytes <= 4; bytes *= 2) {
    const std::int64_t most = entries_ == 0 ? finest : stored_.scale << 8 * (bytes - stored_.bytes);
    for (std::int64_t scale = stored_.scale; scale <= std::min(most, finest); scale *= 10) {
      if (!pack_fixed(numbers, converted_.data(), bytes, scale)) continue;
      return {.kind = stored_.kind, .bytes = bytes, .type = Type::f64, .scale = scale};
    }
  }
  return element_encoding(Type::f64);
}

// In place. Going backwards, no entry is overwritten before it is read.
void Appender::rewrite(const Encoding& encoding) {
  const Encoding earlier = std::exchange(stored_, encoding);
  std::vector<double> numbers(std::min(entries_, capacity));
  for (std::int64_t first = entries_ - capacity; first >= 0; first -= capacity) {
    copy_.file().read(converted_.data(), capacity * earlier.bytes, first * earlier.bytes);
    unpack_fixed(converted_.data(), numbers, earlier.bytes, earlier.scale);
    write(numbers, first);
  }
}

}  // namespace mm
