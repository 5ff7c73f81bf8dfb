#include "stream/plan/forecast.hpp"

#include <algorithm>

#include "stream/plan/model.hpp"
#include "stream/transfer/cache.hpp"

namespace mm {

Forecast forecast(const Schedule& schedule, const DeviceInfo& device) {
  const Plan& plan = schedule.plan;
  const Workload& work = plan.work;
  if (schedule.blocks_resumed() == plan.blocks()) return {};
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double left = 1 - real(schedule.blocks_resumed()) / real(plan.blocks());
  const Speeds speeds = speeds_of(device, work.product_type(), work.product.precision);
  const Estimate time = estimate(plan, speeds);
  const Product& product = work.product;
  const double result_bytes = work.reduction
                                  ? real(plan.reduced_rows()) * real(work.reduction->download_bytes)
                                  : real(work.m) * real(work.n) * real(size_of(product.out_type));

  Forecast result{
      .uploaded_bytes = left * time.staged_bytes,
      .seconds = shared_seconds(plan, speeds, schedule.topology, schedule.blocks_resumed())};
  if (work.k > 0) {
    const Caching caching = caching_of(plan);
    result.read_bytes =
        real(product.a->info().file_bytes) * caching.a.readings(plan.passes_over_a()) +
        real(product.b->info().file_bytes) * caching.b.readings(plan.passes_over_b());
  }
  if (product.addend) result.read_bytes += real(product.addend->info().file_bytes);
  result.read_bytes *= left;
  if (work.c.route == Route::staged) result.downloaded_bytes = left * result_bytes;
  if (schedule.file) result.written_bytes = left * result_bytes;
  if (schedule.file && work.reduction) {
    result.written_bytes += real(work.m) * real(work.reduction->file_bytes);
  }
  if (schedule.blocks_resumed() == 0 || work.reduction) result.disk_bytes = result.written_bytes;

  if (std::max(time.load_seconds, time.store_seconds) > time.compute_seconds) {
    result.bound = time.load_seconds > time.store_seconds ? "input" : "output";
  }
  return result;
}

}  // namespace mm
