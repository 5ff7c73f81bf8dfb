#include "io/files/file_state.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "core/error.hpp"

namespace mm {

std::string samples_of(const File& file) {
  const std::int64_t step = file.size() / 8;
  std::string samples;
  for (int i = 0; i < 8; ++i) samples += file.text(4096, step * i);
  return samples;
}

FileState::FileState(const File& file)
    : latest_(snapshot(file)), first_place_(latest_.attributes.place) {}

FileState::Snapshot FileState::snapshot(const File& file) {
  // NFS would otherwise answer from a cache that is up to a minute old.
  struct statx status {};
  if (statx(file.descriptor(), "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS,
            &status) != 0) {
    fail_with_errno(MATMILL_IO_ERROR, "examine", file.path());
  }
  std::error_code ignored;
  return {{status.stx_size,
           {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec},
           std::hash<std::string>{}(samples_of(file))},
          {std::filesystem::read_symlink(file.proc_path(), ignored), status.stx_mode,
           status.stx_uid, status.stx_gid, status.stx_nlink},
          {status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec}};
}

const char* FileState::change_in(const File& file) {
  if (const std::optional<FileId> there = file_id(first_place_); there && there != file.id()) {
    return "another file has taken its name";
  }
  Snapshot now = snapshot(file);
  if (now.contents != latest_.contents) return "it has been written";
  // `cp -p` and `rsync --inplace` put the modification time back, but nothing can put this one
  // back.
  if (now.changed != latest_.changed && now.attributes == latest_.attributes) {
    return "its ctime has moved, as when it is written and its mtime is put back";
  }
  latest_ = std::move(now);
  return nullptr;
}

void FileState::check(const File& file) {
  const std::scoped_lock lock(mutex_);
  if (change_ == nullptr) change_ = change_in(file);
  if (change_ == nullptr) return;
  fail(
      MATMILL_INVALID_ARGUMENT,
      "{} has changed since it was opened ({}); once it is final, open it again and repeat the job",
      file.path(), change_);
}

}  // namespace mm
