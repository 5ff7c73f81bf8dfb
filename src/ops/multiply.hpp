// Whole jobs, from budgets to a committed result.
#pragma once

#include <cstdint>
#include <string>

#include "core/device.hpp"
#include "io/sink.hpp"
#include "ops/job.hpp"
#include "stream/distribute/team.hpp"
#include "stream/plan/forecast.hpp"
#include "stream/progress.hpp"

namespace mm {

struct Outcome {
  const char* kernel = no_kernel;
  std::int64_t blocks = 0;
  std::int64_t blocks_resumed = 0;
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t gpu_bytes_peak = 0;
  std::uint64_t host_bytes_peak = 0;
  double detectable_error = 0;
  std::string warnings{};
  std::int64_t selected = 0;
  std::int64_t overflowed = 0;
};

// The sink is not touched unless the budgets allow a plan, nor committed unless all went well. A
// file's finished blocks are kept after a failure, unless the inputs or the result were at fault.
Outcome multiply(const Job& job, const Sink& sink, const Team& team, const Settings& settings,
                 const Progress& progress);

struct DryRun {
  std::int64_t block_rows = 0;
  std::int64_t block_cols = 0;
  std::int64_t depth = 0;
  Outcome outcome;  // Without uploaded_bytes and detectable_error.
  Forecast forecast;
};

// What multiply would do. It changes nothing.
DryRun dry_run(const Job& job, const Sink& sink, const Team& team, const Settings& settings);

// Checks a stored result, with the GPU if that is not null. Of the settings, the budgets count.
Outcome verify_result(const Job& job, const SourcePtr& result, Device* gpu,
                      const Settings& settings, const Progress& progress);

}  // namespace mm
