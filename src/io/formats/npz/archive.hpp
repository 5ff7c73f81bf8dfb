// A ZIP archive in one of our files, through libzip.
#pragma once

#include <zip.h>

#include <exception>
#include <memory>
#include <string>

#include "io/files/file.hpp"

namespace mm {

// libzip does not say where a member's bytes lie, so it reads through this, which sees that.
class Archive {
 public:
  explicit Archive(File file, int flags = ZIP_RDONLY);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  using Member = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

  [[nodiscard]] zip_t* handle() const { return zip_.get(); }
  [[nodiscard]] std::int64_t members() const { return zip_get_num_entries(zip_.get(), 0); }
  [[nodiscard]] zip_stat_t about(std::int64_t index) const;
  [[nodiscard]] Member open(std::int64_t index) const;

  // Fewer bytes if the member ends first. Its checksum is tested when it does.
  [[nodiscard]] std::string read(const Member& member, std::int64_t bytes) const;

  // Of a member that is not compressed.
  [[nodiscard]] std::int64_t offset(std::int64_t index) const;

  // Writes the members that have been added. Nothing may follow.
  void write();

  [[noreturn]] void damaged(std::string_view cause) const;

 private:
  static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command);
  zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command);

  File file_;
  std::int64_t size_ = file_.size();
  std::int64_t position_ = 0;
  zip_error_t error_{};
  std::exception_ptr failure_;  // The file's, which cannot pass through libzip.
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

}  // namespace mm
