#include "ops/multiply.hpp"

#include "cpu/cpu.hpp"
#include "cpu/host.hpp"
#include "ops/overflow/overflow.hpp"
#include "ops/overflow/plugin.hpp"
#include "ops/plugins.hpp"
#include "ops/select/collector.hpp"
#include "stream/checkpoint/checkpoints.hpp"
#include "stream/checkpoint/inputs.hpp"
#include "stream/checkpoint/resume.hpp"
#include "stream/execute/products.hpp"
#include "stream/plan/budget.hpp"
#include "stream/transfer/cache.hpp"
#include "verify/plugin.hpp"

namespace mm {
namespace {

// The part of the progress range that the product takes when a check follows it.
constexpr double product_share = 0.75;

// Tells a verifier of each piece and the checkpoints of each unit.
// Either may be null.
class WatchedWriter final : public Writer {
 public:
  WatchedWriter(const Plan& plan, Writer& writer, Verifier* verifier, Checkpoints* checkpoints)
      : plan_(plan), writer_(writer), verifier_(verifier), checkpoints_(checkpoints) {}

  void write(const View& piece, std::int64_t row, std::int64_t col) override {
    if (verifier_ != nullptr) verifier_->observe(piece, row, col);
    writer_.write(piece, row, col);
  }
  void finish_block(const Window& block) override {
    writer_.finish_block(block);
    if (plan_.work.mirrors() && block.row > block.col) return;
    ++unrecorded_;
    if (checkpoints_ != nullptr && plan_.ends_unit(block)) {
      checkpoints_->add_blocks(std::exchange(unrecorded_, 0));
    }
  }
  void commit() override {
    if (checkpoints_ != nullptr) checkpoints_->stop();
    writer_.commit();
  }

 private:
  const Plan& plan_;
  Writer& writer_;
  Verifier* verifier_;
  Checkpoints* checkpoints_;
  std::int64_t unrecorded_ = 0;
};

Outcome footprint(const Schedule& schedule, const Device& device, const Verifier* verifier) {
  const Plan& plan = schedule.plan;
  Outcome outcome{.blocks = plan.blocks(), .blocks_resumed = schedule.blocks_resumed()};
  if (const std::int64_t left = outcome.blocks - outcome.blocks_resumed; left > 0) {
    const bool on_gpu = device.info().gpu >= 0;
    const std::int64_t each = schedule.staging.bytes() + schedule.staging.direct_bytes() +
                              (on_gpu ? 0 : plan.device_bytes());
    outcome.host_bytes_peak = static_cast<std::uint64_t>(
        each * std::min<std::int64_t>(schedule.topology.most_devices(), left) +
        schedule.caching().bytes());
    if (on_gpu) outcome.gpu_bytes_peak = static_cast<std::uint64_t>(plan.device_bytes());
  } else if (outcome.blocks > 0 && verifier != nullptr) {
    outcome.host_bytes_peak = static_cast<std::uint64_t>(schedule.staging.out.bytes());
  }
  if (verifier != nullptr) {
    outcome.host_bytes_peak += verifier->bytes();
    outcome.gpu_bytes_peak = std::max(outcome.gpu_bytes_peak, verifier->gpu_bytes());
  }
  if (plan.work.reduction) outcome.host_bytes_peak += schedule.plugin_allowance;
  return outcome;
}

// A selection's collector checks it.
std::unique_ptr<Verifier> verifier_of(const Job& job, const Settings& settings,
                                      const Schedule& schedule, Device& device) {
  if (!settings.verify || job.selects()) return nullptr;
  return make_verifier(job, schedule.plugin_allowance, {&device, schedule.device_allowance});
}

std::string idle_warning(const Schedule& schedule, const DeviceInfo& device) {
  const std::int64_t blocks = schedule.plan.units();
  const int workers = schedule.topology.workers();
  if (blocks >= workers || forecast(schedule, device).seconds < 1) return {};
  return fmt::format(
      "only {} of the {} devices had work, since the plan has no more blocks; a smaller budget may "
      "give more\n",
      blocks, workers);
}

// Whether the same job would fail again, whatever became of the disk, the device or the user.
bool is_final(const Error& error) {
  return error.status() == MATMILL_INVALID_ARGUMENT ||
         error.status() == MATMILL_VERIFICATION_FAILED;
}

}  // namespace

Outcome multiply(const Job& job, const Sink& sink, const Team& team, const Settings& settings,
                 const Progress& progress) {
  const Unbound unbound;
  const Inputs inputs(job);
  inputs.check_unchanged();
  Device& device = team.first();
  const Workload work = workload_of(job, sink.info(), device.info(), settings.verify);
  const Topology topology = handshake(work, sink.info(), team, settings, false, progress);
  if (team.follows()) {
    follow(work, sink, team, settings, progress);
    return {};
  }
  const Job readable = readable_on_host(job, device);
  Schedule schedule = make_schedule(work, sink.info(), device, settings, topology);
  if (schedule.file) schedule.file->poll = [&] { progress.report(1); };
  if (schedule.file && job.labelled) {
    schedule.file->labels = [&](Axis axis) {
      return (axis == Axis::rows ? job.a : job.b)->labels(axis);
    };
  }
  const std::unique_ptr<Verifier> verifier = verifier_of(readable, settings, schedule, device);
  const Poll poll = [&] { progress.repeat(); };
  Overflow overflow(readable, sink.info(), schedule, device, poll);
  const SinkPtr file = schedule.file ? file_sink(*schedule.file) : nullptr;
  const std::unique_ptr<Writer> writer =
      job.selects()
          ? std::make_unique<Collector>(readable, sink, schedule, settings.verify, poll, &overflow)
          : (file ? *file : sink).begin(job.m(), job.n(), job.out_type);
  auto* collector = dynamic_cast<Collector*>(writer.get());
  std::unique_ptr<Checkpoints> checkpoints;
  if (file && !schedule.file->journal.facts.empty()) {
    checkpoints = std::make_unique<Checkpoints>(*writer->file(), schedule.blocks_resumed(),
                                                settings.checkpoint_seconds,
                                                [&] { inputs.check_unchanged(); });
  }
  WatchedWriter watched(schedule.plan, *writer, verifier.get(), checkpoints.get());

  try {
    Outcome outcome = footprint(schedule, device, verifier.get());
    inputs.read([&] {
      const Progress product = progress.phase(0, settings.verify ? product_share : 1);
      Execution execution = team.alone()
                                ? execute(schedule.plan, schedule.staging, device, sink.info(),
                                          watched, product, outcome.blocks_resumed)
                                : lead(schedule, team, sink.info(), watched, *writer, product);
      std::ranges::move(recall(schedule.plan, schedule.staging, device, sink.info(), watched, poll,
                               outcome.blocks_resumed),
                        std::back_inserter(execution.findings));
      overflow.account(counted_in(execution.findings));
      outcome.warnings += idle_warning(schedule, device.info());
      if (schedule.file) outcome.warnings += mixed_warning(work, device.info(), *schedule.file);
      outcome.kernel = execution.kernel;
      outcome.warnings += warnings_of(job, execution.findings);
      outcome.uploaded_bytes = static_cast<std::uint64_t>(execution.uploaded_bytes);
      if (settings.verify) {
        const Progress check = progress.phase(product_share, 1);
        const auto report = [&](double fraction) { check.report(fraction); };
        outcome.detectable_error =
            verifier ? finish_check(*verifier, schedule, sink.info(), device, report)
                     : collector->check(report);
        if (verifier) outcome.warnings += verifier->warning();
      }
      progress.report(1);
    });
    watched.commit();
    if (collector != nullptr) {
      outcome.selected = collector->selected();
      outcome.warnings += collector->warning();
    }
    outcome.overflowed = overflow.entries();
    outcome.warnings += overflow.warnings();
    return outcome;
  } catch (const std::exception& failure) {
    if (!checkpoints) throw;
    checkpoints->salvage();
    const auto* error = dynamic_cast<const Error*>(&failure);
    if (error != nullptr && is_final(*error)) writer->file()->disown();
    throw;
  }
}

DryRun dry_run(const Job& job, const Sink& sink, const Team& team, const Settings& settings) {
  Inputs(job).check_unchanged();
  Device& device = team.first();
  const Workload work = workload_of(job, sink.info(), device.info(), settings.verify);
  const Topology topology = handshake(work, sink.info(), team, settings, true, Progress());
  if (team.follows()) return {};
  const Schedule schedule = make_schedule(work, sink.info(), device, settings, topology);
  // Memory is checked for its shape by a writer that is never used.
  if (sink.info().memory) sink.begin(job.m(), job.n(), job.out_type);
  Outcome outcome = footprint(schedule, device, verifier_of(job, settings, schedule, device).get());
  outcome.kernel = planned_kernel(schedule.plan, device);
  const Plan& plan = schedule.plan;
  return {std::min(plan.block_rows, work.m), std::min(plan.block_cols, work.n),
          std::min(plan.depth, work.k), outcome, forecast(schedule, device.info())};
}

Outcome verify_result(const Job& job, const SourcePtr& result, Device* gpu,
                      const Settings& settings, const Progress& progress) {
  const Job readable = gpu != nullptr ? readable_on_host(job, *gpu) : job;
  const SourcePtr c = gpu != nullptr ? readable_on_host(result, *gpu) : result;
  const Budget budget = host_budget(settings.host_memory, host_memory().free_bytes);
  budget.require(static_cast<std::int64_t>(verify_memory(job).least));
  const Unbound unbound;
  const Inputs inputs(job, result.get());
  inputs.check_unchanged();
  const std::unique_ptr<Verifier> verifier = make_verifier(
      readable, static_cast<std::uint64_t>(budget.bytes),
      {gpu, gpu != nullptr ? gpu_budget(settings.gpu_memory, gpu->free_bytes()).bytes : 0});
  Outcome outcome{.gpu_bytes_peak = verifier->gpu_bytes(), .host_bytes_peak = verifier->bytes()};
  inputs.read([&] {
    outcome.detectable_error =
        verifier->finish([&](double fraction) { progress.report(fraction); }, c.get());
    progress.report(1);
  });
  return outcome;
}

}  // namespace mm
