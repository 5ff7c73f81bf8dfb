#include "stream/multiply.hpp"

#include "cpu/host.hpp"
#include "stream/budget.hpp"
#include "stream/executor.hpp"
#include "stream/placement.hpp"
#include "stream/planner.hpp"
#include "stream/verify/verify.hpp"

namespace mm {
namespace {

// The part of the progress range that the product takes when a check follows it.
constexpr double product_share = 0.75;

// Shows a verifier, if there is one, each piece on its way to a writer.
class WatchedWriter final : public Writer {
 public:
  WatchedWriter(std::unique_ptr<Writer> writer, Verifier* verifier)
      : writer_(std::move(writer)), verifier_(verifier) {}

  void write(const View& piece, std::int64_t row, std::int64_t col) override {
    if (verifier_ != nullptr) verifier_->observe(piece, row, col);
    writer_->write(piece, row, col);
  }
  void finish_block(const Window& block) override { writer_->finish_block(block); }
  void commit() override { writer_->commit(); }

 private:
  std::unique_ptr<Writer> writer_;
  Verifier* verifier_;
};

void check_verifiable(const Job& job, const SinkInfo& sink) {
  require_in_ram(job, &sink, "verification");
  if (job.addend && sink.memory && job.addend->info().memory == sink.memory) {
    fail(MATMILL_UNSUPPORTED,
         "verification needs the addend after the product, but C overwrites it; pass a copy as "
         "`add`");
  }
}

}  // namespace

Outcome multiply(const Job& job, const Sink& sink, Device& device, const Settings& settings,
                 const Progress& progress) {
  if (settings.verify) check_verifiable(job, sink.info());
  const bool on_gpu = device.info().gpu >= 0;
  const Workload work = workload_of(job, sink.info(), device.info());
  const std::int64_t least = smallest_device_bytes(work);
  const HostShares host =
      share_host(host_budget(settings.host_memory, host_memory().free_bytes),
                 settings.verify ? verify_memory(job) : VerifyMemory{}, on_gpu ? 0 : least);
  std::int64_t device_bytes = host.device;
  if (on_gpu) {
    const Budget budget = gpu_budget(settings.gpu_memory, device.free_bytes());
    budget.require(least);
    device_bytes = budget.bytes;
  }
  const Plan plan = make_plan(work, speeds_of(device.info(), job.type), device_bytes,
                              [&](const Plan& one) { return workspace_wanted(job, one, device); });
  const Staging staging = plan_staging(plan, host_threads(), host.staging);

  const std::unique_ptr<Verifier> verifier =
      settings.verify ? make_verifier(job, static_cast<std::uint64_t>(host.verifier)) : nullptr;
  WatchedWriter writer(sink.begin(job.m(), job.n(), job.out_type), verifier.get());
  const Execution execution = execute(job, plan, staging, device, sink.info(), writer,
                                      progress.phase(0, verifier ? product_share : 1));

  Outcome outcome{execution.kernel, plan.blocks(),
                  static_cast<std::uint64_t>(execution.uploaded_bytes)};
  if (plan.blocks() > 0) {
    outcome.host_bytes_peak = static_cast<std::uint64_t>(staging.bytes());
    (on_gpu ? outcome.gpu_bytes_peak : outcome.host_bytes_peak) +=
        static_cast<std::uint64_t>(plan.device_bytes());
  }
  if (verifier) {
    const Progress check = progress.phase(product_share, 1);
    outcome.detectable_error = verifier->finish([&](double fraction) { check.report(fraction); });
    outcome.host_bytes_peak += verifier->bytes();
  }
  progress.report(1);
  writer.commit();
  return outcome;
}

Outcome verify_result(const Job& job, const Source& result, std::uint64_t host_memory,
                      const Progress& progress) {
  require_in_ram(job, nullptr, "verification");
  const Budget budget = host_budget(host_memory, mm::host_memory().free_bytes);
  budget.require(static_cast<std::int64_t>(verify_memory(job).least));
  const Verdict verdict = verify_stored(job, result, static_cast<std::uint64_t>(budget.bytes),
                                        [&](double fraction) { progress.report(fraction); });
  progress.report(1);
  return {.host_bytes_peak = verdict.bytes, .detectable_error = verdict.detectable_error};
}

}  // namespace mm
