#include "kernels/fma/plan.hpp"

#include <algorithm>

#include "kernels/cost.hpp"

namespace mm::fma {
namespace {

// A split that gives each multiprocessor more jobs than this evens out too little to pay.
constexpr std::int64_t most_jobs_each = 8;

View take_partial_sums(Arena& arena, const View& dst, int parts) {
  const std::int64_t batch = dst.batch * parts;
  return dst.runs_along_rows() ? arena.take(dst.type, dst.rows, dst.cols, batch)
                               : arena.take(dst.type, dst.cols, dst.rows, batch).transposed();
}

double product_cycles(const Shape& shape, const Problem& problem, const Gpu& gpu,
                      const Schedule& schedule) {
  const Rates& rates = *gpu.rates;
  // Of a triangle, a little over half the tiles are formed.
  const std::int64_t count = schedule.needed.triangle == Triangle::both
                                 ? schedule.count
                                 : (schedule.count + schedule.count / schedule.down + 1) / 2;
  const std::int64_t jobs_each = ceil_div(count, gpu.processors);
  const auto jobs = static_cast<double>(jobs_each);
  const auto rounds = static_cast<double>(ceil_div(jobs_each, shape.resident));
  const auto steps = static_cast<double>(ceil_div(schedule.part_length, shape.depth));
  const double computing =
      steps * (jobs * shape.step_cycles + rounds * shape.stall_cycles) + rounds * shape.job_cycles;
  const double moving = memory_cycles(
      bytes_of(problem.a) + bytes_of(problem.b) + schedule.parts * bytes_of(problem.dst), gpu);
  return shape.start_cycles +
         overlapped({computing, rates.fma_traffic * moving}, rates.fma_overlap);
}

// A thread adds an entry's parts in order, and waits for L2 once for every several of them.
double summing_cycles(const Problem& problem, const Gpu& gpu, int parts) {
  const Rates& rates = *gpu.rates;
  const auto entries = static_cast<double>(problem.m() * problem.n() * problem.batch());
  return rates.fma_sum_start + rates.fma_sum_entry * entries / gpu.processors +
         parts * (rates.fma_sum_part +
                  memory_cycles(rates.fma_sum_traffic * bytes_of(problem.dst), gpu));
}

}  // namespace

Schedule make_schedule(const Shape& shape, const Problem& problem, std::int64_t most_parts) {
  const std::int64_t down = ceil_div(problem.m(), shape.tile_m);
  const std::int64_t across = ceil_div(problem.n(), shape.tile_n);
  const std::int64_t steps = ceil_div(problem.k(), shape.depth);
  const int parts = static_cast<int>(ceil_div(steps, ceil_div(steps, most_parts)));
  return {shape.tile_m,  shape.tile_n,
          parts,         down,
          across,        down * across * problem.batch() * parts,
          problem.k(),   ceil_div(steps, parts) * shape.depth,
          problem.needed};
}

std::vector<Offer> offers(const Shape& shape, const Problem& problem, const Gpu& gpu) {
  std::vector<Offer> list;
  const auto consider = [&](std::int64_t most_parts) {
    if (most_parts < 1) return;
    const Schedule schedule = make_schedule(shape, problem, most_parts);
    const Tactic tactic{.parts = schedule.parts};
    if (std::ranges::count(list, tactic, &Offer::tactic) > 0) return;
    double cycles = product_cycles(shape, problem, gpu, schedule);
    Arena arena;
    if (schedule.parts > 1) {
      take_partial_sums(arena, problem.dst, schedule.parts);
      cycles += summing_cycles(problem, gpu, schedule.parts);
    }
    list.push_back({nullptr, cycles / gpu.cycles_per_second, arena.used(), tactic});
  };
  consider(1);
  const std::int64_t tiles = make_schedule(shape, problem, 1).count;
  for (std::int64_t jobs_each = 1; jobs_each <= most_jobs_each; ++jobs_each) {
    consider(jobs_each * gpu.processors / tiles);
  }
  for (std::int64_t parts = gpu.processors / tiles / 2; parts > 1; parts /= 2) consider(parts);
  return list;
}

std::size_t claimed_bytes(const Schedule& schedule, int resident, std::size_t needed,
                          const Gpu& gpu) {
  constexpr std::size_t hopper_bytes = std::size_t{228} * 1024;
  const std::int64_t each = ceil_div(schedule.count, gpu.processors);
  if (gpu.capability != 90 || each >= resident) return needed;
  return std::max(needed, hopper_bytes / static_cast<std::size_t>(each + 1));
}

View partial_sums(const View& dst, int parts, void* workspace) {
  Arena arena(workspace);
  return take_partial_sums(arena, dst, parts);
}

bool has_aligned_rows(const View& view) {
  return view.col_stride == 1 && view.row_stride % 4 == 0 && view.batch_stride % 4 == 0 &&
         reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0;
}

}  // namespace mm::fma
