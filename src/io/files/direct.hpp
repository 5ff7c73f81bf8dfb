// Direct I/O: long runs of a file move between the disk and memory, past the page cache.
//
// Whether that pays depends on the job and not on the file, so a job lends a buffer to the threads
// that read and write for it. While a thread holds one, File::read and OutputFile::write go through
// it, whatever the format and the alignment. Short runs, and file systems that refuse, use the page
// cache as ever.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "io/files/file.hpp"

namespace mm {

// A shorter run would leave the disk waiting on each request's round trip.
inline constexpr std::int64_t least_direct_bytes = std::int64_t{256} << 10;
inline constexpr std::int64_t direct_buffer_bytes = std::int64_t{4} << 20;

// It grows to one buffer for each thread that holds a loan at the same time.
class DirectBuffers {
  struct Unmap {
    void operator()(char* buffer) const;
  };
  using Memory = std::unique_ptr<char, Unmap>;

 public:
  // To the calling thread, which must have no other.
  class Loan {
   public:
    explicit Loan(DirectBuffers& owner);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

   private:
    DirectBuffers& owner_;
    Memory memory_;
  };

 private:
  std::mutex mutex_;
  std::vector<Memory> free_;
};

// Returns how many of the first bytes it read: none without a loan, or if the page cache has them.
std::int64_t read_directly(const File& file, void* data, std::int64_t bytes, std::int64_t offset);

// Writes runs that do not overlap, from several threads. The disk takes whole pages, so the end of
// a run waits here for the run that shares its page, and goes out with that.
class DirectWriter {
 public:
  explicit DirectWriter(const File& file) : file_(file) {}

  void write(const void* data, std::int64_t bytes, std::int64_t offset);

  // Gives the file all that earlier writes left waiting.
  void flush();

 private:
  void write_pages(const char* data, std::int64_t bytes, std::int64_t offset);
  bool join(const char* data, std::int64_t begin, std::int64_t end, std::int64_t other_begin,
            std::int64_t other_end, char* other);

  const File& file_;
  std::once_flag evicted_;
  std::mutex turnstile_;       // Keeps new writes from starving a flush.
  std::shared_mutex writing_;  // A page is never written directly and through the cache at once.
  std::mutex mutex_;           // For the ends, among writes.
  std::map<std::int64_t, std::string> ends_;  // By offset. Each stays until it has been written.
};

}  // namespace mm
