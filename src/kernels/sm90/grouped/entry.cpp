// The grouped kernel's tactics, costs and launch.
#include "kernels/sm90/grouped/entry.hpp"

#include <climits>

#include "kernels/common/cost.hpp"
#include "kernels/sm90/grouped/params.hpp"
#include "kernels/sm90/limits.hpp"
#include "kernels/sm90/tensor_map.hpp"

namespace mm::sm90::grouped {
namespace {

// From timings on an H100, since `matmill-fit` draws no segmented products.
constexpr double least_k_tile = 520;         // In cycles, for one thread to ask for its loads.
constexpr double promoted_cache_gain = 1.5;  // On Rates::cache_bytes.
constexpr double waiting_slowdown = 1.06;
constexpr double shallow_slowdown = 1.03;        // With three stages,
constexpr double shallow_group_slowdown = 1.13;  // or if B then comes from memory for each group.
constexpr double streaming_overlap = 8;          // For Rates::memory_overlap, over many waves.

// Of one matrix, as params.hpp has it.
View sliding(View view) {
  if (view.rows == 1) view.row_stride = round_up(view.cols, 16);
  view = view.block(-tile_m, 0, view.rows, view.cols);
  view.batch = view.rows + 1;
  view.batch_stride = view.row_stride;
  view.rows = tile_m;
  return view;
}

// A box cannot start just anywhere in a line, so a copy is made if groups divide its lines.
Operand place(Input input, const View& vectors, bool divides_vectors, const Groups& groups,
              Arena& arena) {
  const bool divides_terms = input == Input::half && groups.are(Along::k);
  if (!divides_vectors && !divides_terms) return place_operand(input, vectors, true, arena);
  const View lines = distinct_matrices(divides_terms ? vectors.transposed() : vectors);
  const bool copied = !tma_takes_rows(lines);
  return {lines, copied ? arena.take(lines.type, lines.rows, lines.cols, 1) : lines,
          divides_terms ? Major::mn : Major::k, copied};
}

// The epilogue takes those that are the same for all of k, unless B's are scattered.
ScaleParams scales_in_mainloop(const Problem& problem) {
  const VectorScales b = problem.scales_of_b();
  const std::int64_t stride = b.view.data != nullptr ? b.view.row_stride : 0;
  if (!problem.blocks.any && (stride == 0 || stride == 1)) return {};
  return {problem.scales_of_a(), b, b.shift == 0 && stride != 0};
}

// The rows of A that a tile loads. TMA is slow to fill those past the edge with zeros, and what
// comes of them is never stored.
int loaded_rows(const Problem& problem) {
  const bool by_rows = is_fp8(problem.type()) || problem.groups.are(Along::m);
  return by_rows ? static_cast<int>(std::min<std::int64_t>(round_up(problem.m(), 8), tile_m))
                 : tile_m;
}

struct GroupPlan {
  GroupPlan(const Shape& shape, const Problem& problem, const Gpu& gpu, Cluster its_cluster,
            void* workspace = nullptr)
      : arena(workspace),
        a(place(shape.input, problem.a, problem.groups.are(Along::m), problem.groups, arena)),
        b(place(shape.input, problem.b.transposed(), false, problem.groups, arena)),
        cluster(its_cluster),
        slots(gpu.processors / cluster.size()),
        grid(problem, tile_m * cluster.m, shape.tile_n * cluster.n, slots) {}

  Arena arena;
  Operand a;
  Operand b;
  Cluster cluster;
  int slots;
  GroupGrid grid;
};

double product_cycles(const Shape& shape, const GroupPlan& plan, const Problem& problem,
                      const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const double area = tile_m * shape.tile_n;
  const double tiles = plan.grid.likely_tiles();
  const double busy = std::min(1.0, tiles / plan.slots);
  const bool promotes = shape.summation == Summation::promoted;
  const double multiplying = 64 * area / gpu.architecture->peaks.tensor_16_bit +
                             (promotes ? rates.promotion * shape.tile_n / scale_block : 0);
  const double lines = line_reads(plan.a, tile_m) / plan.cluster.n +
                       line_reads(plan.b, shape.tile_n) / plan.cluster.m;
  const double cache_bytes = rates.cache_bytes * (promotes ? promoted_cache_gain : 1);
  const double loading = lines * line_bytes / std::min(rates.port_bytes, cache_bytes / busy);
  // Blocks of a cluster wait for each other, which shows if they have no slack, or unequal rows.
  const bool waits =
      promotes ? plan.cluster.size() > 1 : plan.cluster.m > 1 && problem.groups.are(Along::m);
  const double k_tile =
      std::max(overlapped({multiplying, loading}, rates.pipeline_overlap), least_k_tile) *
      (waits ? waiting_slowdown : 1) *
      (shape.stages > 3       ? 1
       : problem.groups.any() ? shallow_group_slowdown
                              : shallow_slowdown);
  const bool defers = shape.defers_stores() && is_16_bit(problem.dst.type) && tiles > plan.slots;
  const double tile = plan.grid.likely_k_tiles(shape.tile_k()) * k_tile + rates.persistent_tile +
                      area * rates.epilogue_entry * (defers ? 0.5 : 1);
  const double bytes = bytes_of(plan.a.lines) + bytes_of(plan.b.lines) + bytes_of(problem.dst);
  const double waves = std::ceil(tiles / plan.slots) * tile;
  if (!problem.groups.are(Along::m))
    return rates.persistent_start + beside_memory(waves, bytes, gpu);
  // Uneven groups leave a last few tiles, which run while the memory is idle.
  return rates.persistent_start +
         overlapped({waves, memory_cycles(bytes, gpu) + tile}, streaming_overlap);
}

// What the persistent kernel's parts need to know.
Plan loads_of(const GroupPlan& own) {
  Plan plan{};
  plan.a = own.a;
  plan.b = own.b;
  plan.planes = 1;
  plan.cluster = own.cluster;
  return plan;
}

// The part of the epilogue that is the same for all groups.
Problem shared_epilogue(const Problem& problem) {
  Problem rest = problem.unscaled();
  rest.alpha = 1;
  rest.epilogue.bias = {};
  if (problem.groups.are(Along::m)) {
    rest.dst = sliding(problem.dst);
    rest.addend = sliding(problem.addend);
  }
  return rest;
}

// Deferred chunks are sent, the addend is prefetched, and the last is cleared of other groups.
int busy_k_tiles(const Shape& shape, const Problem& problem) {
  return shape.defers_stores() || problem.beta != 0 ? 4 : problem.groups.are(Along::k) ? 2 : 1;
}

class Grouped final : public Operation {
 public:
  explicit Grouped(const Variant& variant)
      : Operation({.name = variant.name,
                   .summary = variant.summary,
                   .fuses = true,
                   .requirement = &wgmma_requirement,
                   .order = Order::wgmma}),
        variant_(variant) {}

  [[nodiscard]] const char* refusal(const Problem& given) const override {
    const Shape& shape = variant_.shape;
    const bool promotes = shape.summation == Summation::promoted;
    if (const char* reason = sm90::refusal(shape.input, given)) return reason;
    if (given.k() == 0) return "it needs a k";
    if (!promotes && ceil_div(given.k(), shape.tile_k()) > longest_run(shape.input, given))
      return "its sums would be too long";
    const Problem problem = swaps_segmented(given) ? given.transposed() : given;
    if (scales_in_mainloop(problem).each_column && !Layout{shape}.scales_each_column())
      return "it has no room for a scale for each column";
    return refusal_of_order(shape.input, promotes, given);
  }

  [[nodiscard]] std::vector<Tactic> tactics(const Problem& given,
                                            const Gpu& /*gpu*/) const override {
    std::vector<Tactic> list;
    Tactic tactic{.swapped = swaps_segmented(given)};
    const Problem problem = arranged(given, tactic);
    if (!GroupGrid::holds(problem, tile_m, variant_.shape.tile_n)) return list;
    if (loaded_rows(problem) < tile_m) return {tactic};
    for (const Cluster cluster : {Cluster{1, 1}, Cluster{2, 1}, Cluster{1, 2}}) {
      tactic.cluster = cluster;
      if (problem.m() > (cluster.m - 1) * std::int64_t{tile_m} &&
          problem.n() > (cluster.n - 1) * std::int64_t{variant_.shape.tile_n}) {
        list.push_back(tactic);
      }
    }
    return list;
  }

  [[nodiscard]] Offer offer(const Problem& given, const Gpu& gpu,
                            const Tactic& tactic) const override {
    const Problem problem = arranged(given, tactic);
    const GroupPlan plan(variant_.shape, problem, gpu, tactic.cluster);
    const double cycles =
        prepare_cycles(plan.a, plan.b, gpu) + product_cycles(variant_.shape, plan, problem, gpu);
    return {nullptr, cycles / gpu.cycles_per_second, plan.arena.used(), tactic};
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Shape& shape = variant_.shape;
    const Gpu& gpu = launch.gpu;
    const Problem problem = arranged(given, launch.tactic);
    const GroupPlan own(shape, problem, gpu, launch.tactic.cluster, launch.workspace);
    const GroupGrid& grid = own.grid;
    const Plan plan = loads_of(own);
    const Problem rest = shared_epilogue(problem);
    const Setup setup{shape, plan, rest, launch};

    MainloopParams loads{LoadParams(setup), scales_in_mainloop(problem),
                         problem.groups.are(Along::k), busy_k_tiles(shape, problem)};
    if (const int rows = loaded_rows(problem); rows < tile_m && own.cluster.n == 1) {
      loads.a = map_rows(own.a.lines, rows);
      loads.stage_bytes[0] = rows * line_bytes;
    }
    loads.policies[0] = policy_for(own.a, grid.across, gpu);
    loads.policies[1] = policy_for(own.b, static_cast<int>(std::ceil(grid.likely_down())), gpu);
    GroupStoreParams stores{StoreParams(setup), loads.scales.any() ? problem.unscaled() : problem};
    stores.bare = problem.alpha == 1 && problem.beta == 0 && stores.of_groups.epilogue.empty() &&
                  stores.tma_cols == INT_MAX;
    stores.policy = outgrows_cache(problem.dst, gpu) ? Policy::evict_first : Policy::normal;

    launch_prepare(own.a, own.b, launch.stream);
    const auto clusters = static_cast<int>(std::min<double>(own.slots, grid.most_tiles()));
    variant_.launch({grid, own.cluster}, loads, stores, clusters * own.cluster.size(),
                    launch.stream);
  }

 private:
  const Variant& variant_;
};

}  // namespace

Operations kernels() {
  static const OperationList<Grouped> all({variants()});
  return all.list();
}

}  // namespace mm::sm90::grouped
