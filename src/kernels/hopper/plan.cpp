#include "kernels/hopper/plan.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/hopper/tensor_map.hpp"
#include "kernels/layout.hpp"
#include "kernels/truncation.hpp"

namespace mm::hopper {
namespace {

// TMA's coordinates are 32-bit, and a tile may reach past the edge.
constexpr std::int64_t longest_side = (std::int64_t{1} << 31) - 4096;
constexpr std::int64_t most_patches = std::int64_t{1} << 30;

// Partial sums beyond this are better kept in registers, by a variant that drains.
constexpr std::int64_t most_partial_sum_bytes = std::int64_t{256} << 20;

double bytes_of(const View& view) {
  return static_cast<double>(view.rows * view.cols * distinct_matrices(view).batch) *
         static_cast<double>(size_of(view.type));
}

// `view` is (m or n) x k.
Operand place_operand(const View& view, Arena& arena) {
  if (tma_takes_rows(view)) return {view, Major::k, false};
  if (tma_takes_rows(view.transposed())) return {view.transposed(), Major::mn, false};
  // Keep the order that it has, unless lines that short would be mostly padding.
  const bool along_k =
      std::min(view.rows, view.cols) < 32 ? view.cols >= view.rows : view.runs_along_rows();
  const View source = distinct_matrices(along_k ? view : view.transposed());
  return {arena.take(view.type, source.rows, source.cols, source.batch),
          along_k ? Major::k : Major::mn, true};
}

// The rows of patches in which `slots` of them cover a square of C.
int square_band(const Shape& shape, int slots) {
  const double aspect = 1.0 * shape.tile_n * shape.cluster_n / (shape.tile_m * shape.cluster_m);
  return std::max(1, static_cast<int>(std::lround(std::sqrt(slots * aspect))));
}

double copy_seconds(const Operand& operand, const Gpu& gpu) {
  return operand.copied ? launch_seconds + 3 * bytes_of(operand.lines) / gpu.bytes_per_second : 0;
}

double product_seconds(const Shape& shape, const Problem& problem, const Gpu& gpu,
                       const Schedule& schedule) {
  // A multiprocessor does 4096 multiply-adds a cycle. Power holds the clock below its top, the more
  // so the more operand bytes a tile moves for each of them.
  const double area = shape.tile_m * shape.tile_n;
  const double slowdown =
      1.36 + 10.0 * (shape.tile_m + shape.tile_n) / area + (shape.drains ? 0.1 : 0);
  const double k_tile_cycles = area * tile_k / 4096 * slowdown;
  const bool deferred = shape.defers() && is_16_bit(problem.dst.type) && schedule.parts == 1;
  const double store_cycles = area * (!tma_takes_rows(problem.dst) ? 0.3 : deferred ? 0.02 : 0.08);
  // The power that idle multiprocessors leave in the last wave raises the clock a little.
  const int slots = gpu.processors / shape.cluster();
  const int whole_waves = ceil_div(schedule.count, slots);
  const double waves = whole_waves == 1 ? 1 : 0.6 * whole_waves + 0.4 * schedule.count / slots;
  const double computing =
      waves * (schedule.part_k_tiles * k_tile_cycles + store_cycles) / gpu.cycles_per_second;
  const double moving =
      (bytes_of(problem.a) + bytes_of(problem.b) + bytes_of(problem.dst)) / gpu.bytes_per_second;
  return 2 * launch_seconds + std::max(computing, moving);
}

}  // namespace

Plan make_plan(const Shape& shape, const Problem& problem, const Gpu& gpu,
               std::size_t workspace_limit, void* workspace) {
  Plan best{};
  const auto refuse = [&](const char* reason) {
    best.offer = {.refusal = reason};
    return best;
  };
  if (!is_16_bit(problem.type())) return refuse("it takes f16 and bf16");
  if (problem.precision == Precision::strict) return refuse("tensor cores are not strict IEEE");
  const std::int64_t down = ceil_div(problem.m(), shape.tile_m * shape.cluster_m);
  const std::int64_t across = ceil_div(problem.n(), shape.tile_n * shape.cluster_n);
  const std::int64_t patches = down * across * problem.batch();
  if (std::max({problem.m(), problem.n(), problem.k()}) > longest_side || patches > most_patches) {
    return refuse("a size is past what 32-bit coordinates reach");
  }

  Arena operands(workspace);
  best.a = place_operand(problem.a, operands);
  best.b = place_operand(problem.b.transposed(), operands);
  if (operands.used() > workspace_limit) {
    return refuse("an operand is not aligned to 16 bytes, and the workspace cannot hold a copy");
  }
  const double copying = copy_seconds(best.a, gpu) + copy_seconds(best.b, gpu);
  const int k_tiles = static_cast<int>(ceil_div(problem.k(), tile_k));
  const int slots = gpu.processors / shape.cluster();
  best.run_k_tiles = static_cast<int>(longest_tensor_sum(problem.final_type()) / tile_k);
  best.offer.refusal = "k is too long to sum on tensor cores alone";

  const auto consider = [&](int wanted_parts) {
    const int part_k_tiles = ceil_div(k_tiles, wanted_parts);
    const int parts = ceil_div(k_tiles, part_k_tiles);
    if (!shape.drains && part_k_tiles > best.run_k_tiles) return;
    Arena arena = operands;
    View sums;
    double finishing = 0;
    if (parts > 1) {
      if (patches > most_patches / parts ||
          problem.m() * problem.n() * problem.batch() > most_partial_sum_bytes / 4 / parts) {
        return;
      }
      sums = arena.take(Type::f32, problem.m(), problem.n(), problem.batch() * parts);
      finishing = launch_seconds + 2 * bytes_of(sums) / gpu.bytes_per_second;
    }
    const Schedule schedule{
        static_cast<int>(down),
        static_cast<int>(across),
        static_cast<int>(std::min<std::int64_t>(down, square_band(shape, slots))),
        parts,
        static_cast<int>(patches * parts),
        k_tiles,
        part_k_tiles};
    const double seconds = copying + product_seconds(shape, problem, gpu, schedule) + finishing;
    if (arena.used() > workspace_limit) return;
    if (best.offer.refusal == nullptr && seconds >= best.offer.seconds) return;
    best.offer = {nullptr, seconds, arena.used()};
    best.partial_sums = sums;
    best.schedule = schedule;
    best.clusters = std::min(slots, schedule.count);
  };
  // Whole; split just enough to be accurate; split to fill the GPU, or a half or quarter of it.
  consider(1);
  if (!shape.drains) consider(ceil_div(k_tiles, best.run_k_tiles));
  for (auto parts = static_cast<int>(slots / patches); parts > 1; parts /= 2) consider(parts);
  return best;
}

}  // namespace mm::hopper
