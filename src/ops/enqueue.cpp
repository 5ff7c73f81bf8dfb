#include "ops/enqueue.hpp"

#include "ops/gram/mirror.hpp"
#include "ops/gram/plugin.hpp"
#include "ops/plugins.hpp"
#include "stream/execute/executor.hpp"
#include "stream/execute/one_stream.hpp"
#include "stream/execute/products.hpp"
#include "stream/plan/planner.hpp"

namespace mm {
namespace {

constexpr std::int64_t usual_workspace = 4'000'000'000;

// Planning takes longer than a small job, so one that needs no more than this is not cut up. A
// fused job forms no C, and gains nothing from blocks at any size.
constexpr std::int64_t small_bytes = 256'000'000;

class Unwritten final : public Writer {
 public:
  void write(const View& /*piece*/, std::int64_t /*row*/, std::int64_t /*col*/) override {
    fail(MATMILL_INTERNAL_ERROR, "a job that only enqueues brought its result to the host");
  }
  void finish_block(const Window& /*block*/) override {}
  void commit() override {}
};

Plan plan_within(const Workload& given, const Device& device, std::int64_t limit) {
  const Workload& work = fuses_within(given, limit) ? *given.fused : given;
  const auto wanted = [&](const Plan& plan) { return workspace_wanted(plan, device); };
  if (std::max({work.m, work.n, work.k}) <= max_plan_side) {
    Plan whole{work, work.m, work.n, std::max<std::int64_t>(work.k, 1)};
    if (whole.device_bytes() <= (work.fused_kernel != nullptr ? limit : small_bytes)) {
      whole.workspace_bytes = wanted(whole);
      if (whole.device_bytes() <= limit) return whole;
    }
  }
  if (const std::int64_t least = smallest_device_bytes(work); least > limit) {
    fail(MATMILL_BUDGET_TOO_SMALL, "the job needs {} bytes of GPU memory, but can have only {}",
         least, limit);
  }
  return make_plan(work, speeds_of(device.info(), work.product_type(), work.product.precision),
                   limit, wanted);
}

// What the executor would make of a small, plain Gram matrix, which takes less time than its
// planning.
std::optional<Outcome> enqueue_leaf(const Job& job, const Sink& sink, Device& device,
                                    const Request& request) {
  const bool plain = job.gram && !job.rescales() && !job.selects() && !job.addend &&
                     job.alpha.imag == 0 && job.multiplies();
  if (!plain || job.m() > largest_leaf(device.info()) || job.a->info().type != job.type ||
      !is_output_of(job.type, job.out_type)) {
    return std::nullopt;
  }
  const View a = job.a->info().memory.value();
  const View c = sink.info().memory.value();
  const Choice choice = device.product(normalized({.a = a,
                                                   .b = a.adjoint(),
                                                   .addend = c,
                                                   .dst = c,
                                                   .alpha = job.alpha,
                                                   .precision = job.precision,
                                                   .needed = {Triangle::upper}}),
                                       request);
  enqueue(*device.queue_on(request.stream), Mirror{c});
  return Outcome{.kernel = choice.kernel, .blocks = 1, .gpu_bytes_peak = choice.workspace_bytes};
}

}  // namespace

Outcome enqueue_job(const Job& job, const Sink& sink, Device& device, const Request& request) {
  if (job.m() == 0 || job.n() == 0) return {};
  if (const std::optional<Outcome> done = enqueue_leaf(job, sink, device, request)) return *done;
  const Workload work = workload_of(job, sink.info(), device.info(), false);
  auto limit = static_cast<std::int64_t>(std::min<std::size_t>(request.workspace_limit, INT64_MAX));
  if (request.workspace_limit == SIZE_MAX) limit = usual_workspace;
  for (;;) {
    const Plan plan = plan_within(work, device, limit);
    const std::int64_t bytes = plan.device_bytes();
    Buffer memory = bytes > 0 ? device.lease(static_cast<std::size_t>(bytes), request) : Buffer();
    if (bytes > 0 && !memory) {
      limit = bytes / 2;
      continue;
    }
    OneStream stream(device, request.stream, memory.get());
    Unwritten writer;
    const Execution execution = execute(plan, {}, stream, sink.info(), writer, Progress());
    return {.kernel = execution.kernel,
            .blocks = plan.blocks(),
            .gpu_bytes_peak = static_cast<std::uint64_t>(bytes),
            .selected = job.m() * job.top_k};
  }
}

}  // namespace mm
