#include "kernels/sm90/persistent/plan.hpp"

#include <algorithm>

#include "kernels/common/cost.hpp"
#include "kernels/common/hi_lo.hpp"
#include "kernels/common/store_path.hpp"
#include "kernels/common/tile_grid.hpp"
#include "kernels/sm90/limits.hpp"
#include "kernels/sm90/tensor_map.hpp"

namespace mm::sm90 {
namespace {

constexpr std::int64_t most_cluster_tiles = std::int64_t{1} << 26;

std::array<Operand, 2> place(const Shape& shape, const Problem& problem, Copies copies,
                             Arena& arena) {
  if (shape.unaligned_a) {
    return {operands::place(problem.a, true, false, arena),
            place_operand(shape.input, problem.b.transposed(), true, arena)};
  }
  if (shape.store != Store::transposed) return place_operands(shape.input, problem, copies, arena);
  const View lines = distinct_matrices(problem.a.transposed());
  return {Operand{lines, lines, Major::mn, false},
          place_operand(shape.input, problem.b.transposed(), true, arena)};
}

// Whether the fragments of fragment.cuh have all that the problem asks for.
bool has_epilogue_for(const Problem& problem) {
  const Epilogue& epilogue = problem.epilogue;
  const View& scale_b = epilogue.scale_b;
  if (epilogue.triangle != Triangle::both) return false;
  if (scale_b.data != nullptr && scale_b.col_stride != 0 && scale_b.col_stride != 1) return false;
  if (!is_integer(problem.dst.type)) return !is_integer(problem.addend.type);
  return problem.dst.type == Type::i32 && problem.addend.type == Type::i32 && problem.alpha == 1 &&
         (problem.beta == 0 || problem.beta == 1) && epilogue.activation == Activation::none;
}

// The same for store_filtered.cuh.
bool suits_filter(const Problem& problem) {
  Epilogue unscaled = problem.epilogue;
  unscaled.scale_a = unscaled.scale_b = {};
  return problem.epilogue.filter != nullptr && problem.dst.type == Type::f32 && problem.beta == 0 &&
         unscaled.empty() && problem.batch() == 1 && divides_into(problem.dst, 2);
}

// The same for store_swapped.cuh. TMA would overrun a row that ends inside a unit of 16 bytes.
bool can_swap(const Shape& shape, const Problem& problem) {
  return shape.swaps() && is_16_bit(problem.dst.type) &&
         store_path_of(problem) != StorePath::general && tma_takes_rows(problem.dst) &&
         problem.n() % 8 == 0;
}

// Blocks drift apart by about a hundredth of what they read. Once that is more than the L2 cache
// holds, they stop sharing their reads, and memory traffic doubles.
bool would_drift(const Shape& shape, const Plan& plan, const Gpu& gpu) {
  const Schedule& schedule = plan.schedule;
  const int sides = schedule.group * plan.cluster.m * shape.tile_m +
                    plan.clusters / schedule.group * plan.cluster.n * shape.tile_n;
  const double bytes = 1.0 * schedule.count / plan.clusters * schedule.slice_k_tiles * sides *
                       plan.planes * line_bytes;
  const bool shares = schedule.tiles.count() >= plan.clusters;
  return shares && bytes > 76.0 * gpu.cache_bytes && !shape.is_small() && !shape.unaligned_a &&
         schedule.k_tiles_in(schedule.slices - 1) >= 4 * pace_slack;
}

int slots_for(Cluster cluster, const Gpu& gpu) {
  return usable_processors(cluster.size(), gpu) / cluster.size();
}

// For a tactic that lacks only a cluster and slices.
void add_tactics(const Shape& shape, const Problem& problem, const Gpu& gpu, Tactic tactic,
                 std::vector<Tactic>& list) {
  const bool splits =
      (shape.store == Store::tma || shape.store == Store::transposed) && !shape.ping_pong;
  const std::int64_t down = ceil_div(problem.m(), shape.tile_m);
  const std::int64_t across = ceil_div(problem.n(), shape.tile_n);
  const auto k_tiles = static_cast<int>(ceil_div(problem.k(), shape.tile_k()));
  // An epilogue of an algorithm's own knows what a long sum loses.
  const int fewest = shape.summation != Summation::plain || shape.store == Store::none
                         ? 1
                         : ceil_div(k_tiles, longest_run(shape.input, problem));
  for (const Cluster cluster : {Cluster{1, 1}, Cluster{2, 1}, Cluster{1, 2}, Cluster{2, 2}}) {
    const std::int64_t tiles =
        ceil_div(down, cluster.m) * ceil_div(across, cluster.n) * problem.batch();
    const int slots = slots_for(cluster, gpu);
    if (shape.unaligned_a && cluster.size() > 1) break;
    if (cluster.m > down || cluster.n > across || (cluster.size() == 4 && tiles > slots)) continue;
    // Just enough slices to be accurate; enough to fill the GPU twice, once, or a half or quarter.
    tactic.cluster = cluster;
    int last = 0;
    const auto add = [&](std::int64_t wanted) {
      const int slices = even_slices(problem, shape.tile_k(), wanted);
      if (slices == last || tiles * slices > most_cluster_tiles || (slices > 1 && !splits)) return;
      tactic.slices = last = slices;
      list.push_back(tactic);
    };
    add(fewest);
    for (const int quarters : {1, 2, 4, 8, 12, 16}) {
      if (quarters > 8 && !shape.unaligned_a) break;
      const std::int64_t slices = std::int64_t{slots} * quarters / (4 * tiles);
      if (slices > fewest && (quarters <= 4 || slices < 8)) add(slices);
    }
  }
}

}  // namespace

const char* refusal(const Shape& shape, const Problem& problem) {
  if (const char* reason = refusal(shape.input, problem)) return reason;
  if (const char* reason =
          refusal_of_order(shape.input, shape.summation != Summation::plain, problem))
    return reason;
  if (problem.epilogue.scales() && !shape.scales()) return "it has no scales";
  if (shape.store == Store::transposed && !tma_takes_rows(problem.b) &&
      !tma_takes_rows(problem.a.transposed())) {
    return "it needs an aligned operand that is not K-major";
  }
  if (shape.store == Store::rows &&
      (!is_16_bit(problem.dst.type) || problem.beta != 0 || !row_pitch(problem.dst) ||
       ceil_div(problem.k(), shape.tile_k()) > longest_run(shape.input, problem))) {
    return "it needs a 16-bit C with contiguous rows, beta = 0 and a short k";
  }
  return nullptr;
}

std::vector<Tactic> tactics(const Shape& shape, const Problem& given, const Gpu& gpu) {
  std::vector<Tactic> list;
  if (!within_reach(given)) return list;
  if (shape.store == Store::transposed) {
    // A is to be the operand that is not K-major.
    const Tactic tactic{.swapped = tma_takes_rows(given.b), .own = Copies{0}};
    add_tactics(shape, arranged(given, tactic), gpu, tactic, list);
    return list;
  }
  if (shape.unaligned_a) {
    const Tactic tactic{.swapped = given.n() > given.m(), .own = Copies{0}};
    add_tactics(shape, arranged(given, tactic), gpu, tactic, list);
    return list;
  }
  for (const bool swapped : {false, true}) {
    if (swapped && !can_swap(shape, given)) break;
    const Problem problem = swapped ? given.transposed() : given;
    // An algorithm has laid its planes out already.
    const bool laid_out = shape.input == Input::hi_lo || shape.store == Store::none;
    for (const Copies copies : laid_out ? std::vector{0} : useful_copies(shape.input, problem))
      add_tactics(shape, problem, gpu, {.swapped = swapped, .own = copies}, list);
  }
  return list;
}

Tactic adapted(const Shape& shape, const Problem& problem, Tactic tactic) {
  tactic.slices = even_slices(problem, shape.tile_k(), tactic.slices);
  if (tactic.swapped && shape.swaps() && !can_swap(shape, problem)) {
    const Copies copies = tactic.as<Copies>();
    tactic.swapped = false;
    tactic.own = Copies{copies >> 1 | (copies & 1) << 1};
  }
  return tactic;
}

Plan make_plan(const Shape& shape, const Problem& problem, const Gpu& gpu, const Tactic& tactic,
               bool can_filter, void* workspace) {
  Plan plan{};
  plan.cluster = tactic.cluster;
  plan.planes = shape.input == Input::hi_lo ? planes_at(problem.precision) : 1;
  Arena arena(workspace);
  const auto [a, b] = place(shape, problem, tactic.as<Copies>(), arena);
  plan.a = a;
  plan.b = b;
  plan.split = {problem, tactic.slices, arena, !has_epilogue_for(problem)};
  if (plan.split.refusal != nullptr) return plan;
  plan.stores_swapped = !plan.split.reduces && tactic.swapped && shape.swaps();
  plan.filters = can_filter && !plan.split.reduces && suits_filter(problem);
  const int slots = slots_for(plan.cluster, gpu);
  plan.schedule = make_schedule(
      problem, {shape.tile_m * plan.cluster.m, shape.tile_n * plan.cluster.n, shape.tile_k()},
      tactic.slices, slots);
  plan.clusters = std::min(slots, plan.schedule.count);
  plan.run_k_tiles = longest_run(shape.input, problem);
  if (shape.summation == Summation::spilled && plan.runs() > 1) {
    const std::int64_t blocks = std::int64_t{plan.clusters} * plan.cluster.size();
    plan.spill = static_cast<float*>(arena.take(blocks * shape.tile_m * shape.tile_n * 4));
  }
  plan.paces = would_drift(shape, plan, gpu);
  if (plan.paces) plan.pace = static_cast<std::uint32_t*>(arena.take(sizeof *plan.pace));
  plan.workspace_bytes = arena.used();
  return plan;
}

}  // namespace mm::sm90
