// The gemv kernel's tactics, costs and launch.
#include "kernels/cost.hpp"
#include "kernels/cuda.hpp"
#include "kernels/gemv/gemv.hpp"
#include "kernels/hopper/sums.hpp"
#include "kernels/passes.hpp"

namespace mm::gemv {
namespace {

constexpr int resident_warps = 2 * most_warps;

bool runs_along_k(const View& b) { return b.rows > 1 && b.row_stride == 1; }

struct Plan {
  Offer offer;
  View sums;  // If k is split into parts.
  hopper::TileGrid grid;
  int warps;
};

Plan make_plan(const Problem& problem, const Tactic& tactic, void* workspace = nullptr) {
  Arena arena(workspace);
  Plan plan{};
  const char* refusal =
      tactic.parts > 1 ? hopper::place_sums(problem, tactic.parts, arena, plan.sums) : nullptr;
  const bool along_k = runs_along_k(problem.b);
  plan.grid = {problem, tactic, step_depth(along_k)};
  plan.warps = tactic.tile_n / step_cols(along_k) * tactic.warps_k;
  plan.offer = {refusal, 0, arena.used(), tactic};
  return plan;
}

double product_cycles(const Plan& plan, const Problem& problem, const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const bool along_k = runs_along_k(problem.b);
  const int sharers = plan.offer.tactic.warps_k;
  const double steps = ceil_div(plan.grid.most_steps(), sharers);
  const double each = plan.warps * ceil_div(std::int64_t{plan.grid.blocks}, gpu.processors);
  const double rounds = std::max(1.0, each / resident_warps);
  const double working = each * (rates.gemv_warp + steps * rates.gemv_step);
  const double waiting =
      rounds * (rates.gemv_round + steps * rates.gemv_latency + sharers * rates.gemv_sharer +
                (along_k ? rates.gemv_shuffle : 0));
  const double moving = memory_cycles(bytes_of(problem.b), gpu) *
                        (along_k ? rates.gemv_k_traffic : rates.gemv_n_traffic);
  return rates.gemv_start + overlapped({working, waiting, moving}, rates.gemv_overlap);
}

std::vector<Tactic> tactics(const Problem& problem, const Gpu& gpu, bool swapped) {
  const bool along_k = runs_along_k(problem.b);
  const std::int64_t steps = ceil_div(problem.k(), step_depth(along_k));
  const std::int64_t room = std::int64_t{resident_warps} * gpu.processors;
  std::vector<Tactic> list;
  for (int warps_k = 1; warps_k <= most_warps && warps_k < 2 * steps; warps_k *= 2) {
    const int warps = std::max(4, warps_k);
    Tactic tactic{.tile_m = 1,
                  .tile_n = warps / warps_k * step_cols(along_k),
                  .cluster_k = 1,
                  .warps_k = warps_k,
                  .swapped = swapped};
    const std::int64_t tiles = problem.m() * ceil_div(problem.n(), tactic.tile_n) * problem.batch();
    for (const std::int64_t filling : {std::int64_t{0}, room, 4 * room}) {
      const auto parts = static_cast<int>(
          std::clamp<std::int64_t>(filling / (tiles * warps), 1, ceil_div(steps, warps_k)));
      if (parts == tactic.parts || (parts > 1 && warps_k < 4)) continue;
      tactic.parts = parts;
      if (hopper::TileGrid::holds(problem, tactic, step_depth(along_k))) list.push_back(tactic);
    }
  }
  return list;
}

class Gemv final : public TacticalKernel {
 public:
  Gemv()
      : TacticalKernel({.name = "gemv",
                        .summary = "a matrix and a vector, at any alignment",
                        .fuses = true,
                        .needs_hopper = true}) {}

  [[nodiscard]] std::vector<Offer> offers(const Problem& given, const Gpu& gpu) const override {
    if (given.type() != Type::f32 && !is_16_bit(given.type()))
      return {{"it takes f32, f16 and bf16"}};
    const bool swapped = given.m() > given.n();
    const Problem problem = arranged(given, {.swapped = swapped});
    if (problem.m() > 4) return {{"it takes up to 4 vectors"}};
    if (!runs_along_k(problem.b) && !row_pitch(problem.b))
      return {{"it needs a matrix with contiguous lines"}};
    if (!hopper::within_reach(problem)) return {};
    std::vector<Offer> list;
    for (const Tactic& tactic : tactics(problem, gpu, swapped)) {
      Plan plan = make_plan(problem, tactic);
      plan.offer.seconds =
          (product_cycles(plan, problem, gpu) +
           (tactic.parts > 1 ? hopper::finish_cycles(problem.dst, plan.sums, tactic.parts, gpu)
                             : 0)) /
          gpu.cycles_per_second;
      list.push_back(plan.offer);
    }
    return list;
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Tactic& tactic = launch.tactic;
    const Problem problem = arranged(given, tactic);
    const Plan plan = make_plan(problem, tactic, launch.workspace);
    Params params{plan.grid, tactic.tile_n, std::countr_zero(static_cast<unsigned>(tactic.warps_k)),
                  tactic.parts > 1 ? into_sums(problem, plan.sums) : problem};
    void* argument = &params;
    launch_kernel(function_for(problem.type(), runs_along_k(problem.b)),
                  {plan.grid.blocks, 32 * plan.warps, 0}, &argument, launch.stream);
    if (tactic.parts > 1) hopper::launch_sum(problem, plan.sums, tactic.parts, launch.stream);
  }
};

}  // namespace

const Kernel& kernel() {
  static const Gemv entry;
  return entry;
}

}  // namespace mm::gemv
