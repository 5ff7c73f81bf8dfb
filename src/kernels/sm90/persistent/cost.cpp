// The cost model of the persistent kernel.
#include "kernels/sm90/persistent/plan.hpp"

#include "kernels/common/cost.hpp"
#include "kernels/sm90/limits.hpp"
#include "kernels/sm90/tensor_map.hpp"

namespace mm::sm90 {
namespace {

// One k-tile of one block.
struct Step {
  double multiplying;
  double loading;
  double energy;
};

Step step_of(const Shape& shape, const Plan& plan, const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const int products = 2 * plan.planes - 1;
  const double tensor = 64.0 * shape.tile_m * shape.tile_n / gpu.architecture->peaks.tensor_16_bit;
  // With these, every k-tile waits for a pass through the registers.
  const bool stalls = (shape.summation == Summation::promoted && shape.input != Input::half) ||
                      shape.store == Store::transposed;
  const bool odd_strips = plan.b.major == Major::mn && shape.tile_n % 64 != 0;
  const double lines = plan.planes * (line_reads(plan.a, shape.tile_m) / plan.cluster.n +
                                      line_reads(plan.b, shape.tile_n) / plan.cluster.m *
                                          (odd_strips ? rates.persistent_strip_slowdown : 1));
  const double busy = 1.0 * plan.clusters * plan.cluster.size() / gpu.processors;
  const double mma_energy =
      tensor * rates.mma_energy + (shape.tile_m + shape.tile_n) * rates.shared_energy;
  // Once power limits the clock, what idle tensor cores save goes into a faster one.
  const double lags = products * tensor * plan.schedule.slice_k_tiles *
                      ceil_div(plan.schedule.count, plan.clusters) / rates.power_lag;
  const double wide_hi_lo = rates.persistent_wide_hi_lo / (1 + lags * lags);
  if (shape.unaligned_a) {
    return {rates.unaligned_k_tile + rates.unaligned_tensor * tensor +
                (plan.a.major == Major::k ? rates.unaligned_conflicts : 0),
            lines * line_bytes / std::min(rates.port_bytes, rates.cache_bytes / busy), 0};
  }
  return {
      products * tensor + (stalls ? rates.promotion : 0) +
          (products > 1 && !shape.sums_lo_apart() ? wide_hi_lo : 0) +
          (shape.tile_m * shape.tile_n <= 128 * 128 && products == 1 ? rates.persistent_small_k_tile
                                                                     : 0),
      lines * line_bytes / std::min(rates.port_bytes, rates.cache_bytes / busy) *
          (shape.stages < 4 ? rates.persistent_shallow_slowdown : 1),
      products * mma_energy * (shape.input == Input::tf32 ? rates.tf32_energy : 1) +
          lines * rates.cache_energy};
}

// The way of one tile to dst.
struct Output {
  double exposed;  // While the tensor cores wait.
  double hidden;   // During the next tile.
  double last;     // At the kernel's end.
  double traffic;  // The bytes that it costs the memory.
};

Output output_of(const Shape& shape, const Plan& plan, const Problem& problem, const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const bool swapped = plan.stores_swapped;
  const View dst = swapped ? problem.dst.transposed() : plan.split.target(problem);
  const double area = shape.tile_m * shape.tile_n;
  const auto size = static_cast<double>(size_of(dst.type));
  const double entries =
      plan.filters
          ? 0
          : std::min(area, bytes_of(dst) / size / plan.schedule.count / plan.cluster.size());
  const bool by_rows = shape.store == Store::rows;
  const bool by_lanes = !by_rows && !tma_takes_rows(dst);
  const bool scatters = shape.store == Store::tma && !dst.runs_along_rows() && dst.cols > 1;
  const double lanes = !by_lanes  ? 0
                       : scatters ? rates.persistent_scattered_entry
                                  : rates.persistent_lane_entry;
  const double sending = entries * (size * rates.persistent_byte + lanes);
  // Consumers that take turns with hi and lo have no time to spare for a held tile.
  const double room = shape.input == Input::hi_lo || swapped ? 0 : shape.held_chunks() * line_bytes;
  const double held = by_rows ? 1 : std::min(1.0, room / (size * shape.tile_n));
  const std::int64_t width = by_rows    ? std::int64_t{shape.tile_n} * plan.cluster.n
                             : by_lanes ? 32
                                        : line_bytes / size_of(dst.type);
  const double exposed =
      shape.store == Store::transposed ? area * rates.persistent_lane_entry : (1 - held) * sending;
  return {(shape.unaligned_a ? rates.unaligned_tile : rates.persistent_tile) +
              area * rates.epilogue_entry + exposed,
          held * sending,
          entries *
              (size * (swapped ? rates.persistent_last_swapped_byte : rates.persistent_last_byte) +
               lanes),
          entries * size * write_amplification(dst, width, gpu)};
}

double product_cycles(const Shape& shape, const Plan& plan, const Problem& problem,
                      const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const Schedule& schedule = plan.schedule;
  const Step step = step_of(shape, plan, gpu);
  const Output output = output_of(shape, plan, problem, gpu);
  const double tiles = 1.0 * schedule.count * plan.cluster.size();
  const int waves = ceil_div(schedule.count, plan.clusters);
  const double k_tiles = schedule.slice_k_tiles;

  const double tile = overlapped(
      {k_tiles * step.multiplying, k_tiles * step.loading, output.hidden}, rates.pipeline_overlap);
  // Accumulators go to the L2 cache and back while the tensor cores wait.
  const int spills = shape.summation == Summation::spilled ? plan.runs() - 1 : 0;
  const double spilling = 8.0 * spills * shape.tile_m * shape.tile_n / rates.cache_bytes;
  // In ping-pong, half as many warps store a tile, but each consumer has only every other one.
  const double computing = shape.ping_pong
                               ? tile + (waves - 1) * std::max(tile, tile / 2 + output.exposed)
                               : waves * (tile + spilling) + (waves - 1) * output.exposed;
  const double moving =
      memory_cycles(bytes_of(plan.a.lines) + bytes_of(plan.b.lines) + tiles * output.traffic, gpu);
  const double contending =
      rates.contended_line * waves * k_tiles *
      std::max(crowding(plan.a) * std::min(schedule.tiles.across, plan.clusters),
               crowding(plan.b) * std::min(schedule.tiles.down, plan.clusters));
  // Idle multiprocessors take no energy.
  const double powering =
      tiles / gpu.processors * k_tiles * step.energy + moving * rates.memory_energy;
  return rates.persistent_start + output.last +
         overlapped({computing, moving, contending, powering}, rates.memory_overlap);
}

}  // namespace

double plan_seconds(const Shape& shape, const Plan& plan, const Problem& problem, const Gpu& gpu) {
  return (prepare_cycles(plan.a, plan.b, gpu) + product_cycles(shape, plan, problem, gpu) +
          plan.split.cycles(problem, gpu)) /
         gpu.cycles_per_second;
}

}  // namespace mm::sm90
