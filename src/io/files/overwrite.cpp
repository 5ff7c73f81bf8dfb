#include "io/files/overwrite.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "core/error.hpp"
#include "io/format.hpp"

namespace mm {
namespace {

namespace fs = std::filesystem;

// Null unless the name is a container's.
auto result_test(const std::string& path) -> bool (*)(const File&) {
  const Format* format = output_format(path);
  return format != nullptr ? format->is_result : nullptr;
}

}  // namespace

std::string target_of(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) {  // As for links that form a loop.
    fail(MATMILL_INVALID_ARGUMENT, "cannot create {}: {}", path, error.message());
  }
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail(MATMILL_INVALID_ARGUMENT, "the output {} exists and is not a regular file", path);
  }
  fs::path target = path;
  while (fs::is_symlink(target, error)) target = target.parent_path() / fs::read_symlink(target);
  return target;
}

void check_replaceable(const std::string& path, bool overwrite, matmill_status status) {
  const std::string target = target_of(path);
  struct stat earlier {};
  if (stat(target.c_str(), &earlier) != 0) return;
  // A rename asks nothing of the file that it replaces, and root may write to any.
  if ((earlier.st_mode & 0222U) == 0 ||
      faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS) != 0) {
    fail(status,
         "the output {} is read-only (mode {:04o}); make it writable with chmod, remove it, or "
         "choose another output",
         path, earlier.st_mode & 07777U);
  }
  if (overwrite || earlier.st_size == 0) return;
  const auto is_result = result_test(result_test(target) != nullptr ? target : path);
  if (is_result == nullptr || is_result(File::open(target))) return;
  fail(status,
       "the output {} holds something other than an earlier result, which would be lost; choose "
       "another output, or replace the whole file with --overwrite",
       path);
}

}  // namespace mm
