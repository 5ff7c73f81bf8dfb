// Which device runs a job, and why.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/device.hpp"
#include "io/sink.hpp"
#include "ops/job.hpp"

namespace mm {

struct Placement {
  std::shared_ptr<Device> device;
  std::string reason;
};

// `request` is "auto", "cpu" or a GPU's index. A caller who set a GPU budget gets a GPU under
// "auto" if there is one, however small the job. Throws unless the device can reach every operand.
Placement place(const Job& job, const SinkInfo& sink, std::string_view request,
                bool has_gpu_budget);

// The same for the check of a stored result. It takes the first of a list, and has no device if the
// host is to do all of it.
Placement place_check(const Job& job, const SourceInfo& result, std::string_view request);

}  // namespace mm
