#include "stream/plan/schedule.hpp"

#include <algorithm>
#include <climits>

#include "core/error.hpp"
#include "cpu/host.hpp"
#include "stream/checkpoint/resume.hpp"
#include "stream/execute/products.hpp"
#include "stream/plan/budget.hpp"
#include "stream/plan/planner.hpp"

namespace mm {
namespace {

// Host shares, with `device` for the device's buffers even on a GPU, and what is left goes to the
// workload's cache. On the CPU the device's own panels serve as that. A plan that is continued was
// fitted to a share of what was free then, so it may have whatever is free now. `device` is for
// each device of the process, and the other shares are for all of them.
HostShares share_memory(const Device& device, const Settings& settings, const Topology& topology,
                        std::int64_t least, bool continued, Workload& work) {
  const bool on_gpu = device.info().gpu >= 0;
  const auto budget = [&](const Budget& usual) { return continued ? usual.stretched() : usual; };
  const Budget host = host_budget(
      settings.host_memory, topology.host_free ? *topology.host_free : host_memory().free_bytes);
  const int devices = topology.most_devices();
  // A CPU that uses every matrix where it lies still wants workspace.
  const std::int64_t least_on_host = on_gpu ? 0 : std::max<std::int64_t>(least, 1) * devices;
  HostShares shares = share_host(budget(host), work.host_demand(), least_on_host, devices);
  allow_for_disk(
      work, host.bytes,
      std::max<std::int64_t>(host.bytes - shares.staging - shares.plugins - shares.device, 0));
  if (work.a.from_disk || work.b.from_disk || work.c.from_disk) {
    const std::int64_t direct =
        direct_buffer_bytes * (std::min(host_threads(), most_moving_threads) +
                               std::min(host_threads(), most_file_writers));
    const std::int64_t spare = host.bytes - shares.staging - shares.plugins - least_on_host;
    if (spare >= 4 * direct) shares.direct = direct;
    if (!on_gpu) shares.device -= shares.direct;
    work.cache_bytes = std::max<std::int64_t>(work.cache_bytes - shares.direct, 0);
  }
  shares.device /= devices;
  if (on_gpu) {
    const Budget gpu = budget(gpu_budget(
        settings.gpu_memory, topology.gpu_free ? *topology.gpu_free : device.free_bytes(), least));
    gpu.require(least);
    shares.device = gpu.bytes;
  }
  return shares;
}

// The devices of a process divide its threads, its staging and its buffers for direct I/O.
Staging staging_of(const Plan& plan, const HostShares& shares, int devices) {
  const Workload& work = plan.work;
  const bool direct_in = shares.direct > 0 && (work.a.from_disk || work.b.from_disk);
  const bool direct_out = shares.direct > 0 && work.c.from_disk;
  const auto part_of = [&](int threads) {
    return std::max(std::min(host_threads(), threads) / devices, 1);
  };
  Staging staging = plan_staging(plan, part_of(direct_in ? most_moving_threads : INT_MAX),
                                 shares.staging / devices);
  if (work.to_file) staging.out.count = std::min(staging.out.count, part_of(most_file_writers));
  staging.direct_in = direct_in;
  staging.direct_out = direct_out;
  if (staging.direct_bytes() * devices > shares.direct)
    staging.direct_in = staging.direct_out = false;
  return staging;
}

}  // namespace

Schedule make_schedule(Workload work, const SinkInfo& sink, const Device& device,
                       const Settings& settings, const Topology& topology) {
  if (device.info().gpu < 0 && topology.workers() == 1) allow_for_one_cpu(work, sink);
  Schedule schedule{.plan = {work}, .topology = topology};
  if (sink.file) {
    schedule.file = destination_of(work, device.info(), sink.name, settings.from_scratch);
    schedule.file->overwrite = settings.overwrite;
  }

  const auto wanted = [&](const Plan& one) { return workspace_wanted(one, device); };
  HostShares shares{};
  if (schedule.blocks_resumed() > 0) {
    schedule.plan = saved_plan(work, *schedule.file);
    // The bits of an unbroken run need the very same plan. Once they are lost, only its blocks
    // count.
    const bool mixed = schedule.file->journal.mixed;
    const std::int64_t least =
        mixed ? smallest_device_bytes(schedule.plan) : schedule.plan.device_bytes();
    try {
      shares = share_memory(device, settings, topology, least, true, schedule.plan.work);
    } catch (const Error& error) {
      fail(error.status(),
           "cannot continue {} with its plan: {}; allow that, or start afresh with --from-scratch",
           OutputFile::partial_path(sink.name), error.what());
    }
    if (mixed) schedule.plan = refit_plan(schedule.plan, shares.device, wanted);
  } else {
    const auto share = [&] {
      return share_memory(device, settings, topology, smallest_device_bytes(work), false, work);
    };
    shares = share();
    if (fuses_within(work, shares.device)) {
      work = Workload(*work.fused);
      shares = share();
    }
    work.shared = topology.workers() > 1;
    const Speeds speeds = speeds_of(device.info(), work.product_type(), work.product.precision);
    const bool budget_set =
        (device.info().gpu >= 0 ? settings.gpu_memory : settings.host_memory) != 0;
    schedule.plan = budget_set || topology.workers() == 1
                        ? make_plan(work, speeds, shares.device, wanted)
                        : make_shared_plan(work, speeds, shares.device, wanted, topology);
    if (schedule.file) schedule.file->journal.plan = plan_text(schedule.plan);
  }
  schedule.dealing =
      dealing_of(schedule.plan, topology, static_cast<double>(work.product.a->info().file_bytes),
                 static_cast<double>(work.product.b->info().file_bytes));
  schedule.staging = staging_of(schedule.plan, shares, topology.most_devices());
  schedule.device_allowance = shares.device;
  schedule.plugin_allowance = static_cast<std::uint64_t>(shares.plugins);
  return schedule;
}

}  // namespace mm
