// Outputs on a mock of SMB, as flock(2) describes it under "CIFS details": flock() is a lock on all
// the bytes, and locked bytes give EACCES through any other descriptor.
#include <fcntl.h>
#include <sys/file.h>

#include "io/files/output_file.hpp"
#include "io/scratch.hpp"

namespace {

struct flock range_of(short kind, off_t offset, off_t bytes) {
  struct flock range {};
  range.l_type = kind;
  range.l_start = offset;
  range.l_len = bytes;
  return range;
}

bool is_barred(int descriptor, short kind, off_t offset, size_t bytes) {
  struct flock range = range_of(kind, offset, static_cast<off_t>(bytes));
  if (fcntl(descriptor, F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK) return false;
  errno = EACCES;
  return true;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {

ssize_t __real_pread(int descriptor, void* data, size_t bytes, off_t offset);
ssize_t __real_pwrite(int descriptor, const void* data, size_t bytes, off_t offset);

ssize_t __wrap_pread(int descriptor, void* data, size_t bytes, off_t offset) {
  if (is_barred(descriptor, F_RDLCK, offset, bytes)) return -1;
  return __real_pread(descriptor, data, bytes, offset);
}

ssize_t __wrap_pwrite(int descriptor, const void* data, size_t bytes, off_t offset) {
  if (is_barred(descriptor, F_WRLCK, offset, bytes)) return -1;
  return __real_pwrite(descriptor, data, bytes, offset);
}

int __wrap_flock(int descriptor, int operation) {
  struct flock range = range_of((operation & LOCK_UN) != 0 ? F_UNLCK : F_WRLCK, 0, 0);
  return fcntl(descriptor, F_OFD_SETLK, &range);
}
}
// NOLINTEND(bugprone-reserved-identifier)

namespace mm::test {
namespace {

using Smb = Scratch;

TEST_F(Smb, TheMockBarsASecondDescriptor) {
  const File locked(open(store("a", "abc").c_str(), O_RDWR), "a");
  ASSERT_EQ(flock(locked.descriptor(), LOCK_EX | LOCK_NB), 0);
  EXPECT_TRUE(refused([&] { return File::open(path("a")).text(3, 0); }, "Permission denied"));
}

TEST_F(Smb, DirectWritesGuestsAndReadersAllReachAClaimedFile) {
  const std::string own(2 * least_direct_bytes, 'a');
  const std::int64_t bytes = std::ssize(own) + 5;
  OutputFile file({path("c.raw")}, bytes);
  {
    DirectBuffers buffers;
    const DirectBuffers::Loan loan(buffers);
    file.write(own.data(), std::ssize(own), 0);
  }
  const OutputFile guest({.path = path("c.raw"), .guest = true}, bytes);
  guest.write("guest", 5, std::ssize(own));
  EXPECT_EQ(File::open(path("c.raw.partial")).text(5, std::ssize(own)), "guest");
  EXPECT_TRUE(refused([&] { OutputFile({path("c.raw")}, bytes); }, "another run"));
  file.commit();
  EXPECT_TRUE(File::open(path("c.raw")).text(bytes, 0) == own + "guest");
}

}  // namespace
}  // namespace mm::test
