#include "stream/system_calls.hpp"

#include <sys/types.h>

#include <cerrno>
#include <filesystem>

namespace {

mm::test::CallHook the_hook;

bool fails(std::string_view call, const std::string& path) {
  const int error = the_hook ? the_hook(call, path) : 0;
  if (error != 0) errno = error;
  return error != 0;
}

bool fails(std::string_view call, int descriptor) {
  return the_hook &&
         fails(call, std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor)));
}

}  // namespace

void mm::test::set_call_hook(CallHook hook) { the_hook = std::move(hook); }

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {

ssize_t __real_pread(int descriptor, void* data, size_t bytes, off_t offset);
ssize_t __real_pwrite(int descriptor, const void* data, size_t bytes, off_t offset);
int __real_fallocate(int descriptor, int mode, off_t offset, off_t bytes);
int __real_rename(const char* from, const char* to);

ssize_t __wrap_pread(int descriptor, void* data, size_t bytes, off_t offset) {
  return fails("read", descriptor) ? -1 : __real_pread(descriptor, data, bytes, offset);
}

ssize_t __wrap_pwrite(int descriptor, const void* data, size_t bytes, off_t offset) {
  const bool failing = fails("write", descriptor);
  const ssize_t count = __real_pwrite(descriptor, data, failing ? bytes / 2 : bytes, offset);
  return failing ? -1 : count;
}

int __wrap_fallocate(int descriptor, int mode, off_t offset, off_t bytes) {
  return fails("reserve", descriptor) ? -1 : __real_fallocate(descriptor, mode, offset, bytes);
}

int __wrap_rename(const char* from, const char* to) {
  return fails("rename", from) ? -1 : __real_rename(from, to);
}

// Tests model the disk for themselves, so they need not wait for the real one.
int __wrap_fdatasync(int descriptor) { return fails("sync", descriptor) ? -1 : 0; }
int __wrap_fsync(int /*descriptor*/) { return 0; }
}
// NOLINTEND(bugprone-reserved-identifier)
