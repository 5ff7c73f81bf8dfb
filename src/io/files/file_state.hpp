// Tells whether an input file still holds what it held when it was opened.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "io/files/file.hpp"

namespace mm {

// Eight runs of 4 KiB, spread over the file.
std::string samples_of(const File& file);

class FileState {
 public:
  explicit FileState(const File& file);

  // As File::check_unchanged. Once it has thrown, it always does.
  void check(const File& file);

 private:
  struct Time {
    std::int64_t seconds;
    std::uint32_t nanoseconds;
    bool operator==(const Time&) const = default;
  };
  struct Contents {
    std::uint64_t bytes;
    Time modified;
    std::size_t samples;  // Their hash. A write through a memory map may move no time.
    bool operator==(const Contents&) const = default;
  };
  // What moves the status-change time without touching the contents.
  struct Attributes {
    std::string place;  // The absolute path, with no symbolic links, that it has at the moment.
    std::uint32_t mode;
    std::uint32_t owner;
    std::uint32_t group;
    std::uint32_t links;
    bool operator==(const Attributes&) const = default;
  };
  struct Snapshot {
    Contents contents;
    Attributes attributes;
    Time changed;
  };

  static Snapshot snapshot(const File& file);
  const char* change_in(const File& file);

  std::mutex mutex_;
  Snapshot latest_;
  std::string first_place_;
  const char* change_ = nullptr;
};

}  // namespace mm
