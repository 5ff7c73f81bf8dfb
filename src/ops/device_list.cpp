#include "ops/device_list.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <ranges>

#include "core/error.hpp"
#include "gpu/gpu.hpp"

namespace mm {
namespace {

// Each takes threads and staging, so a longer list would be a slip.
constexpr std::size_t most_devices = 64;

Ranks* launched_ranks() {
  static const auto find = reinterpret_cast<Ranks* (*)()>(dlsym(RTLD_DEFAULT, ranks_symbol));
  return find != nullptr ? find() : nullptr;
}

std::vector<std::string> every_gpu() {
  std::vector<std::string> names(gpu_count());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
  return names;
}

std::vector<std::string> listed(std::string_view request) {
  std::vector<std::string> names;
  for (const auto part : std::views::split(request, ',')) {
    const std::string& name = names.emplace_back(part.begin(), part.end());
    const bool index = !name.empty() && name.find_first_not_of("0123456789") == std::string::npos;
    if (!index && name != "cpu") {
      fail(MATMILL_INVALID_ARGUMENT,
           "device is {:?}, but a list holds only GPUs' indices, as in 0,1, or only cpu", request);
    }
    if ((name == "cpu") != (names.front() == "cpu")) {
      fail(MATMILL_INVALID_ARGUMENT,
           "device is {:?}, but the CPU and a GPU cannot share a job, since their bits differ",
           request);
    }
    if (names.size() > most_devices) {
      fail(MATMILL_INVALID_ARGUMENT, "device lists more than {} devices", most_devices);
    }
  }
  return names;
}

// With more ranks than devices, ranks share them in turn.
std::vector<std::string> part_for(const Seat& seat, const std::vector<std::string>& names) {
  std::vector<std::string> part;
  for (std::size_t i = seat.local_rank % names.size(); i < names.size(); i += seat.local_ranks) {
    part.push_back(names[i]);
  }
  return part;
}

// Every rank must come to the same kind of device, so the size of the job has no say.
Placement by_local_rank(const Job& job, const SinkInfo& sink, const Seat& seat) {
  int count = 0;
  try {
    count = gpu_count();
  } catch (const Error& error) {
    if (error.status() != MATMILL_NO_DEVICE) throw;
    return {place(job, sink, "cpu", false).device, error.what()};
  }
  return {place(job, sink, std::to_string(seat.local_rank % count), false).device,
          "each rank takes a GPU by its place on its machine"};
}

}  // namespace

Team DeviceList::team() const {
  std::vector<Device*> own(devices.size());
  std::ranges::transform(devices, own.begin(), [](const auto& device) { return device.get(); });
  return {own, ranks};
}

std::string DeviceList::name() const {
  const DeviceInfo& first = devices.front()->info();
  std::vector<std::string> names(devices.size());
  std::ranges::transform(devices, names.begin(), [](const auto& device) {
    return device->info().gpu < 0 ? "cpu" : std::to_string(device->info().gpu);
  });
  std::string own = fmt::format("{}", fmt::join(names, ","));
  if (first.gpu >= 0) own = fmt::format("gpu {} ({})", own, first.name);
  return ranks == nullptr ? own
                          : fmt::format("{} ranks, the first on {}", ranks->seat().ranks, own);
}

DeviceList make_device_list(const Job& job, const SinkInfo& sink, std::string_view request,
                            bool has_gpu_budget) {
  Ranks* ranks = launched_ranks();
  const Seat seat = ranks != nullptr ? ranks->seat() : Seat{};
  if (request != "all" && request.find(',') == std::string_view::npos) {
    const Placement one = request == "auto" && ranks != nullptr
                              ? by_local_rank(job, sink, seat)
                              : place(job, sink, request, has_gpu_budget);
    return {{one.device}, one.reason, ranks};
  }

  DeviceList list{{}, "they were asked for", ranks};
  for (const std::string& name : part_for(seat, request == "all" ? every_gpu() : listed(request))) {
    const DeviceInfo& info = list.devices.emplace_back(place(job, sink, name, true).device)->info();
    const DeviceInfo& first = list.devices.front()->info();
    if (info.name == first.name && info.processors == first.processors) continue;
    fail(MATMILL_UNSUPPORTED,
         "GPU {} ({}) and GPU {} ({}) cannot share a job, since their bits could differ; list GPUs "
         "of one model",
         first.gpu, first.name, info.gpu, info.name);
  }
  return list;
}

}  // namespace mm
