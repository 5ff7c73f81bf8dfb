// The direct kernel's tactics, costs and launch.
#include <tuple>

#include "kernels/cost.hpp"
#include "kernels/cuda.hpp"
#include "kernels/direct/direct.hpp"
#include "kernels/hopper/sums.hpp"
#include "kernels/passes.hpp"

namespace mm::direct {
namespace {

int log2_of(int count) { return std::countr_zero(static_cast<unsigned>(count)); }

struct Plan {
  Offer offer;
  hopper::Operand a;
  hopper::Operand b;
  View sums;  // If k is split into parts.
  hopper::TileGrid grid;
  int warps;
  int shared_bytes;
  bool from_registers;
};

Plan make_plan(const Problem& problem, const Tactic& tactic, void* workspace = nullptr) {
  Arena arena(workspace);
  Plan plan{};
  plan.a = hopper::place_operand(hopper::Input::half, problem.a, false, arena);
  plan.b = hopper::place_operand(hopper::Input::half, problem.b.transposed(), false, arena);
  const char* refusal =
      tactic.parts > 1 ? hopper::place_sums(problem, tactic.parts, arena, plan.sums) : nullptr;
  plan.grid = {problem, tactic, side};
  plan.warps = tactic.tile_m / side * tactic.tile_n / side * tactic.warps_k;
  plan.from_registers = tactic.warps_k == 1 && plan.grid.slices() == 1 &&
                        is_16_bit(problem.dst.type) && finishing_of(problem) == Finishing::quads &&
                        divides_into(problem.dst, 8);
  const int layers = tactic.warps_k + (tactic.cluster_k > 1 ? tactic.cluster_k : 0);
  plan.shared_bytes =
      plan.from_registers ? 0 : layers * tactic.tile_m * (tactic.tile_n + padding) * 4;
  plan.offer = {refusal, 0, arena.used(), tactic};
  return plan;
}

bool is_aligned(View lines) {
  if (lines.cols == 1) return false;
  lines.row_stride = row_pitch(lines).value_or(0);
  return divides_into(lines, 8);
}

double product_cycles(const Plan& plan, const Problem& problem, const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const Tactic& tactic = plan.offer.tactic;
  const hopper::TileGrid& grid = plan.grid;
  const View& dst = tactic.parts > 1 ? plan.sums : problem.dst;
  const double steps = ceil_div(grid.most_steps(), tactic.warps_k);
  const double each = ceil_div(grid.blocks, usable_processors(grid.ranks(), gpu));
  const int resident = most_warps / plan.warps;
  const double rounds = std::max(1.0, each / resident);

  double step = rates.direct_step;
  double line_reads = 0;
  double bytes = 0;
  for (const auto& [operand, tile] :
       {std::tie(plan.a, tactic.tile_m), std::tie(plan.b, tactic.tile_n)}) {
    const bool aligned = is_aligned(operand.lines);
    step += (aligned ? 0 : rates.direct_unaligned_step) +
            (operand.major == hopper::Major::mn ? rates.direct_turned_step : 0);
    const auto pitch = static_cast<double>(std::min<std::int64_t>(operand.lines.row_stride, 64));
    line_reads += static_cast<double>(std::min<std::int64_t>(operand.lines.rows, side)) * pitch /
                  64 * (aligned ? 1 : rates.direct_unaligned_line);
    // Memory is the slower, the shorter the runs that a block reads at a time.
    const int run = operand.major == hopper::Major::k ? side * tactic.warps_k : tile;
    bytes += bytes_of(operand.lines) *
             (1 + (run < operand.lines.cols ? rates.direct_short_run * side / run : 0));
  }
  const double entries = static_cast<double>(problem.m() * problem.n()) / grid.down / grid.across;
  const bool by_quads = finishing_of(problem) == Finishing::quads && divides_into(dst, 4);
  const double stores =
      plan.from_registers ? 0 : std::ceil(entries / (by_quads ? 4 : 1) / (32 * plan.warps));
  const double store =
      rates.direct_store + rates.direct_layer * std::max(tactic.warps_k, tactic.cluster_k);
  const double pieces =
      static_cast<double>(ceil_div(problem.m(), side) * ceil_div(problem.n(), side)) / grid.down /
      grid.across;

  const double writing =
      each * entries *
      (rates.direct_entry + partial_sectors(dst, tactic.tile_n) * rates.direct_ragged_entry);

  // What a multiprocessor has to get through, and what one block has to wait for.
  const double busy_steps = pieces * grid.most_steps();
  const double working =
      each * (rates.direct_block +
              plan.warps * (rates.direct_warp + stores * store * rates.direct_store_issue) +
              busy_steps * step);
  const double fetching = each * busy_steps * line_reads * rates.direct_line;
  const double waiting =
      rounds *
      (rates.direct_round + steps * (rates.direct_latency + rates.direct_alone * step) +
       stores * store + (plan.from_registers ? 0 : rates.direct_barrier) +
       (tactic.cluster_k > 1 ? rates.direct_cluster + rates.direct_rank * tactic.cluster_k : 0));
  const double moving = memory_cycles(
      bytes * rates.direct_traffic +
          bytes_of(dst) *
              (1 +
               rates.direct_partial_sectors *
                   partial_sectors(dst, by_quads && !plan.from_registers ? tactic.tile_n : side)),
      gpu);
  return rates.direct_start + late_start(grid.blocks, gpu) +
         rates.direct_crowding * std::min(1.0, 1.0 * grid.blocks / (gpu.processors * resident)) +
         overlapped({working + writing, fetching, waiting, moving}, rates.direct_overlap);
}

// For one arrangement of the warps over C: k in one warp, in more, in a cluster and in parts.
void add_tactics(const Problem& problem, const Gpu& gpu, int down, int across,
                 std::vector<Tactic>& list) {
  const std::int64_t steps = ceil_div(problem.k(), side);
  const std::int64_t tiles =
      ceil_div(problem.m(), side * down) * ceil_div(problem.n(), side * across) * problem.batch();
  const std::int64_t room = std::int64_t{most_warps} * gpu.processors;  // In warps.
  for (int warps_k = 1; down * across * warps_k <= most_warps && warps_k < 2 * steps;
       warps_k *= 2) {
    const int warps = down * across * warps_k;
    if (warps < 4 && (ceil_div(steps, 4) > warps_k || ceil_div(tiles, 4) > gpu.processors))
      continue;
    const auto add = [&](int cluster_k, std::int64_t parts) {
      const Tactic tactic{.tile_m = side * down,
                          .tile_n = side * across,
                          .cluster_k = cluster_k,
                          .warps_k = warps_k,
                          .parts = static_cast<int>(parts)};
      if (hopper::TileGrid::holds(problem, tactic, side)) list.push_back(tactic);
    };
    add(1, 1);
    if (warps < 4) continue;
    for (int cluster_k = 2; cluster_k <= 8 && down * across <= 2; cluster_k *= 2) {
      if (warps_k * cluster_k / 2 < steps && tiles * warps * cluster_k <= 2 * room)
        add(cluster_k, 1);
    }
    std::int64_t last = 1;
    for (const std::int64_t filling : {room / 2, room, 4 * room}) {
      const std::int64_t parts = std::min(filling / (tiles * warps), ceil_div(steps, warps_k));
      if (parts > last && warps <= 8 && steps > 32) add(1, last = parts);
    }
  }
}

class Direct final : public TacticalKernel {
 public:
  Direct()
      : TacticalKernel({.name = "direct",
                        .summary = "mma.sync straight from memory, for tiny or unaligned products",
                        .fuses = true,
                        .needs_hopper = true}) {}

  [[nodiscard]] std::vector<Offer> offers(const Problem& problem, const Gpu& gpu) const override {
    if (const char* reason = hopper::refusal(hopper::Input::half, problem)) return {{reason}};
    if (!hopper::within_reach(problem)) return {};
    std::vector<Tactic> tactics;
    for (const auto& [down, across] :
         {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {2, 4}, {1, 8}}) {
      if (ceil_div(problem.m(), side) > down / 2 && ceil_div(problem.n(), side) > across / 2)
        add_tactics(problem, gpu, down, across, tactics);
    }
    std::vector<Offer> list;
    for (const Tactic& tactic : tactics) {
      Plan plan = make_plan(problem, tactic);
      plan.offer.seconds =
          (hopper::prepare_cycles(plan.a, plan.b, gpu) + product_cycles(plan, problem, gpu) +
           (tactic.parts > 1 ? hopper::finish_cycles(problem.dst, plan.sums, tactic.parts, gpu)
                             : 0)) /
          gpu.cycles_per_second;
      list.push_back(plan.offer);
    }
    return list;
  }

  void launch(const Problem& problem, const Launch& launch) const override {
    const Tactic& tactic = launch.tactic;
    const Plan plan = make_plan(problem, tactic, launch.workspace);
    hopper::launch_prepare(plan.a, plan.b, launch.stream);
    const auto source = [](const hopper::Operand& operand) {
      return Source{hopper::lines_of(operand.lines), operand.major, is_aligned(operand.lines)};
    };
    const Problem own = tactic.parts > 1 ? into_sums(problem, plan.sums) : problem;
    Params params{{source(plan.a), source(plan.b)},
                  plan.grid,
                  log2_of(tactic.tile_m / side),
                  log2_of(tactic.tile_n / side),
                  log2_of(tactic.warps_k),
                  finishing_of(own),
                  plan.from_registers,
                  own};
    void* argument = &params;
    launch_kernel(function_for(problem.type()),
                  {plan.grid.blocks, 32 * plan.warps, static_cast<std::size_t>(plan.shared_bytes),
                   tactic.cluster_k},
                  &argument, launch.stream);
    if (tactic.parts > 1) hopper::launch_sum(problem, plan.sums, tactic.parts, launch.stream);
  }
};

}  // namespace

const Kernel& kernel() {
  static const Direct entry;
  return entry;
}

}  // namespace mm::direct
