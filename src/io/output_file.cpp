#include "io/output_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "core/error.hpp"

namespace mm {
namespace {

namespace fs = std::filesystem;

// The disk is set to work after each such amount, so that the last fsync finds little to do.
constexpr std::int64_t writeback_bytes = std::int64_t{16} << 20;

// A link to a file is written through, as a shell would, and not replaced.
std::string target_of(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::exists(status)) return path;
  if (!fs::is_regular_file(status)) {
    fail(MATMILL_INVALID_ARGUMENT, "the output {} exists and is not a regular file", path);
  }
  return fs::is_symlink(path) ? fs::canonical(path).string() : path;
}

// The lock lasts until the descriptor is closed, so the file of a killed run can be claimed again.
File claim(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) fail_with_errno(MATMILL_INVALID_ARGUMENT, "create", path);
  File file(descriptor, path);
  // Other failures mean a file system without locks, as some clusters have. A run that held the
  // lock until just now has renamed or removed the file that was opened here.
  const bool held = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (held || file_id(path) != file.id()) {
    fail(MATMILL_IO_ERROR, "another run is writing {}; wait for it, or choose another output",
         path);
  }
  return file;
}

}  // namespace

std::string OutputFile::partial_path(const std::string& path) {
  return target_of(path) + ".partial";
}

OutputFile::OutputFile(const std::string& path, std::int64_t bytes)
    : target_(target_of(path)), partial_(claim(partial_path(path))) {
  try {
    reserve(bytes);
  } catch (...) {
    unlink(partial_.path().c_str());
    throw;
  }
}

OutputFile::~OutputFile() {
  if (!committed_) unlink(partial_.path().c_str());
}

void OutputFile::reserve(std::int64_t bytes) const {
  const int descriptor = partial_.descriptor();
  if (ftruncate(descriptor, 0) != 0) fail_with_errno(MATMILL_IO_ERROR, "empty", partial_.path());

  // A private file stays private when it is replaced.
  struct stat earlier {};
  if (stat(target_.c_str(), &earlier) == 0) fchmod(descriptor, (earlier.st_mode & 0777U) | S_IWUSR);

  // Asking first spares other programs the full disk that a failing fallocate passes through.
  struct statvfs disk {};
  if (fstatvfs(descriptor, &disk) == 0 && disk.f_blocks != 0 &&
      ceil_div<std::uint64_t>(bytes, disk.f_frsize) > disk.f_bavail) {
    fail(MATMILL_IO_ERROR, "{} needs {} bytes, but its disk has {} free", target_, bytes,
         disk.f_bavail * disk.f_frsize);
  }
  if (TEMP_FAILURE_RETRY(fallocate(descriptor, 0, 0, bytes)) != 0 && errno != EOPNOTSUPP) {
    fail_with_errno(MATMILL_IO_ERROR, "reserve space for", target_);
  }
}

void OutputFile::write(const void* data, std::int64_t bytes, std::int64_t offset) {
  partial_.write(data, bytes, offset);
  const std::int64_t before = written_.fetch_add(bytes);
  if (before / writeback_bytes != (before + bytes) / writeback_bytes) {
    sync_file_range(partial_.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);  // fsync reports errors.
  }
}

void OutputFile::commit() {
  if (fsync(partial_.descriptor()) != 0) {
    fail_with_errno(MATMILL_IO_ERROR, "write", partial_.path());
  }
  if (rename(partial_.path().c_str(), target_.c_str()) != 0) {
    fail_with_errno(MATMILL_IO_ERROR, "replace", target_);
  }
  committed_ = true;

  // This makes the new name durable. The result is in place by now, so a failure is not reported.
  const std::string parent = fs::path(target_).replace_filename(".");
  const File directory(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), parent);
  if (directory.descriptor() >= 0) fsync(directory.descriptor());
}

}  // namespace mm
