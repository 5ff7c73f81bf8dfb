// Inputs that change or are leased, and a process with no standard streams.
#include "io/files/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>
#include <future>
#include <thread>

#include "core/standard_streams.hpp"
#include "io/files/output_file.hpp"
#include "io/scratch.hpp"

namespace mm::test {
namespace {

namespace fs = std::filesystem;

class Changes : public Scratch {
 protected:
  // Some kernels stamp files from a clock that ticks every few milliseconds.
  void await_a_later_time() const {
    const fs::file_time_type start = fs::last_write_time(store("clock", "0"));
    while (fs::last_write_time(store("clock", "0")) == start) std::this_thread::yield();
  }

  // At a place that no sample covers.
  void edit() const { std::fstream(name_).seekp(5000).put('y'); }

  [[nodiscard]] testing::AssertionResult noticed(std::string_view how) const {
    return refused([&] { file_.check_unchanged(); }, how);
  }

  void SetUp() override { await_a_later_time(); }

  const std::string bytes_ = std::string(100'000, 'x');
  const std::string name_ = store("a", bytes_);
  const File file_ = File::open(name_);
};

TEST_F(Changes, AWriteIsNoticedByADuplicateMadeAfterIt) {
  edit();
  EXPECT_TRUE(refused([&] { file_.duplicate("b").check_unchanged(); }, "b has changed"));
}

TEST_F(Changes, TruncationIsNoticed) {
  fs::resize_file(name_, 10);
  EXPECT_TRUE(noticed("has been written"));
}

TEST_F(Changes, ARestoredTimeHidesNothingEvenAfterAChmod) {
  const fs::file_time_type modified = fs::last_write_time(name_);
  fs::permissions(name_, fs::perms::owner_all);
  file_.check_unchanged();
  await_a_later_time();
  edit();
  fs::last_write_time(name_, modified);
  EXPECT_TRUE(noticed("ctime"));
  fs::permissions(name_, fs::perms::owner_read);
  EXPECT_TRUE(noticed("ctime"));
}

TEST_F(Changes, AnotherFileUnderTheNameIsNoticed) {
  fs::rename(store("new", bytes_), name_);
  EXPECT_TRUE(noticed("taken its name"));
}

TEST_F(Changes, WritesThroughAnOlderMapAreNoticed) {
  const File writable(open(name_.c_str(), O_RDWR), name_);
  auto* map = static_cast<char*>(
      mmap(nullptr, bytes_.size(), PROT_READ | PROT_WRITE, MAP_SHARED, writable.descriptor(), 0));
  std::fill_n(map, bytes_.size(), 'y');  // Pages that are dirty take more writes with no fault.
  const File file = File::open(name_);
  std::fill_n(map, bytes_.size(), 'z');
  munmap(map, bytes_.size());
  EXPECT_TRUE(refused([&] { file.check_unchanged(); }, "has been written"));
}

TEST_F(Changes, WhatLeavesTheContentsAloneIsHarmless) {
  fs::create_symlink(name_, path("latest"));
  const File linked = File::open(path("latest"));
  for (const auto& change : std::initializer_list<std::function<void()>>{
           [&] { fs::permissions(name_, fs::perms::owner_read); },
           [&] { fs::create_hard_link(name_, path("hard")); },
           [&] { fs::rename(store("other", "y"), path("latest")); },
           [&] { fs::rename(name_, path("moved")); }, [&] { fs::remove(path("hard")); },
           [&] { fs::remove(path("moved")); }}) {
    change();
    await_a_later_time();
    EXPECT_NO_THROW(file_.check_unchanged());
    EXPECT_NO_THROW(linked.check_unchanged());
  }
}

using Files = Scratch;

TEST_F(Files, OpeningWaitsForALease) {
  const auto handler = std::signal(SIGIO, SIG_IGN);
  const File holder(open(store("a", "abc").c_str(), O_RDWR), "a");
  if (fcntl(holder.descriptor(), F_SETLEASE, F_WRLCK) != 0) GTEST_SKIP() << "no leases here";
  auto text = std::async(std::launch::async, [&] { return File::open(path("a")).text(3, 0); });
  while (fcntl(holder.descriptor(), F_GETLEASE) == F_WRLCK) std::this_thread::yield();
  holder.write("new", 3, 0);
  fcntl(holder.descriptor(), F_SETLEASE, F_UNLCK);
  EXPECT_EQ(text.get(), "new");
  std::signal(SIGIO, handler);
}

TEST_F(Files, AnOutputNeverTakesThePlaceOfAClosedStream) {
  const auto write_without_streams = [&] {
    for (const int stream : {0, 1, 2}) close(stream);
    OutputFile file({path("c.raw")}, 4);
    file.write("data", 4, 0);
    int closed = 0;
    for (const int stream : {0, 1, 2}) closed += write(stream, "oops", 4) < 0 && errno == EBADF;
    file.commit();
    _exit(closed);
  };
  EXPECT_EXIT(write_without_streams(), testing::ExitedWithCode(3), "");
  EXPECT_EQ(File::open(path("c.raw")).text(9, 0), "data");
}

TEST_F(Files, AMessageSparesTheProgramsFileInThePlaceOfStderr) {
  const auto log_without_stderr = [&] {
    print_to_stderr("shown");
    close(STDERR_FILENO);
    const int descriptor = open(path("data").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    print_to_stderr("oops");
    _exit(descriptor);
  };
  EXPECT_EXIT(log_without_stderr(), testing::ExitedWithCode(STDERR_FILENO), "shown");
  EXPECT_EQ(fs::file_size(path("data")), 0);
}

}  // namespace
}  // namespace mm::test
