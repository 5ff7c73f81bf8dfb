#include "io/files/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "core/error.hpp"
#include "core/standard_streams.hpp"
#include "io/files/output_lock.hpp"
#include "io/files/overwrite.hpp"

namespace mm {
namespace {

namespace fs = std::filesystem;

// The disk is set to work on this much at a time, so that a sync finds little to do.
constexpr std::int64_t writeback_bytes = std::int64_t{16} << 20;

File open_for_writing(const std::string& path, matmill_status status) {
  reserve_standard_descriptors();
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) fail_with_errno(status, "create", path);
  return {descriptor, path};
}

File visit(const std::string& path) {
  reserve_standard_descriptors();
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  if (descriptor < 0) fail_with_errno(MATMILL_IO_ERROR, "open", path);
  File file(descriptor, path);
  lock_as_guest(file);
  return file;
}

// Lustre, GPFS and CephFS keep their clients' caches coherent. NFS may write back whole pages, with
// stale bytes where another machine has written.
bool is_parallel(const std::string& path) {
  struct statfs system {};
  return statfs(path.c_str(), &system) == 0 &&
         (system.f_type == 0x0BD00BD0 || system.f_type == 0x47504653 ||
          system.f_type == 0x00C36400);
}

File claim(const Destination& destination) {
  check_replaceable(destination.path, destination.overwrite);
  const std::string path = OutputFile::partial_path(destination.path);
  File file = open_for_writing(path, MATMILL_INVALID_ARGUMENT);
  // A run that held the lock until just now has renamed or removed the file that was opened here.
  if (!lock_as_owner(file) || file_id(path) != file.id()) {
    fail(MATMILL_IO_ERROR, "another run is writing {}; wait for it, or choose another output",
         path);
  }
  return file;
}

// So that whoever could use the earlier file, and nobody else, can use its replacement. What this
// user or file system may not set is passed over.
void copy_access(const std::string& earlier, const File& file, mode_t more) {
  struct stat status {};
  if (stat(earlier.c_str(), &status) != 0) return;
  std::ignore = fchown(file.descriptor(), -1, status.st_gid);
  constexpr const char* acl = "system.posix_acl_access";
  std::array<char, 8192> entries{};
  if (const ssize_t bytes = getxattr(earlier.c_str(), acl, entries.data(), entries.size());
      bytes > 0) {
    fsetxattr(file.descriptor(), acl, entries.data(), bytes, 0);
  } else {
    fremovexattr(file.descriptor(), acl);  // The directory's default may have given it one.
  }
  fchmod(file.descriptor(), (status.st_mode & 0777U) | more);
  std::ignore = fchown(file.descriptor(), status.st_uid, -1);
}

}  // namespace

std::string OutputFile::partial_path(const std::string& path) {
  return target_of(path) + ".partial";
}

std::string OutputFile::journal_path(const std::string& path) {
  return partial_path(path) + ".journal";
}

std::string OutputFile::text_path(const std::string& path) { return partial_path(path) + ".text"; }

std::optional<Journal> OutputFile::unfinished(const std::string& path) {
  // A journal outlives its bytes if they are deleted, or a run is killed just after its rename.
  std::error_code missing;
  if (fs::file_size(partial_path(path), missing) == 0 || missing) return std::nullopt;
  return read_journal(journal_path(path));
}

bool OutputFile::reaches(const std::string& path, const Invitation& invitation, bool same_machine) {
  const std::string partial = partial_path(path);
  struct stat status {};
  return stat(partial.c_str(), &status) == 0 && status.st_ino == invitation.id.inode &&
         status.st_size == invitation.bytes &&
         (same_machine ? status.st_dev == invitation.id.device : is_parallel(partial));
}

OutputFile::OutputFile(const Destination& destination, std::int64_t bytes)
    : name_(destination.path),
      target_(target_of(destination.path)),
      journal_path_(journal_path(destination.path)),
      partial_(destination.guest ? visit(partial_path(destination.path)) : claim(destination)),
      journal_(destination.journal),
      axes_(destination.axes),
      guest_(destination.guest),
      overwrite_(destination.overwrite) {
  if (guest_) return;
  if (!destination.from_scratch) check_leftover(destination, bytes);
  try {
    if (journal_.blocks == 0) empty();
    reserve(bytes);
  } catch (...) {
    clean_up();
    throw;
  }
}

OutputFile::~OutputFile() { clean_up(); }

void OutputFile::clean_up() const {
  if (guest_ || committed_ || journal_.blocks > 0) return;
  unlink(journal_path_.c_str());
  unlink(partial_.path().c_str());
}

// The run was planned before it held the lock.
void OutputFile::check_leftover(const Destination& destination, std::int64_t bytes) const {
  std::optional<Journal> found = unfinished(destination.path);
  if (journal_.blocks == 0) {
    if (!found) return;
    fail(MATMILL_INVALID_ARGUMENT,
         "{} holds an unfinished product; finish it, delete it, or choose another output",
         partial_.path());
  }
  if (found) found->mixed = journal_.mixed;  // This run may be the first to say so.
  if (found != journal_) {
    if (partial_.size() == 0) unlink(partial_.path().c_str());
    fail(MATMILL_IO_ERROR, "another run changed {} while this one was starting; try again",
         partial_.path());
  }
  if (partial_.size() != bytes) {
    fail(MATMILL_INVALID_ARGUMENT,
         "cannot continue {}: it has {} bytes, but should have {}; start afresh with "
         "--from-scratch",
         partial_.path(), partial_.size(), bytes);
  }
}

void OutputFile::empty() const {
  if (unlink(journal_path_.c_str()) == 0) {
    sync_directory();
  } else if (errno != ENOENT) {
    fail_with_errno(MATMILL_IO_ERROR, "remove", journal_path_);
  }
  const int descriptor = partial_.descriptor();
  if (ftruncate(descriptor, 0) != 0) fail_with_errno(MATMILL_IO_ERROR, "empty", partial_.path());

  copy_access(target_, partial_, S_IRUSR | S_IWUSR);  // A later run must be able to continue it.
}

void OutputFile::reserve(std::int64_t bytes) const {
  if (bytes == 0) return;
  const int descriptor = partial_.descriptor();
  const std::int64_t lacking = std::max<std::int64_t>(bytes - partial_.allocated(), 0);

  // Asking first spares other programs the full disk that a failing fallocate passes through.
  struct statvfs disk {};
  if (fstatvfs(descriptor, &disk) == 0 && disk.f_blocks != 0 &&
      ceil_div<std::uint64_t>(lacking, disk.f_frsize) > disk.f_bavail) {
    fail(MATMILL_IO_ERROR, "{} needs {} bytes, but its disk has {} free", target_, lacking,
         disk.f_bavail * disk.f_frsize);
  }
  if ((TEMP_FAILURE_RETRY(fallocate(descriptor, 0, 0, bytes)) != 0 && errno != EOPNOTSUPP) ||
      ftruncate(descriptor, bytes) != 0) {
    fail_with_errno(MATMILL_IO_ERROR, "reserve space for", target_);
  }
}

void OutputFile::write_back(std::int64_t begin, std::int64_t end) const {
  if (begin / writeback_bytes == end / writeback_bytes) return;
  // Reaching back further takes in what other threads had not yet written the last time.
  const std::int64_t from =
      std::max<std::int64_t>(begin / writeback_bytes - 2, 0) * writeback_bytes;
  const std::int64_t to = end / writeback_bytes * writeback_bytes;
  sync_file_range(partial_.descriptor(), from, to - from,
                  SYNC_FILE_RANGE_WRITE);  // sync() reports errors.
}

// Linux reports lost bytes once, so after a failure a sync that succeeds proves nothing.
void OutputFile::sync(const File& file) {
  if (sync_failed_) fail(MATMILL_IO_ERROR, "an earlier write to {} was lost", file.path());
  sync_failed_ = fdatasync(file.descriptor()) != 0;
  if (sync_failed_) fail_with_errno(MATMILL_IO_ERROR, "write", file.path());
}

// Some file systems cannot do this, so a failure is not reported.
void OutputFile::sync_directory() const {
  const std::string parent = fs::path(target_).replace_filename(".");
  const File directory(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), parent);
  if (directory.descriptor() >= 0) fsync(directory.descriptor());
}

void OutputFile::checkpoint(std::int64_t blocks) {
  writer_.flush();
  sync(partial_);
  synced_ = blocks;
  if (guest_) return;
  const File file = open_for_writing(journal_path_, MATMILL_IO_ERROR);
  const std::string entry = journal_entry(journal_, blocks);
  file.write(entry.data(), std::ssize(entry), journal_.length);
  sync(file);
  if (journal_.length == 0) sync_directory();
  journal_.length += std::ssize(entry);
  journal_.blocks = blocks;
}

void OutputFile::commit() {
  writer_.flush();
  publish(partial_);
}

void OutputFile::commit_text(const std::function<void(const File&, const File&)>& print) {
  writer_.flush();
  const std::string path = text_path(target_);
  unlink(path.c_str());  // What a killed run left.
  try {
    const File text = open_for_writing(path, MATMILL_IO_ERROR);
    copy_access(partial_.path(), text, 0);
    print(partial_, text);
    publish(text);
  } catch (...) {
    unlink(path.c_str());
    throw;
  }
  unlink(partial_.path().c_str());
}

void OutputFile::publish(const File& whole) {
  sync(whole);
  // The job is not at fault, so this status keeps its blocks for a run that may replace the file.
  check_replaceable(name_, overwrite_, MATMILL_IO_ERROR);
  copy_access(target_, whole, 0);
  if (rename(whole.path().c_str(), target_.c_str()) != 0) {
    fail_with_errno(MATMILL_IO_ERROR, "replace", target_);
  }
  committed_ = true;
  unlink(journal_path_.c_str());
  sync_directory();
}

}  // namespace mm
