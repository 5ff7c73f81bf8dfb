// A result file that appears under its name whole, or not at all. Every format writes through it.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "io/file.hpp"

namespace mm {

class OutputFile {
 public:
  // Claims NAME.partial, which no other run can then touch, and reserves `bytes` in it.
  OutputFile(const std::string& path, std::int64_t bytes);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Removes NAME.partial, unless it was committed.
  ~OutputFile();

  // Safe to call from several threads.
  void write(const void* data, std::int64_t bytes, std::int64_t offset);

  void commit();

  // Where the bytes for `path` lie until they are committed.
  static std::string partial_path(const std::string& path);

 private:
  void reserve(std::int64_t bytes) const;

  std::string target_;
  File partial_;
  std::atomic<std::int64_t> written_ = 0;
  bool committed_ = false;
};

}  // namespace mm
