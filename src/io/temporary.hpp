// Room for the entries of a file that cannot be read at random.
#pragma once

#include <memory>
#include <string>

#include "io/file.hpp"

namespace mm {

// Makes an empty file in TMPDIR, or else /tmp, and sets `path` to its name.
File named_temporary(std::string_view purpose, std::string& path);

// The same open file, under the name that messages about it should give.
File duplicate(const File& file, const std::string& name);

// A file with no name, so that it goes when it is closed, however the process ends. It is in RAM
// while it has no more than `ram` bytes, and after that on disk.
class Temporary {
 public:
  // It starts as `bytes` zeros. Throws if its disk has no room for them. `name` is the input's.
  Temporary(std::string name, std::int64_t bytes, std::int64_t ram);

  // It grows only through write().
  [[nodiscard]] const File& file() const { return *file_; }
  [[nodiscard]] std::int64_t bytes_in_ram() const { return in_ram_ ? file_->size() : 0; }

  void write(const void* data, std::int64_t bytes, std::int64_t offset);

  // Keeps its contents.
  void move_to_disk();

 private:
  std::string name_;
  std::int64_t ram_;
  bool in_ram_;
  std::unique_ptr<File> file_;
};

}  // namespace mm
