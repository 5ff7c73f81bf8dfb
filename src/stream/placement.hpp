// Which device runs a job, and why.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/device.hpp"
#include "io/sink.hpp"
#include "stream/job.hpp"

namespace mm {

struct Placement {
  std::shared_ptr<Device> device;
  std::string reason;
};

// `request` is "auto", "cpu" or a GPU's index. A caller who set a GPU budget gets a GPU under
// "auto" if there is one, however small the job. Throws unless the device can reach every operand.
Placement place(const Job& job, const SinkInfo& sink, std::string_view request,
                bool has_gpu_budget);

// Throws if an input or the sink (which may be null) is in a GPU's memory. `need` names the
// feature.
void require_in_ram(const Job& job, const SinkInfo* sink, std::string_view need);

}  // namespace mm
