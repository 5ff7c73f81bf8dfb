#include "io/files/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/error.hpp"
#include "core/standard_streams.hpp"
#include "io/files/direct.hpp"
#include "io/files/file_state.hpp"
#include "io/files/journal.hpp"

namespace mm {
namespace {

struct stat status_of(const File& file) {
  struct stat status {};
  if (fstat(file.descriptor(), &status) != 0) {
    fail_with_errno(MATMILL_IO_ERROR, "examine", file.path());
  }
  return status;
}

}  // namespace

File File::open(const std::string& path) {
  reserve_standard_descriptors();
  // Without O_NONBLOCK, opening a named pipe would wait for a writer. Only a lease gives
  // EWOULDBLOCK.
  int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0 && errno == EWOULDBLOCK) {
    descriptor = static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  }
  if (descriptor < 0) fail_with_errno(MATMILL_INVALID_ARGUMENT, "open", path);
  File file(descriptor, path);
  const mode_t mode = status_of(file).st_mode;
  if (!S_ISREG(mode)) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is a {}, but a matrix must be in a regular file", path,
         S_ISDIR(mode) ? "directory" : "device or socket");
  }
  file.state_ = std::make_shared<FileState>(file);
  return file;
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      path_(std::move(other.path_)),
      state_(std::move(other.state_)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::duplicate(std::string name) const {
  const int descriptor = fcntl(descriptor_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (descriptor < 0) fail_with_errno(MATMILL_IO_ERROR, "open", path_);
  File copy(descriptor, std::move(name));
  copy.state_ = state_;
  return copy;
}

std::string File::proc_path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

FileId File::id() const {
  const struct stat status = status_of(*this);
  return {status.st_dev, status.st_ino};
}

std::int64_t File::size() const { return status_of(*this).st_size; }

std::int64_t File::allocated() const { return status_of(*this).st_blocks * 512; }

// Inode numbers are left out, since they change when a cluster or a container mounts a file again.
std::string File::identity() const {
  const struct stat status = status_of(*this);
  return fmt::format("{:?} ({} bytes, modified at {}.{:09}, digest {})",
                     path_.substr(path_.rfind('/') + 1), status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, digest(samples_of(*this)));
}

void File::check_unchanged() const {
  if (state_) state_->check(*this);
}

void File::read(void* data, std::int64_t bytes, std::int64_t offset) const {
  for (std::int64_t done = read_directly(*this, data, bytes, offset); done < bytes;) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(descriptor_, static_cast<char*>(data) + done, bytes - done, offset + done));
    if (count < 0) fail_with_errno(MATMILL_IO_ERROR, "read", path_);
    if (count == 0) {
      fail(MATMILL_IO_ERROR, "{} was cut to {} bytes while it was being read", path_, size());
    }
    done += count;
  }
}

void File::write(const void* data, std::int64_t bytes, std::int64_t offset) const {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(descriptor_, static_cast<const char*>(data) + done, bytes - done, offset + done));
    if (count < 0) fail_with_errno(MATMILL_IO_ERROR, "write", path_);
    done += count;
  }
}

std::string File::text(std::int64_t bytes, std::int64_t offset) const {
  std::string result(std::clamp<std::int64_t>(size() - offset, 0, bytes), '\0');
  read(result.data(), std::ssize(result), offset);
  return result;
}

std::optional<FileId> file_id(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

void fail_with_errno(matmill_status status, std::string_view action, std::string_view path) {
  const std::string reason = std::generic_category().message(errno);
  fail(status, "cannot {} {}: {}", action, path, reason);
}

}  // namespace mm
