// Syncs and records finished blocks on a thread of its own, so that the job never waits for that.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>

#include "io/files/output_file.hpp"

namespace mm {

class Checkpoints {
 public:
  // Checkpoints are at least `seconds` apart, and the first is that long after the start. `check`
  // is called before each, and throws if the finished blocks are not to be recorded.
  Checkpoints(
      OutputFile& file, std::int64_t blocks, double seconds, Poll check = [] {});
  Checkpoints(const Checkpoints&) = delete;
  Checkpoints& operator=(const Checkpoints&) = delete;

  // More blocks have been written. Throws if a checkpoint has failed.
  void add_blocks(std::int64_t count);

  // Waits for a checkpoint that has begun, and makes no more. Throws if one has failed.
  void stop();

  // For a job that has failed: stops, and records every finished block if the disk still allows.
  void salvage() noexcept;

 private:
  void serve(const std::stop_token& stop, double seconds);
  void record(std::int64_t blocks);
  void join();

  OutputFile& file_;
  Poll check_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::int64_t finished_;
  std::int64_t recorded_;
  std::exception_ptr failure_;
  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace mm
