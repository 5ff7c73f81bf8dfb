#include "kernels/hopper/cost.hpp"

#include "kernels/cost.hpp"
#include "kernels/hopper/sums.hpp"
#include "kernels/hopper/tensor_map.hpp"

namespace mm::hopper {
namespace {

double input_slowdown(const Shape& shape, const Rates& rates) {
  switch (shape.input) {
    case Input::tf32: return rates.hopper_tf32_slowdown;
    case Input::pieces: return rates.hopper_pieces_slowdown;
    case Input::fp8: return rates.hopper_fp8_slowdown;
    case Input::int8: return rates.hopper_int8_slowdown;
    default:
      return 1 + (shape.whole_rows   ? rates.hopper_rows_slowdown
                  : shape.alternates ? rates.hopper_alternating_slowdown
                  : shape.drains     ? rates.hopper_drain_slowdown
                                     : 0);
  }
}

double small_step(const Shape& shape, Cluster cluster, const Rates& rates) {
  return rates.hopper_small_step + shape.tile_m * rates.hopper_row_read +
         (cluster.m > cluster.n ? rates.hopper_column_step : 0) +
         (shape.tile_m == 64 && cluster.size() > 1 ? rates.hopper_low_step : 0);
}

double cut_cycles(const split::Cut& cut, const Gpu& gpu) {
  double bytes = 0;
  for (const split::Side* side : {&cut.a, &cut.b}) {
    bytes += gpu.rates->cut_traffic * bytes_of(side->vectors) + bytes_of(side->pieces);
  }
  return gpu.rates->cut_start + memory_cycles(cut.shared ? bytes / 2 : bytes, gpu);
}

double product_cycles(const Shape& shape, const Plan& plan, const Problem& problem,
                      const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const Schedule& schedule = plan.schedule;
  const bool swapped = plan.offer.tactic.swapped && plan.finishes;
  const View dst = !plan.finishes ? plan.sums : swapped ? problem.dst.transposed() : problem.dst;
  const int pieces = shape.input == Input::pieces ? plan.cut.pieces : 1;
  const double area = shape.tile_m * shape.tile_n;
  const double tiles = 1.0 * schedule.count * plan.cluster.size();
  const double busy = 1.0 * plan.clusters * plan.cluster.size() / gpu.processors;

  // A multiprocessor does 32 cells of a k-tile a cycle, if shared memory keeps up.
  const double products = (2 * pieces - 1) * input_slowdown(shape, rates);
  const double sides = shape.tile_m + shape.tile_n;
  const bool odd_strips = plan.b.major == Major::mn && shape.tile_n % 64 != 0;
  const double lines = pieces * (line_reads(plan.a, shape.tile_m) / plan.cluster.n +
                                 line_reads(plan.b, shape.tile_n) / plan.cluster.m *
                                     (odd_strips ? 1 + rates.hopper_odd_strips : 1));
  const double multiplying =
      products * (area / 32 * rates.hopper_slowdown + sides * rates.hopper_side) +
      (shape.drains && shape.input != Input::half ? rates.hopper_turn : 0) +
      (shape.tile_k() == 128 && shape.tile_n == 64 ? rates.hopper_narrow_byte_step : 0) +
      (shape.is_small() ? small_step(shape, plan.cluster, rates) : 0);
  const double turned = (plan.a.major == Major::mn ? shape.tile_m : 0) +
                        (plan.b.major == Major::mn ? round_up(shape.tile_n, 64) : 0);
  const double loading = lines * line_bytes / std::min(rates.port_bytes, rates.cache_bytes / busy) *
                             (shape.stages < 4 ? 1 + rates.hopper_shallow_loading : 1) +
                         turned * rates.hopper_turned_line;

  const auto size = static_cast<double>(size_of(dst.type));
  const bool by_lanes = !shape.whole_rows && !tma_takes_rows(dst);
  // Consumers that take turns with pieces have no time to spare for a held tile.
  const double room =
      shape.input == Input::pieces || swapped ? 0 : shape.held_chunks() * line_bytes;
  const double held = shape.whole_rows ? 1 : std::min(1.0, room / (size * shape.tile_n));
  const double entry = shape.whole_rows ? rates.hopper_row_entry
                       : by_lanes       ? rates.hopper_lane_entry
                       : swapped        ? rates.hopper_swapped_entry
                                        : 0;
  const double written = plan.screens ? 0 : std::min(bytes_of(dst), tiles * area * size);
  const double entries = written / size / tiles;
  const double between =
      rates.hopper_tile +
      (shape.turns_a ? area * rates.hopper_turned_entry
                     : area * rates.hopper_held_entry +
                           (1 - held) * entries * (size * rates.hopper_unheld_byte + entry));
  const double sending = held * entries * (size * rates.hopper_held_byte + entry);
  const double tile =
      overlapped({schedule.part_k_tiles * multiplying, schedule.part_k_tiles * loading, sending},
                 rates.hopper_overlap);
  const int waves = ceil_div(schedule.count, plan.clusters);
  // Sums go to the L2 cache and back while the tensor cores wait.
  const double parking = shape.parks ? (plan.runs() - 1) * 8 * area / rates.cache_bytes : 0;
  // Consumers that alternate are half as many for each tile, but store it during the next.
  const double storing = rates.hopper_alternating_store * between;
  const double computing = shape.alternates
                               ? tile + rates.hopper_alternating_last * storing +
                                     (waves - 1) * overlapped({tile, (tile + storing) / 2},
                                                              rates.hopper_alternating_overlap)
                               : waves * (tile + parking) + (waves - 1) * between;

  const double partial =
      partial_sectors(dst, shape.whole_rows ? std::int64_t{shape.tile_n} * plan.cluster.n
                           : by_lanes       ? 32
                                            : line_bytes / size_of(dst.type));
  const double moving =
      memory_cycles(read_bytes(plan.a, gpu) + read_bytes(plan.b, gpu) +
                        written * ((shape.alternates ? rates.hopper_alternating_write : 1) +
                                   rates.hopper_partial_sectors * partial),
                    gpu) *
      (1 + rates.idle_traffic * (1 - tiles / waves / gpu.processors) +
       (shape.stages < 4 ? rates.hopper_shallow_traffic : 0));
  const double crowded =
      rates.hopper_crowding * waves * schedule.part_k_tiles *
      std::max(crowding(plan.a) * std::min(schedule.patches.across, plan.clusters),
               crowding(plan.b) * std::min(schedule.patches.down, plan.clusters));
  // The time in which the card may spend the energy that all of it takes. Idle multiprocessors take
  // none.
  const double powering =
      tiles / gpu.processors * schedule.part_k_tiles *
          (products * (area / 32 * rates.hopper_cell_energy + sides * rates.hopper_side_energy) +
           lines * rates.hopper_line_energy) +
      moving * rates.hopper_memory_energy;
  return rates.hopper_start + (busy > 0.5 ? rates.hopper_alone_start : 0) +
         (plan.cluster.size() - 1) * rates.hopper_cluster_start +
         entries *
             (size * rates.hopper_last_byte * (swapped ? rates.hopper_swapped_last : 1) + entry) +
         overlapped({computing, moving, crowded, powering}, rates.hopper_whole_overlap);
}

}  // namespace

double plan_seconds(const Shape& shape, const Plan& plan, const Problem& problem, const Gpu& gpu) {
  const double before = shape.input == Input::pieces ? cut_cycles(plan.cut, gpu)
                                                     : prepare_cycles(plan.a, plan.b, gpu);
  const double after =
      plan.finishes ? 0 : finish_cycles(problem.dst, plan.sums, plan.schedule.parts, gpu);
  return (before + product_cycles(shape, plan, problem, gpu) + after) / gpu.cycles_per_second;
}

}  // namespace mm::hopper
