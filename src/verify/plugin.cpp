#include "verify/plugin.hpp"

#include "core/error.hpp"
#include "cpu/cpu.hpp"
#include "io/format.hpp"
#include "stream/transfer/scan.hpp"

namespace mm {
namespace {

// It has no buffers in the plan and no facts, so a check can be added to a job that is resumed.
class Verification final : public Plugin {
 public:
  explicit Verification(HostDemand demand) : demand_(demand) {}

  void constrain(Workload& work) const override { work.watched = true; }
  [[nodiscard]] HostDemand host_demand() const override { return demand_; }

 private:
  HostDemand demand_;
};

// Shows the verifier what earlier runs wrote, as the file holds it now.
void observe_resumed(const Schedule& schedule, Verifier& verifier, const VerifyProgress& progress) {
  const Workload& work = schedule.plan.work;
  const SourcePtr stored =
      partial_source(schedule.file.value().path, work.m, work.n, work.product.out_type);
  const Slots& slots = schedule.staging.out;
  const Buffer memory = allocate_host(static_cast<std::size_t>(slots.bytes()));
  Pump pump(memory.get(), slots);
  for (std::int64_t block = 0; block < schedule.blocks_resumed(); ++block) {
    progress(0);
    for (const Window& face : schedule.plan.faces_of(schedule.plan.step(block, 0).c)) {
      pump.start(
              lines_of(face, work.product.out_type, stored->info().column_major, slots.bytes_each),
              [&](const View& slot, const Window& piece) {
                stored->read(slot, piece.row, piece.col);
                verifier.observe(slot, piece.row, piece.col);
              })
          .wait([&] { progress(0); });
    }
  }
}

}  // namespace

PluginPtr verify_plugin(const Job& job, const SinkInfo& sink) {
  if (job.addend && sink.memory && job.addend->info().memory == sink.memory) {
    fail(MATMILL_UNSUPPORTED,
         "verification needs the addend after the product, but C overwrites it; pass a copy as "
         "`add`");
  }
  // A selection's collector holds its check.
  return std::make_shared<Verification>(job.selects() ? HostDemand{} : verify_memory(job));
}

double finish_check(Verifier& verifier, const Schedule& schedule, const SinkInfo& sink,
                    Device& device, const VerifyProgress& progress) {
  if (schedule.blocks_resumed() > 0) observe_resumed(schedule, verifier, progress);
  if (!sink.gpu) return verifier.finish(progress);
  const SourcePtr stored = readable_on_host(memory_source(sink.memory.value()), device);
  return verifier.finish(progress, stored.get());
}

}  // namespace mm
