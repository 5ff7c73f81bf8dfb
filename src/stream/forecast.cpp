#include "stream/forecast.hpp"

#include <algorithm>

#include "core/pick.hpp"
#include "stream/cache.hpp"
#include "stream/model.hpp"

namespace mm {

Forecast forecast(const Job& job, const Schedule& schedule, const DeviceInfo& device) {
  const Plan& plan = schedule.plan;
  const Workload& work = plan.work;
  if (schedule.blocks_resumed() == plan.blocks()) return {};
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double left = 1 - real(schedule.blocks_resumed()) / real(plan.blocks());
  const Speeds speeds = speeds_of(device, job.product_type(), job.precision);
  const Estimate time = estimate(plan, speeds);
  const double picks = real(work.m) * real(work.top_k);  // A threshold's cannot be foreseen.
  const double result_bytes = work.selects()
                                  ? picks * sizeof(Pick)
                                  : real(work.m) * real(work.n) * real(size_of(work.out_type));

  Forecast result{
      .uploaded_bytes = left * time.staged_bytes,
      .seconds = shared_seconds(plan, speeds, schedule.company, schedule.blocks_resumed())};
  if (work.k > 0) {
    const Caching caching = caching_of(plan);
    result.read_bytes = real(job.a->info().file_bytes) * caching.a.readings(plan.passes_over_a()) +
                        real(job.b->info().file_bytes) * caching.b.readings(plan.passes_over_b());
  }
  if (job.addend) result.read_bytes += real(job.addend->info().file_bytes);
  result.read_bytes *= left;
  if (work.c.route == Route::staged) result.downloaded_bytes = left * result_bytes;
  if (schedule.file) result.written_bytes = left * result_bytes;
  if (schedule.file) result.written_bytes += picks * real(8 + size_of(job.value_type));
  if (schedule.blocks_resumed() == 0 || work.selects()) result.disk_bytes = result.written_bytes;

  if (std::max(time.load_seconds, time.store_seconds) > time.compute_seconds) {
    result.bound = time.load_seconds > time.store_seconds ? "input" : "output";
  }
  return result;
}

}  // namespace mm
