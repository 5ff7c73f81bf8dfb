// Which devices this process gives to a job that may have several.
#pragma once

#include "ops/placement.hpp"
#include "stream/distribute/team.hpp"

namespace mm {

struct DeviceList {
  std::vector<std::shared_ptr<Device>> devices;
  std::string reason;
  Ranks* ranks = nullptr;

  [[nodiscard]] Team team() const;
  [[nodiscard]] std::string name() const;  // For the report.
};

// `request` is one that place() takes, "all", or a list of devices with commas between. The ranks
// of a machine divide its devices among them.
DeviceList make_device_list(const Job& job, const SinkInfo& sink, std::string_view request,
                            bool has_gpu_budget);

}  // namespace mm
