#include "ops/placement.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <vector>

#include "core/error.hpp"
#include "cpu/cpu.hpp"
#include "cpu/host.hpp"
#include "gpu/gpu.hpp"
#include "ops/plugins.hpp"
#include "stream/plan/model.hpp"

namespace mm {
namespace {

// Starting CUDA takes a few tenths of a second. This is well below that, since the model is rough.
constexpr double too_short_for_gpu_seconds = 0.02;

// Of A and B, for each of the host's threads. Checking them takes about as long as that start.
constexpr double too_few_for_gpu_entries = 0x1p26;

constexpr const char* asked = "it was asked for";

struct Resident {
  const char* name;
  int gpu;
};

std::vector<Resident> residents_of(const Job& job, const SinkInfo& sink) {
  std::vector<Resident> residents;
  const auto add = [&](const char* name, std::optional<int> gpu) {
    if (gpu) residents.push_back({name, *gpu});
  };
  add("A", job.a->info().gpu);
  add("B", job.b->info().gpu);
  add("C", sink.gpu);
  if (job.addend) add("the addend", job.addend->info().gpu);
  return residents;
}

int parse_index(std::string_view request) {
  int index = 0;
  const char* end = request.data() + request.size();
  const auto parsed = std::from_chars(request.data(), request.data() + request.size(), index);
  if (parsed.ec != std::errc() || parsed.ptr != end || index < 0) {
    fail(MATMILL_INVALID_ARGUMENT,
         "device is {:?}, but must be auto, cpu, all, a GPU's index or a list such as 0,1",
         request);
  }
  return index;
}

Placement on_gpu(int index, const std::vector<Resident>& residents, std::string reason) {
  for (const Resident& resident : residents) {
    if (resident.gpu == index) continue;
    fail(MATMILL_UNSUPPORTED, "{} is in the memory of GPU {}, but the job runs on GPU {}",
         resident.name, resident.gpu, index);
  }
  return {open_gpu(index), std::move(reason)};
}

Placement beside(const std::vector<Resident>& residents) {
  return on_gpu(residents.front().gpu, residents,
                fmt::format("{} is in its memory", residents.front().name));
}

void require_in_ram(const std::vector<Resident>& residents) {
  if (residents.empty()) return;
  fail(MATMILL_UNSUPPORTED, "{} is in the memory of GPU {}, but the CPU device needs it in RAM",
       residents.front().name, residents.front().gpu);
}

Placement current_gpu_or(const std::function<std::shared_ptr<Device>()>& otherwise) {
  try {
    gpu_count();
    return {open_gpu(current_gpu()), "it is the current GPU"};
  } catch (const Error& error) {
    if (error.status() != MATMILL_NO_DEVICE) throw;
    return {otherwise(), error.what()};
  }
}

bool too_short_for_gpu(const Job& job, const SinkInfo& sink) {
  const DeviceInfo cpu{.name = {}, .processors = host_threads()};
  const Workload work = workload_of(job, sink, cpu);
  const auto whole = [](std::int64_t length) {
    return std::clamp<std::int64_t>(length, 1, max_plan_side);
  };
  const Plan one_step{work, whole(work.m), whole(work.n), whole(work.k)};
  return estimate(one_step, speeds_of(cpu, job.product_type())).seconds < too_short_for_gpu_seconds;
}

Placement automatic(const Job& job, const SinkInfo& sink, bool has_gpu_budget) {
  if (!has_gpu_budget && too_short_for_gpu(job, sink)) {
    try {
      return {open_cpu(), "the job takes less time than starting a GPU"};
    } catch (const Error& error) {
      if (error.status() != MATMILL_NO_DEVICE) throw;  // A GPU may still serve.
    }
  }
  return current_gpu_or(open_cpu);
}

}  // namespace

Placement place(const Job& job, const SinkInfo& sink, std::string_view request,
                bool has_gpu_budget) {
  const std::vector<Resident> residents = residents_of(job, sink);
  if (request == "cpu") {
    require_in_ram(residents);
    return {open_cpu(), asked};
  }
  if (request != "auto") return on_gpu(parse_index(request), residents, asked);
  return residents.empty() ? automatic(job, sink, has_gpu_budget) : beside(residents);
}

Placement place_check(const Job& job, const SourceInfo& result, std::string_view request) {
  SinkInfo stored;
  stored.gpu = result.gpu;
  const std::vector<Resident> residents = residents_of(job, stored);
  if (request == "cpu") {
    require_in_ram(residents);
    return {nullptr, asked};
  }
  if (request != "auto" && request != "all") {
    return on_gpu(parse_index(request.substr(0, request.find(','))), residents, asked);
  }
  if (!residents.empty()) return beside(residents);
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  if (real(job.k()) * real(job.m() + job.n()) < host_threads() * too_few_for_gpu_entries) {
    return {nullptr, "the check takes less time than starting a GPU"};
  }
  return current_gpu_or([] { return nullptr; });
}

}  // namespace mm
