// Whole jobs, from budgets to a committed result.
#pragma once

#include <cstdint>

#include "core/device.hpp"
#include "io/sink.hpp"
#include "stream/job.hpp"
#include "stream/progress.hpp"

namespace mm {

struct Settings {
  std::uint64_t gpu_memory = 0;  // 0 means the default.
  std::uint64_t host_memory = 0;
  bool verify = false;
};

struct Outcome {
  const char* kernel = no_kernel;
  std::int64_t blocks = 0;
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t gpu_bytes_peak = 0;
  std::uint64_t host_bytes_peak = 0;
  double detectable_error = 0;
};

// The sink is not touched unless the budgets allow a plan, nor committed unless all went well.
Outcome multiply(const Job& job, const Sink& sink, Device& device, const Settings& settings,
                 const Progress& progress);

// Checks a stored result, on the host.
Outcome verify_result(const Job& job, const Source& result, std::uint64_t host_memory,
                      const Progress& progress);

}  // namespace mm
