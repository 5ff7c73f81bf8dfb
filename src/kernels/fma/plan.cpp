#include "kernels/fma/plan.hpp"

#include <algorithm>
#include <cmath>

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

double product_seconds(const Shape& shape, const Problem& problem, const Gpu& gpu,
                       const Schedule& schedule) {
  // Of a triangle, a little over half the tiles are formed.
  const std::int64_t count = schedule.needed.triangle == Triangle::both
                                 ? schedule.count
                                 : (schedule.count + schedule.count / schedule.down + 1) / 2;
  const std::int64_t jobs_each = ceil_div(count, gpu.processors);
  const auto jobs = static_cast<double>(jobs_each);
  const auto rounds = static_cast<double>(ceil_div(jobs_each, shape.resident));
  const auto steps = static_cast<double>(ceil_div(schedule.part_length, shape.depth));
  const double cycles =
      steps * (jobs * shape.step_cycles + rounds * shape.stall_cycles) + rounds * shape.job_cycles;
  const double computing = cycles / gpu.cycles_per_second;
  const double moving =
      (bytes_of(problem.a) + bytes_of(problem.b) + bytes_of(problem.dst)) / gpu.bytes_per_second;
  // The two overlap, but imperfectly when they are close: a 4-norm.
  return launch_seconds + std::sqrt(std::hypot(computing * computing, moving * moving));
}

// A thread adds an entry's parts in order, and waits for L2 once for every several of them.
double summing_seconds(const Problem& problem, const Gpu& gpu, int parts) {
  constexpr double part_cycles = 30;
  return launch_seconds + parts * (part_cycles / gpu.cycles_per_second +
                                   1.5 * bytes_of(problem.dst) / gpu.bytes_per_second);
}

}  // namespace

Plan make_plan(const Shape& shape, const Problem& problem, const Gpu& gpu,
               std::size_t workspace_limit) {
  const std::int64_t down = ceil_div(problem.m(), shape.tile_m);
  const std::int64_t across = ceil_div(problem.n(), shape.tile_n);
  const std::int64_t tiles = down * across * problem.batch();
  const std::int64_t steps = ceil_div(problem.k(), shape.depth);

  const auto split = [&](std::int64_t wanted_parts) {
    const std::int64_t part_steps = ceil_div(steps, wanted_parts);
    const int parts = static_cast<int>(ceil_div(steps, part_steps));
    Plan plan{.offer = {},
              .schedule = {shape.tile_m, shape.tile_n, parts, down, across, tiles * parts,
                           problem.k(), part_steps * shape.depth, problem.needed}};
    plan.offer.seconds = product_seconds(shape, problem, gpu, plan.schedule);
    if (parts > 1) {
      Arena arena;
      take_partial_sums(arena, problem.dst, parts);
      plan.offer.workspace_bytes = arena.used();
      plan.offer.seconds += summing_seconds(problem, gpu, parts);
    }
    return plan;
  };

  // The candidates do not depend on the limit, which only rules some out.
  Plan best = split(1);
  const auto consider = [&](std::int64_t parts) {
    if (parts < 2) return;
    const Plan plan = split(parts);
    if (plan.offer.workspace_bytes <= workspace_limit && plan.offer.seconds < best.offer.seconds) {
      best = plan;
    }
  };
  for (std::int64_t jobs_each = 1; jobs_each <= most_jobs_each; ++jobs_each) {
    consider(jobs_each * gpu.processors / tiles);
  }
  for (std::int64_t parts = gpu.processors / tiles / 2; parts > 1; parts /= 2) consider(parts);
  return best;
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
