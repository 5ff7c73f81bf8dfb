// Holds picks from when their block is formed until their strip, a row of blocks, is wanted in
// order.
//
// Pieces are appended as they arrive, from any block. A unit (a strip, or a block of a plan that
// splits them) that is whole is sealed with a directory of its extents. In a result's partial file,
// a table at the start says where each unit's directory is, so that a later run can find it.
// docs/internals/journal.md gives the bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "core/device.hpp"
#include "io/files/output_file.hpp"
#include "ops/select/pick.hpp"

namespace mm {

// Picks of one block that lie together.
struct Extent {
  std::int64_t offset;
  std::int64_t count;
  std::int64_t col;  // The block's first.
};

using Directory = std::vector<Extent>;  // From left to right, and within a block in order.

class Spool {
 public:
  // In the destination's partial file, where the first `sealed` units are from earlier runs.
  Spool(const Destination& destination, std::int64_t units, std::int64_t sealed);

  // In this much RAM, and beyond that in a temporary file.
  explicit Spool(std::int64_t bytes);

  // Several threads may call it at once. Those of one block come in order.
  void append(std::int64_t unit, std::int64_t col, const void* picks, std::int64_t count);

  // Units are sealed in order. In a file, directory() gives the result again.
  Directory seal(std::int64_t unit);
  [[nodiscard]] Directory directory(std::int64_t unit) const;

  // Says that the sealed units are not wanted again, so that their room can be reused.
  void release();

  // Calls take(picks) with a strip's picks in order, through buffers of `bytes` in all. A
  // threshold's blocks are merged by index.
  using Take = std::function<void(std::span<const Pick>)>;
  void replay(const Directory& directory, std::int64_t bytes, const Take& take) const;

  // The same for blocks that each have the best k of every row. It takes the best k of those.
  void replay_best(const Directory& directory, std::int64_t bytes, std::int64_t k,
                   const std::function<bool(const Pick&, const Pick&)>& precedes,
                   const Take& take) const;

  [[nodiscard]] OutputFile* file() { return output_ ? &*output_ : nullptr; }
  [[noreturn]] void damaged() const;

 private:
  struct Place {
    std::int64_t offset;
    std::int64_t extents;
  };
  class Cursor;

  [[nodiscard]] std::vector<Cursor> cursors_of(const Directory& directory,
                                               std::int64_t bytes) const;
  [[nodiscard]] Place place_of(std::int64_t unit) const;
  std::int64_t claim(std::int64_t bytes);
  void write(const void* data, std::int64_t bytes, std::int64_t offset) const;
  void read(void* data, std::int64_t bytes, std::int64_t offset) const;

  std::optional<OutputFile> output_;
  std::optional<File> disk_;  // The partial file, for reading, or the temporary one.
  Buffer ram_;                // Holds what lies below ram_bytes_.
  std::int64_t ram_bytes_ = 0;

  std::mutex mutex_;
  std::int64_t end_ = 0;
  std::map<std::int64_t, Directory> open_;  // By unit.
};

}  // namespace mm
