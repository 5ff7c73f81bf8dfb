#include "stream/plan/planner.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

namespace mm {
namespace {

// Whole tiles of the kernels.
constexpr std::int64_t side_multiple = 256;
constexpr std::int64_t depth_multiple = 64;

// A budget that forced smaller steps than this would be a slip, such as 3 for 3 GB.
constexpr std::int64_t least_side = 64;

// A step cannot be interrupted, so this bounds the wait for progress and for a cancel.
constexpr double longest_step_seconds = 0.5;

// An interruption loses the block that is under way, or a reduction's strip. Charging for a share
// of that cuts a long job into more blocks, unless they would cost more than they can save, as when
// k is all that is large.
//
// Memory is charged for too, or a job would take more the longer it is, for next to no gain.
double cost_of(const Plan& plan, const Speeds& speeds) {
  constexpr double harmless_seconds = 10;
  double seconds = estimate(plan, speeds).seconds;
  if (plan.work.to_file && plan.blocks() > 0)
    seconds += std::max(seconds / static_cast<double>(plan.units()) - harmless_seconds, 0.0) / 4;
  const double megabytes = std::max(static_cast<double>(plan.device_bytes()) / 1e6, 1.0);
  return seconds * std::pow(megabytes, std::log2(1 + speeds.doubling_gain));
}

// Sizes that cut `length` into nearly equal parts, smallest first. Each makes about 1 / fineness
// fewer parts than the one before.
std::vector<std::int64_t> cuts_of(std::int64_t length, std::int64_t multiple, int fineness) {
  std::vector<std::int64_t> sizes{std::clamp<std::int64_t>(length, 1, max_plan_side)};
  for (std::int64_t parts = ceil_div(length, max_plan_side) + 1; sizes.back() > least_side;
       parts += std::max<std::int64_t>(parts / fineness, 1)) {
    const std::int64_t even = ceil_div(length, parts);
    const std::int64_t size = round_up(even, even > multiple / 2 ? multiple : least_side);
    if (size < sizes.back()) sizes.push_back(size);
  }
  std::ranges::reverse(sizes);
  return sizes;
}

// A transform may keep what its prepass finds of every line, so steps that need no prepass can take
// less memory.
Plan smallest_plan(const Workload& work) {
  const auto within = [&](std::int64_t rows, std::int64_t depth) {
    const auto cut = [](std::int64_t length, std::int64_t most) {
      return std::clamp<std::int64_t>(length, 1, most);
    };
    return Plan{work, cut(work.m, rows), cut(work.n, work.upper() ? rows : least_side),
                cut(work.k, depth)};
  };
  if (work.fused_kernel != nullptr) return within(least_side, max_plan_side);
  if (!work.transformed) return within(least_side, least_side);
  return std::ranges::min({within(least_side, least_side), within(max_plan_side, least_side),
                           within(least_side, max_plan_side)},
                          {}, &Plan::device_bytes);
}

// The workspace that the search leaves room for. Asking the device of every plan would be too slow.
std::int64_t likely_workspace(const Plan& plan, const Speeds& speeds) {
  if (plan.work.fused_kernel != nullptr) return 0;
  return (rewrites_a(plan.work, speeds) ? plan.panel_shape(Factor::a).bytes_each : 0) +
         (rewrites_b(plan.work, speeds) ? plan.panel_shape(Factor::b).bytes_each : 0);
}

Plan fastest_within(const Workload& work, const Speeds& speeds, std::int64_t budget) {
  const bool fused = work.fused_kernel != nullptr;
  Plan best = smallest_plan(work);
  best.may_split = work.c.route == Route::staged && (work.to_file || work.shared);
  double best_cost = cost_of(best, speeds);
  Plan plan = best;
  const auto consider = [&] {
    const Estimate least = estimate_computing(plan, speeds);
    if (least.step_seconds > longest_step_seconds || least.compute_seconds > best_cost) return;
    if (plan.device_bytes() + likely_workspace(plan, speeds) > budget) return;
    const double cost = cost_of(plan, speeds);
    if (cost >= best_cost) return;
    best = plan;
    best_cost = cost;
  };

  const auto heights = cuts_of(work.m, side_multiple, 6);
  const auto widths = cuts_of(work.n, side_multiple, 6);
  const auto depths = fused ? std::vector{work.k} : cuts_of(work.k, depth_multiple, 2);
  const bool stored_order = work.upper() || !work.c.column_major;
  for (const std::int64_t rows : heights) {
    for (const std::int64_t cols : widths) {
      if (work.upper() && cols != rows) continue;
      if (!fused && work.c.route != Route::in_place &&
          rows * cols * size_of(work.product.out_type) > budget)
        break;
      for (const std::int64_t depth : depths) {
        for (const int results : {1, 2}) {
          std::tie(plan.block_rows, plan.block_cols, plan.depth, plan.row_by_row,
                   plan.result_buffers) = std::tie(rows, cols, depth, stored_order, results);
          consider();
          plan.row_by_row = !stored_order;
          // The order matters only in choosing which operand is kept, on the device or in RAM.
          if (!work.upper() && !work.reduction && (depth == work.k || work.cache_bytes > 0))
            consider();
        }
      }
    }
  }
  return best;
}

// Plans with the same blocks and no workspace, from the one that is most like it.
std::vector<Plan> thinned(Plan plan) {
  plan.workspace_bytes = 0;
  std::vector<Plan> plans{plan};
  for (plan.result_buffers = 1;; plan.depth = round_up(plan.depth / 2, least_side)) {
    plans.push_back(plan);
    if (plan.depth <= least_side || plan.work.fused_kernel != nullptr) return plans;
  }
}

}  // namespace

std::int64_t smallest_device_bytes(const Plan& plan) {
  return std::ranges::min(thinned(plan), {}, &Plan::device_bytes).device_bytes();
}

Plan refit_plan(const Plan& plan, std::int64_t budget, const WorkspaceWanted& workspace_wanted) {
  std::vector<Plan> plans = thinned(plan);
  std::erase_if(plans, [&](const Plan& each) { return each.device_bytes() > budget; });
  const auto roomy = std::ranges::find_if(plans, [&](const Plan& each) {
    return each.device_bytes() + workspace_wanted(each) <= budget;
  });
  Plan fitted = roomy != plans.end() ? *roomy : plans.at(0);
  fitted.workspace_bytes = std::min(workspace_wanted(fitted), budget - fitted.device_bytes());
  return fitted;
}

std::int64_t smallest_device_bytes(const Workload& work) {
  return smallest_plan(work).device_bytes();
}

// With little more than the least memory, blocks would be too small to gain by it.
bool fuses_within(const Workload& work, std::int64_t budget) {
  return work.prefers_fused && 4 * smallest_device_bytes(*work.fused) <= budget;
}

Plan make_plan(const Workload& work, const Speeds& speeds, std::int64_t budget,
               const WorkspaceWanted& workspace_wanted) {
  Plan plan = fastest_within(work, speeds, budget);
  std::int64_t wanted = workspace_wanted(plan);
  if (wanted > budget - plan.device_bytes()) {
    // A smaller plan wants less, and a product can do with less than it wants.
    const std::int64_t set_aside =
        std::min(std::max<std::int64_t>(wanted - likely_workspace(plan, speeds), 0),
                 (budget - smallest_device_bytes(work)) / 2);
    plan = fastest_within(work, speeds, budget - set_aside);
    wanted = workspace_wanted(plan);
  }
  plan.workspace_bytes = std::min(wanted, budget - plan.device_bytes());
  return plan;
}

}  // namespace mm
