// An open file, read and written at explicit offsets, so that threads can share it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/source.hpp"

namespace mm {

class File {
 public:
  // Opens a regular file for reading.
  static File open(const std::string& path);

  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] FileId id() const;
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t allocated() const;  // Bytes of the disk that it has.

  // Its name without the directory, its size, when it was modified, and a digest of some samples.
  [[nodiscard]] std::string identity() const;

  // These move all the bytes, or throw.
  void read(void* data, std::int64_t bytes, std::int64_t offset) const;
  void write(const void* data, std::int64_t bytes, std::int64_t offset) const;

  // Up to `bytes` from `offset`; fewer if the file ends first.
  [[nodiscard]] std::string text(std::int64_t bytes, std::int64_t offset) const;

 private:
  int descriptor_;
  std::string path_;
};

// The file that a path leads to, if there is one.
std::optional<FileId> file_id(const std::string& path);

// Throws "cannot ACTION PATH: REASON", with the reason in errno.
[[noreturn]] void fail_with_errno(matmill_status status, std::string_view action,
                                  std::string_view path);

}  // namespace mm
