// Room for the entries of a file that cannot be read at random.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "io/files/file.hpp"

namespace mm {

// Makes an empty file in TMPDIR, or else /tmp, and sets `path` to its name.
File named_temporary(std::string_view purpose, std::string& path);

// A file with no name, so that it goes when it is closed, however the process ends. It is in RAM
// while it has no more than `ram` bytes, and after that on disk.
class Temporary {
 public:
  // It starts as `bytes` zeros. Throws if its disk has no room for them. `name` is the input's.
  Temporary(std::string name, std::int64_t bytes, std::int64_t ram);

  // It grows only through write().
  [[nodiscard]] const File& file() const { return *file_; }
  [[nodiscard]] bool is_in_ram() const { return in_ram_; }

  void write(const void* data, std::int64_t bytes, std::int64_t offset);

  // Keeps its contents.
  void move_to_disk();

 private:
  std::string name_;
  std::int64_t ram_;
  bool in_ram_;
  std::unique_ptr<File> file_;
};

// The copy of one input, or those of many shards end to end. Threads can share it.
class CopyStore {
 public:
  explicit CopyStore(Temporary first) : end_(first.file().size()), all_(std::move(first)) {}

  // Returns the offset of a place for that many more.
  std::int64_t reserve(std::int64_t bytes);

  // If the copy is on disk, it all goes there.
  void put(const Temporary& copy, std::int64_t offset);

  // It has all that has been stored, and keeps that if the store moves.
  [[nodiscard]] File open(const std::string& name) const;

  [[nodiscard]] bool is_in_ram() const;
  void move_to_disk();

 private:
  mutable std::mutex mutex_;
  std::int64_t end_;
  Temporary all_;
};

}  // namespace mm
