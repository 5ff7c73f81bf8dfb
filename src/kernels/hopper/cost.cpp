#include "kernels/hopper/cost.hpp"

#include <algorithm>

#include "kernels/hopper/tensor_map.hpp"

namespace mm::hopper {
namespace {

double bytes_of(const View& view) {
  return static_cast<double>(view.rows * view.cols * distinct_matrices(view).batch) *
         static_cast<double>(size_of(view.type));
}

// In cycles of the top clock.
double k_tile_cycles(const Shape& shape, int pieces) {
  // A multiprocessor does 32 cells of a tile's k-tile a cycle. Power holds the clock below its top,
  // the more so the more operand bytes a tile moves for each of them.
  const double area = shape.tile_m * shape.tile_n;
  const double slowdown =
      1.29 + 10.0 * (shape.tile_m + shape.tile_n) / area + (shape.drains ? 0.05 : 0);
  const double multiplying = (pieces == 2 ? 3 : 1) * area / 32 * slowdown;
  // The L2 cache gives each about 42 bytes a cycle.
  const int lines = shape.tile_m / shape.cluster_n + shape.tile_n / shape.cluster_m;
  return std::max(multiplying, pieces * lines * line_bytes / 42.0);
}

}  // namespace

double passes_seconds(const Shape& shape, const Plan& plan, const Gpu& gpu) {
  double launches = plan.schedule.parts > 1 ? 1 : 0;
  double bytes = 2 * launches * bytes_of(plan.partial_sums);
  for (const Operand* operand : {&plan.a, &plan.b}) {
    if (!operand->copied) continue;
    launches += 1;
    bytes += 3 * bytes_of(operand->lines);
  }
  if (shape.input == Input::pieces) {
    launches += 5;
    for (const split::Side* side : {&plan.cut.a, &plan.cut.b}) {
      bytes += 1.75 * bytes_of(side->vectors) + bytes_of(side->pieces);
    }
  }
  return launches * launch_seconds + bytes / gpu.bytes_per_second;
}

double product_seconds(const Shape& shape, const Plan& plan, const Problem& problem,
                       const Gpu& gpu) {
  const Schedule& schedule = plan.schedule;
  const bool in_pieces = shape.input == Input::pieces;
  const bool deferred = shape.defers() && is_16_bit(problem.dst.type) && schedule.parts == 1;
  const double store_cycles = shape.tile_m * shape.tile_n *
                              (shape.turns_a                  ? 0.12
                               : !tma_takes_rows(problem.dst) ? 0.15
                               : deferred                     ? 0.02
                                                              : 0.08);
  const double tile_cycles =
      schedule.part_k_tiles * k_tile_cycles(shape, in_pieces ? plan.cut.pieces : 1) + store_cycles;
  // The power that idle multiprocessors leave in the last wave raises the clock a little.
  const int whole_waves = ceil_div(schedule.count, plan.clusters);
  const double waves = 0.75 * whole_waves + 0.25 * schedule.count / plan.clusters;
  const double bytes = bytes_of(plan.a.lines) + bytes_of(plan.b.lines) + bytes_of(problem.dst);
  const double computing = waves * tile_cycles / gpu.cycles_per_second;
  const double moving = bytes / (0.92 * gpu.bytes_per_second);
  // The two never overlap perfectly.
  return 2 * launch_seconds + std::max(computing, moving) + 0.1 * std::min(computing, moving);
}

}  // namespace mm::hopper
