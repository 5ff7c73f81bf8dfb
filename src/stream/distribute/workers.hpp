// The executors of one process, each on a thread of its own with a device of its own. The thread
// that runs the job hears their news, and answers their requests for blocks.
#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "stream/execute/executor.hpp"

namespace mm {

// A block whose pieces have all been written.
struct Finished {
  std::int64_t block = 0;
  std::vector<Window> windows;  // What the writer's finish_block() is still to be given for it.
};

// How far the workers have come, in all.
struct Tally {
  double fraction = 0;
  double operations = 0;
  std::int64_t uploaded_bytes = 0;  // Of those that have ended.
  bool over = false;
};

struct News {
  std::vector<int> asking;  // Devices that wait for give().
  std::vector<Finished> finished;
  Findings findings;
  Tally tally;
};

class Workers {
 public:
  // Of the writer it uses write() alone. The plan's sources are shared, and so is any cache in
  // them.
  Workers(Plan plan, const Staging& staging, const std::vector<Device*>& devices,
          const SinkInfo& sink, Writer& writer, std::uint64_t turn_key);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  // What has happened since the last call. It waits up to `patience` for something that matters.
  // Throws an executor's failure, unless the workers have been stopped.
  News listen(std::chrono::microseconds patience);

  void give(int device, std::optional<BlockRun> run);

  // Cancels the executors, and waits for them.
  void stop();

  // That of the first device, once all have ended.
  [[nodiscard]] const char* kernel() const { return kernel_; }

 private:
  class Worker;

  Plan plan_;
  std::mutex mutex_;
  std::condition_variable changed_;
  News news_;
  std::exception_ptr failure_;
  bool stopping_ = false;
  bool told_over_ = false;
  std::size_t working_;
  const char* kernel_ = no_kernel;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::jthread> threads_;
};

}  // namespace mm
