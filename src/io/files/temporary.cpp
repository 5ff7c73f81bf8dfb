#include "io/files/temporary.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "core/checked.hpp"
#include "core/error.hpp"
#include "core/standard_streams.hpp"

namespace mm {
namespace {

std::unique_ptr<File> sized(File file, std::int64_t bytes) {
  if (ftruncate(file.descriptor(), bytes) != 0) {
    fail_with_errno(MATMILL_IO_ERROR, "reserve space for", file.path());
  }
  return std::make_unique<File>(std::move(file));
}

std::unique_ptr<File> zeros_on_disk(std::string_view name, std::int64_t bytes) {
  std::string path;
  File file = named_temporary(fmt::format("copy of {}", name), path);
  unlink(path.c_str());
  struct statvfs disk {};
  if (fstatvfs(file.descriptor(), &disk) == 0 && disk.f_blocks != 0 &&
      static_cast<std::uint64_t>(bytes) / disk.f_frsize > disk.f_bavail) {
    fail(MATMILL_IO_ERROR, "{} needs {} bytes as a dense matrix, but that disk has {} free",
         file.path(), bytes, disk.f_bavail * disk.f_frsize);
  }
  return sized(std::move(file), bytes);
}

std::unique_ptr<File> zeros_in_ram(std::string_view name, std::int64_t bytes) {
  const std::string about = fmt::format("the copy of {} in RAM", name);
  reserve_standard_descriptors();
  const int descriptor = memfd_create("matmill", MFD_CLOEXEC);
  if (descriptor < 0) fail_with_errno(MATMILL_IO_ERROR, "create", about);
  return sized({descriptor, about}, bytes);
}

void copy_into(const File& to, std::int64_t start, const File& from) {
  constexpr std::int64_t step = 64 << 10;
  const std::int64_t bytes = from.size();
  for (std::int64_t offset = 0; offset < bytes; offset += step) {
    const std::string part = from.text(step, offset);
    to.write(part.data(), std::ssize(part), start + offset);
  }
}

}  // namespace

File named_temporary(std::string_view purpose, std::string& path) {
  const char* chosen = secure_getenv("TMPDIR");
  const std::string directory = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const std::string about =
      fmt::format("the temporary {} in {} (TMPDIR chooses another place)", purpose, directory);
  path = directory + "/matmill-XXXXXX";
  reserve_standard_descriptors();
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_with_errno(MATMILL_IO_ERROR, "create", about);
  return {descriptor, about};
}

Temporary::Temporary(std::string name, std::int64_t bytes, std::int64_t ram)
    : name_(std::move(name)),
      ram_(ram),
      in_ram_(bytes <= ram),
      file_(in_ram_ ? zeros_in_ram(name_, bytes) : zeros_on_disk(name_, bytes)) {}

void Temporary::write(const void* data, std::int64_t bytes, std::int64_t offset) {
  if (offset + bytes > ram_) move_to_disk();
  file_->write(data, bytes, offset);
}

void Temporary::move_to_disk() {
  if (!in_ram_) return;
  std::unique_ptr<File> disk = zeros_on_disk(name_, file_->size());
  copy_into(*disk, 0, *file_);
  file_ = std::move(disk);
  in_ram_ = false;
}

std::int64_t CopyStore::reserve(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const std::optional<std::int64_t> end = checked_sum(end_, bytes);
  if (!end) fail(MATMILL_INVALID_ARGUMENT, "the size of {} overflows 64 bits", all_.file().path());
  return std::exchange(end_, *end);
}

void CopyStore::put(const Temporary& copy, std::int64_t offset) {
  const std::scoped_lock lock(mutex_);
  if (!copy.is_in_ram()) all_.move_to_disk();
  copy_into(all_.file(), offset, copy.file());
}

File CopyStore::open(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return all_.file().duplicate(name);
}

bool CopyStore::is_in_ram() const {
  const std::scoped_lock lock(mutex_);
  return all_.is_in_ram();
}

void CopyStore::move_to_disk() {
  const std::scoped_lock lock(mutex_);
  all_.move_to_disk();
}

}  // namespace mm
