// An open file, read and written at explicit offsets, so that threads can share it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/source.hpp"

namespace mm {

class FileState;

class File {
 public:
  // Opens a regular file for reading. It waits while another process holds a lease on it.
  static File open(const std::string& path);

  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  // The same open file, under the name that messages about it should give.
  [[nodiscard]] File duplicate(std::string name) const;

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string proc_path() const;  // Leads to it, whatever became of its name.
  [[nodiscard]] FileId id() const;
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t allocated() const;  // Bytes of the disk that it has.

  // Its name without the directory, its size, when it was modified, and a digest of some samples.
  [[nodiscard]] std::string identity() const;

  // Throws if, since open(), it has been written or truncated, or another file has taken its name.
  // Renaming, linking, removing, chmod and chown are harmless. A duplicate answers for the same
  // open(), and a file that did not come from open() never throws.
  void check_unchanged() const;

  // These move all the bytes, or throw.
  void read(void* data, std::int64_t bytes, std::int64_t offset) const;
  void write(const void* data, std::int64_t bytes, std::int64_t offset) const;

  // Up to `bytes` from `offset`; fewer if the file ends first.
  [[nodiscard]] std::string text(std::int64_t bytes, std::int64_t offset) const;

 private:
  int descriptor_;
  std::string path_;
  std::shared_ptr<FileState> state_;
};

// The file that a path leads to, if there is one.
std::optional<FileId> file_id(const std::string& path);

// Throws "cannot ACTION PATH: REASON", with the reason in errno.
[[noreturn]] void fail_with_errno(matmill_status status, std::string_view action,
                                  std::string_view path);

}  // namespace mm
