// All that is settled before a job starts: its plan, its host memory, and where it continues.
#pragma once

#include <cstdint>
#include <optional>

#include "io/files/output_file.hpp"
#include "stream/distribute/sharing.hpp"
#include "stream/plan/staging.hpp"

namespace mm {

struct Settings {
  std::uint64_t gpu_memory = 0;  // 0 means the default.
  std::uint64_t host_memory = 0;
  bool verify = false;
  bool from_scratch = false;
  bool overwrite = false;
  double checkpoint_seconds = 1;  // A job that succeeds sooner pays for no journal.
};

struct Schedule {
  Plan plan;
  Staging staging{};                   // Of each device.
  std::uint64_t plugin_allowance = 0;  // Of host memory, for all of them.
  std::int64_t device_allowance = 0;   // What each device could have had.
  std::optional<Destination> file{};
  Topology topology{};
  Dealing dealing{};

  [[nodiscard]] Caching caching() const { return shared_caching(plan, topology, dealing); }
  [[nodiscard]] std::int64_t blocks_resumed() const { return file ? file->journal.blocks : 0; }
};

// It changes no file. Throws if the budgets are too small, or if the sink holds an unfinished
// result that this job cannot continue. The topology has a say in the plan only through what is
// free, and through a budget for the device that is not set.
Schedule make_schedule(Workload work, const SinkInfo& sink, const Device& device,
                       const Settings& settings, const Topology& topology = {});

}  // namespace mm
