// On SMB a lock is mandatory: the bytes that it covers cannot be read or written through any other
// descriptor, and flock() covers them all. Direct I/O, guests and checks use other descriptors, so
// these locks cover two bytes that no file reaches.
#include "io/files/output_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

namespace mm {
namespace {

constexpr off_t owners_byte = off_t{1} << 62;
constexpr off_t guests_byte = owners_byte + 1;

// False only if another lock is in the way.
bool set_lock(const File& file, short kind, off_t byte) {
  struct flock range {};
  range.l_type = kind;
  range.l_whence = SEEK_SET;
  range.l_start = byte;
  range.l_len = 1;
  return fcntl(file.descriptor(), F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

// Local file systems keep the two kinds of lock apart, so each has to be asked about.
bool has_flock(const File& file) {
  if (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(file.descriptor(), LOCK_UN);
  return false;
}

}  // namespace

bool lock_as_owner(const File& file) {
  return !has_flock(file) && set_lock(file, F_WRLCK, owners_byte) &&
         set_lock(file, F_WRLCK, guests_byte) && set_lock(file, F_UNLCK, guests_byte);
}

void lock_as_guest(const File& file) { set_lock(file, F_RDLCK, guests_byte); }

}  // namespace mm
