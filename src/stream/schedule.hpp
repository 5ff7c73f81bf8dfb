// All that is settled before a job starts: its plan, its host memory, and where it continues.
#pragma once

#include <cstdint>
#include <optional>

#include "io/output_file.hpp"
#include "stream/executor.hpp"

namespace mm {

struct Settings {
  std::uint64_t gpu_memory = 0;  // 0 means the default.
  std::uint64_t host_memory = 0;
  bool verify = false;
  bool from_scratch = false;
  double checkpoint_seconds = 1;  // A job that succeeds sooner pays for no journal.
};

struct Schedule {
  Plan plan;
  Staging staging{};
  std::uint64_t verifier_allowance = 0;
  std::optional<Destination> file{};

  [[nodiscard]] std::int64_t blocks_resumed() const { return file ? file->journal.blocks : 0; }
};

// It changes no file. Throws if the budgets are too small, or if the sink holds an unfinished
// result that this job cannot continue.
Schedule make_schedule(const Job& job, const SinkInfo& sink, const Device& device,
                       const Settings& settings);

}  // namespace mm
