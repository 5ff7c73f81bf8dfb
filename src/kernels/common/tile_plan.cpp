#include "kernels/common/tile_plan.hpp"

#include <algorithm>

#include "kernels/common/cost.hpp"
#include "kernels/common/reducer.hpp"

namespace mm::tile_plan {
namespace {

// A split that gives each multiprocessor more jobs than this evens out too little to pay.
constexpr std::int64_t most_jobs_each = 8;

double product_cycles(const Shape& shape, const Problem& problem, const Gpu& gpu,
                      const Schedule& schedule) {
  const Rates& rates = *gpu.rates;
  // Of a triangle, a little over half the tiles are formed.
  const std::int64_t count = schedule.needed.triangle == Triangle::both
                                 ? schedule.count
                                 : (schedule.count + schedule.count / schedule.down + 1) / 2;
  const std::int64_t jobs_each = ceil_div(count, gpu.processors);
  const auto steps = static_cast<double>(ceil_div(schedule.slice_length, shape.depth));
  const double outputs = schedule.slices > 1 ? schedule.slices * rates.job_partial_slowdown
                                             : write_amplification(problem.dst, shape.tile_n, gpu);
  const double bytes = bytes_of(problem.a) + bytes_of(problem.b) + outputs * bytes_of(problem.dst);
  // A round of jobs that are resident together. A short last one cannot keep the memory busy.
  const auto round = [&](std::int64_t count_each) {
    const auto jobs = static_cast<double>(count_each);
    const double computing = steps * (jobs * shape.step_cycles + shape.stall_cycles) +
                             rates.job_start + shape.store_cycles;
    const double traffic = memory_cycles(bytes * jobs / static_cast<double>(jobs_each), gpu);
    return overlapped({computing, traffic}, shape.overlap) + (jobs - 1) * shape.crowding_cycles;
  };
  const std::int64_t full = (jobs_each - 1) / shape.resident;
  return static_cast<double>(full) * round(shape.resident) +
         round(jobs_each - full * shape.resident);
}

}  // namespace

Schedule make_schedule(const Shape& shape, const Problem& problem, std::int64_t most_slices) {
  const std::int64_t down = ceil_div(problem.m(), shape.tile_m);
  const std::int64_t across = ceil_div(problem.n(), shape.tile_n);
  const std::int64_t steps = ceil_div(problem.k(), shape.depth);
  const int slices = static_cast<int>(ceil_div(steps, ceil_div(steps, most_slices)));
  return {shape.tile_m,  shape.tile_n,
          slices,        down,
          across,        down * across * problem.batch() * slices,
          problem.k(),   ceil_div(steps, slices) * shape.depth,
          problem.needed};
}

std::vector<Tactic> tactics(const Shape& shape, const Problem& problem, const Gpu& gpu,
                            bool swapped) {
  std::vector<Tactic> list;
  const auto consider = [&](std::int64_t most_slices) {
    if (most_slices < 1) return;
    const int slices = make_schedule(shape, problem, most_slices).slices;
    if (std::ranges::count(list, slices, &Tactic::slices) == 0)
      list.push_back({.slices = slices, .swapped = swapped});
  };
  consider(1);
  const std::int64_t tiles = make_schedule(shape, problem, 1).count;
  for (std::int64_t jobs_each = 1; jobs_each <= most_jobs_each; ++jobs_each) {
    consider(jobs_each * gpu.processors / tiles);
  }
  for (std::int64_t slices = gpu.processors / tiles / 2; slices > 1; slices /= 2) consider(slices);
  return list;
}

Offer offer(const Shape& shape, const Problem& problem, const Gpu& gpu, Tactic tactic) {
  const Schedule schedule = make_schedule(shape, problem, tactic.slices);
  tactic.slices = schedule.slices;
  Arena arena;
  const SplitK split(problem, schedule.slices, arena);
  if (split.refusal != nullptr) return {split.refusal};
  const double cycles = product_cycles(shape, problem, gpu, schedule) + split.cycles(problem, gpu);
  return {nullptr, cycles / gpu.cycles_per_second, arena.used(), std::move(tactic)};
}

std::size_t claimed_bytes(const Schedule& schedule, int resident, std::size_t needed,
                          const Gpu& gpu) {
  const std::int64_t each = ceil_div(schedule.count, gpu.processors);
  // Only with dependent launch does a kernel start while another runs.
  if (!gpu.architecture->wgmma || each >= resident) return needed;
  return std::max(needed, static_cast<std::size_t>(gpu.shared_bytes / (each + 1)));
}

}  // namespace mm::tile_plan
