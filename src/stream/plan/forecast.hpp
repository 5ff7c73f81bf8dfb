// What a scheduled job should move and how long it should take, for people to read.
#pragma once

#include "stream/plan/schedule.hpp"

namespace mm {

// Each figure is for the blocks that are left. Bytes are doubles, since nothing bounds their sums.
struct Forecast {
  double read_bytes = 0;  // From files.
  double uploaded_bytes = 0;
  double downloaded_bytes = 0;
  double written_bytes = 0;
  double disk_bytes = 0;  // The room that the result's entries still need.
  double seconds = 0;
  const char* bound = "compute";  // Or "input" or "output".
};

Forecast forecast(const Schedule& schedule, const DeviceInfo& device);

}  // namespace mm
