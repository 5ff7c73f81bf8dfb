#include "io/files/direct.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/error.hpp"
#include "core/huge_pages.hpp"

namespace mm {
namespace {

// Ends that find no partner soon, as those of narrow blocks, go through the page cache instead.
constexpr std::size_t most_ends = 256;

thread_local char* lent = nullptr;

std::int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

std::int64_t page_start(std::int64_t offset) { return offset - offset % page_bytes(); }

// The flag belongs to an open file, which other threads share, so it takes one of its own. The
// descriptor is negative if the file system refuses.
File reopened(const File& file, int access) {
  return {open(file.proc_path().c_str(), access | O_DIRECT | O_CLOEXEC), file.path()};
}

bool seems_cached(const File& file, std::int64_t offset) {
  void* page = mmap(nullptr, 1, PROT_READ, MAP_SHARED, file.descriptor(), page_start(offset));
  if (page == MAP_FAILED) return false;
  unsigned char state = 0;
  mincore(page, 1, &state);
  munmap(page, 1);
  return (state & 1U) != 0;
}

// Of another user's file, Linux claims every page, even one far past its end.
bool is_cached(const File& file, std::int64_t offset) {
  return seems_cached(file, offset) && !seems_cached(file, file.size() + (std::int64_t{1} << 30));
}

}  // namespace

void DirectBuffers::Unmap::operator()(char* buffer) const { munmap(buffer, direct_buffer_bytes); }

DirectBuffers::Loan::Loan(DirectBuffers& owner) : owner_(owner) {
  const std::scoped_lock lock(owner.mutex_);
  if (owner.free_.empty()) {
    void* mapped = mmap(nullptr, direct_buffer_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) fail(MATMILL_OUT_OF_MEMORY, "cannot allocate a buffer for the disk");
    memory_.reset(static_cast<char*>(mapped));
    prefer_huge_pages(mapped, direct_buffer_bytes);
    owner.free_.reserve(owner.free_.capacity() + 1);  // So that giving it back cannot fail.
  } else {
    memory_ = std::move(owner.free_.back());
    owner.free_.pop_back();
  }
  lent = memory_.get();
}

DirectBuffers::Loan::~Loan() {
  lent = nullptr;
  const std::scoped_lock lock(owner_.mutex_);
  owner_.free_.push_back(std::move(memory_));
}

std::int64_t read_directly(const File& file, void* data, std::int64_t bytes, std::int64_t offset) {
  if (lent == nullptr || bytes < least_direct_bytes || is_cached(file, offset + bytes / 2))
    return 0;
  const File direct = reopened(file, O_RDONLY);
  std::int64_t done = 0;
  while (direct.descriptor() >= 0 && done < bytes) {
    const std::int64_t start = page_start(offset + done);
    const std::int64_t skip = offset + done - start;
    const std::int64_t wanted =
        std::min(round_up(skip + bytes - done, page_bytes()), direct_buffer_bytes);
    const ssize_t count = TEMP_FAILURE_RETRY(pread(direct.descriptor(), lent, wanted, start));
    if (count < 0 && errno != EINVAL) fail_with_errno(MATMILL_IO_ERROR, "read", file.path());
    if (count <= skip) break;
    const std::int64_t taken = std::min(count - skip, bytes - done);
    std::memcpy(static_cast<char*>(data) + done, lent + skip, taken);
    done += taken;
  }
  return done;
}

void DirectWriter::write(const void* data, std::int64_t bytes, std::int64_t offset) {
  if (lent == nullptr || bytes < least_direct_bytes) return file_.write(data, bytes, offset);
  // What an earlier run left in the cache could be in large pages, which a write cannot share.
  std::call_once(evicted_, [&] {
    sync_file_range(file_.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
    posix_fadvise(file_.descriptor(), 0, 0, POSIX_FADV_DONTNEED);
  });
  const std::int64_t parts = ceil_div(bytes, direct_buffer_bytes - 2 * page_bytes());
  for (std::int64_t i = 0; i < parts; ++i) {
    const std::int64_t begin = bytes * i / parts;
    write_pages(static_cast<const char*>(data) + begin, bytes * (i + 1) / parts - begin,
                offset + begin);
  }
}

// For a run's end, from `begin` to `end`: copies the rest of its page to `other` if that is
// waiting. Otherwise it leaves this end to wait, and returns false.
bool DirectWriter::join(const char* data, std::int64_t begin, std::int64_t end,
                        std::int64_t other_begin, std::int64_t other_end, char* other) {
  if (begin == end) return false;
  std::unique_lock lock(mutex_);
  const auto found = ends_.find(other_begin);
  if (found != ends_.end() && std::ssize(found->second) == other_end - other_begin) {
    std::ranges::copy(found->second, other);
    return true;
  }
  if (ends_.size() < most_ends) {
    ends_[begin].assign(data, end - begin);
  } else {
    lock.unlock();
    file_.write(data, end - begin, begin);
  }
  return false;
}

void DirectWriter::write_pages(const char* data, std::int64_t bytes, std::int64_t offset) {
  const File direct = reopened(file_, O_WRONLY);
  if (direct.descriptor() < 0) return file_.write(data, bytes, offset);
  std::unique_lock turn(turnstile_);
  const std::shared_lock writing(writing_);
  turn.unlock();

  // The buffer mirrors the file from `base` on. The run's own whole pages are `first` to `last`.
  const std::int64_t end = offset + bytes;
  const std::int64_t base = page_start(offset);
  const std::int64_t first = round_up(offset, page_bytes());
  const std::int64_t last = page_start(end);
  const std::int64_t limit = round_up(end, page_bytes());
  std::memcpy(lent + (offset - base), data, bytes);
  const bool head = join(data, offset, first, base, offset, lent);
  const bool tail = join(data + (last - offset), last, end, end, limit, lent + (end - base));

  const std::int64_t from = head ? base : first;
  const std::int64_t length = (tail ? limit : last) - from;
  const char* pages = lent + (from - base);
  const ssize_t count = TEMP_FAILURE_RETRY(pwrite(direct.descriptor(), pages, length, from));
  if (count < 0 && errno != EINVAL) fail_with_errno(MATMILL_IO_ERROR, "write", file_.path());
  const std::int64_t done = std::max<std::int64_t>(count, 0);
  file_.write(pages + done, length - done, from + done);

  const std::scoped_lock lock(mutex_);
  if (head) ends_.erase(base);
  if (tail) ends_.erase(end);
}

void DirectWriter::flush() {
  const std::scoped_lock turn(turnstile_);
  const std::scoped_lock alone(writing_);
  for (const auto& [offset, bytes] : ends_) file_.write(bytes.data(), std::ssize(bytes), offset);
  ends_.clear();
}

}  // namespace mm
