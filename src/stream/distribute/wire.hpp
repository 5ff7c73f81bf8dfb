// What ranks say to each other. They run one build on one kind of machine, so plain values travel
// as their bytes.
//
// Each follower sends a Hello. The leader answers with a Start, and then gives Orders while the
// followers send reports, until each has reported that it is over.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/error.hpp"
#include "io/files/output_file.hpp"
#include "stream/execute/executor.hpp"
#include "stream/transfer/cache.hpp"

namespace mm {

// The plan's text follows it.
struct Start {
  Staging staging;
  Caching caching;
  std::uint64_t turn_key = 0;
  std::optional<Invitation> file;  // Followers that reach it write their own blocks.
  bool sums = false;               // They send each block's sum. Otherwise, they send its pieces.
};

struct Order {
  bool stop = false;
  int device = 0;
  std::optional<BlockRun> run{};
};

// A report is a series of items, each after its tag.
enum class Item : char {
  piece,     // A Window, whether it is column-major, and its entries as a text.
  sum,       // A Window, and its sum.
  finished,  // A block, a count, and that many Windows.
  asking,    // A device.
  finding,   // A topic as a text, and its two numbers.
  tally,     // A Tally.
};

template <class Value>
void put(std::string& packet, const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  packet.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Value>
std::string packet_of(const Value& value) {
  std::string packet;
  put(packet, value);
  return packet;
}

// Room for a text of that length, aligned for any entry.
inline char* put_room(std::string& packet, std::size_t length) {
  put(packet, length);
  const std::size_t start = round_up<std::size_t>(packet.size(), 16);
  packet.resize(start + length);
  return packet.data() + start;
}

inline void put_text(std::string& packet, std::string_view text) {
  text.copy(put_room(packet, text.size()), text.size());
}

class Unpacker {
 public:
  explicit Unpacker(std::string_view packet) : packet_(packet) {}

  [[nodiscard]] bool done() const { return position_ == packet_.size(); }

  template <class Value>
  Value get() {
    Value value{};
    std::memcpy(static_cast<void*>(&value), take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view text() {
    const auto length = get<std::size_t>();
    take(round_up<std::size_t>(position_, 16) - position_);
    return take(length);
  }

 private:
  std::string_view take(std::size_t length) {
    if (length > packet_.size() - position_) {
      fail(MATMILL_INTERNAL_ERROR, "a message between ranks is cut short; all must run one build");
    }
    position_ += length;
    return packet_.substr(position_ - length, length);
  }

  std::string_view packet_;
  std::size_t position_ = 0;
};

}  // namespace mm
