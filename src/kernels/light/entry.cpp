// The light kernel's tactics, costs and launch.
#include "kernels/light/entry.hpp"

#include "kernels/cost.hpp"
#include "kernels/cuda.hpp"
#include "kernels/hopper/operand.hpp"
#include "kernels/hopper/sums.hpp"
#include "kernels/hopper/tensor_map.hpp"
#include "kernels/light/variant.hpp"
#include "kernels/passes.hpp"

namespace mm::light {
namespace {

// What CUDA keeps of shared memory for each block, and all that a multiprocessor has.
constexpr int reserved_bytes = 1024;
constexpr int processor_bytes = hopper::shared_capacity + reserved_bytes;

struct Plan {
  Offer offer;
  hopper::Operand a;
  hopper::Operand b;
  View sums;  // If k is split into parts.
  Layout layout;
  int shared_bytes;
};

Plan make_plan(const Shape& shape, const Problem& problem, const Tactic& tactic,
               void* workspace = nullptr) {
  Plan plan{};
  Arena arena(workspace);
  const auto [a, b] = hopper::place_operands(shape.input, problem, tactic.copies, arena);
  plan.a = a;
  plan.b = b;
  const char* refusal =
      tactic.parts > 1 ? hopper::place_sums(problem, tactic.parts, arena, plan.sums) : nullptr;
  plan.offer = {refusal, 0, arena.used(), tactic};

  Layout& layout = plan.layout;
  layout.grid = {problem, tactic, hopper::tile_k_of(shape.input)};
  layout.form = {problem.type(), plan.a.major, plan.b.major};
  layout.tile_m = tactic.tile_m;
  layout.tile_n = tactic.tile_n;
  layout.run_k_tiles = hopper::longest_run(shape.input, problem);
  layout.a_bytes = hopper::OperandTile{64, tactic.tile_m, plan.a.major}.bytes();
  layout.stage_bytes =
      layout.a_bytes + hopper::OperandTile{64, tactic.tile_n, plan.b.major}.bytes();
  // wgmma reads a whole tile from where each operand starts.
  const int overrun = std::max(0, layout.a_bytes + shape.width * line_bytes - layout.stage_bytes);
  const int room = processor_bytes / tactic.resident - reserved_bytes - barrier_bytes - overrun;
  layout.stages =
      std::min({layout.grid.most_steps(), most_stages, std::max(2, room / layout.stage_bytes)});
  layout.prefetched = plan.a.copied && plan.b.copied ? 0 : layout.stages;
  for (int col = 0; col < tactic.cluster_n; ++col)
    layout.first_row_ranks |= 1 << (col * tactic.cluster_m);
  layout.barriers =
      std::max(layout.stages * layout.stage_bytes + overrun, most_rows * sums_pitch(shape.width));
  plan.shared_bytes = layout.barriers + barrier_bytes;
  return plan;
}

double product_cycles(const Shape& shape, const Plan& plan, const Problem& problem,
                      const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const Layout& layout = plan.layout;
  const hopper::TileGrid& grid = layout.grid;
  const Tactic& tactic = plan.offer.tactic;
  const View& dst = grid.parts > 1 ? plan.sums : problem.dst;
  const int k_tiles = grid.most_steps();
  const int resident =
      std::min(processor_bytes / (plan.shared_bytes + reserved_bytes), shape.resident());
  const double each = ceil_div(grid.blocks, usable_processors(grid.cluster(), gpu));
  const double rounds = std::max(1.0, each / resident);
  const double reads = hopper::line_reads(plan.a, layout.tile_m) / tactic.cluster_n +
                       hopper::line_reads(plan.b, layout.tile_n) / tactic.cluster_m;
  const double entries =
      static_cast<double>(problem.m() * problem.n()) / grid.down / grid.across / grid.ranks();
  const bool by_quads = divides_into(dst, 4);
  const double stores = std::ceil(entries / (by_quads ? 4 : 1) / threads) *
                        (dst.runs_along_rows() ? 1 : rates.light_swapped_store);

  // What a multiprocessor has to get through, and what one block has to wait for.
  const int strips = (plan.a.major == Major::mn ? 1 : 0) +
                     (plan.b.major == Major::mn ? ceil_div(layout.tile_n, 64) : 0);
  const double step = (64 + shape.width) * rates.light_column +
                      layout.stage_bytes * rates.light_line / line_bytes +
                      strips * rates.light_strip;
  const double working =
      each * k_tiles * step + (each - 1) * (rates.light_block + stores * rates.light_store_issue);
  const double drains = shape.drains ? ceil_div(k_tiles, layout.run_k_tiles) : 0;
  const double laps = 1.0 * (k_tiles - layout.stages) / layout.stages;
  const double ends =
      rates.light_round + (laps > 0 ? rates.light_wrap : 0) +
      stores * (rates.light_store + (grid.ranks() - 1) * rates.light_gather) +
      (grid.patch() - 1) * rates.light_sharing_start +
      (grid.ranks() > 1 ? rates.light_cluster_start + grid.ranks() * rates.light_rank : 0);
  const double waiting =
      rounds * (laps * (rates.light_latency + (grid.patch() - 1) * rates.light_sharing_lap) +
                drains * rates.light_drain) +
      (rounds - 1) * ends;
  const double fetching =
      k_tiles * reads * line_bytes *
      std::max(each / rates.port_bytes, grid.blocks / (gpu.processors * rates.cache_bytes));
  // The blocks that share an operand all ask the same few slices of the cache for it.
  const double crowding = k_tiles * rates.light_crowding *
                          std::max(hopper::crowding(plan.a) * grid.across / tactic.cluster_n,
                                   hopper::crowding(plan.b) * grid.down / tactic.cluster_m);
  const double in_flight =
      std::min<double>(grid.blocks, gpu.processors * resident) * layout.stages * layout.stage_bytes;
  const double written =
      bytes_of(dst) *
      (1 + rates.light_partial_sectors * partial_sectors(dst, by_quads ? layout.tile_n : 32));
  const double moving =
      memory_cycles(hopper::read_bytes(plan.a, gpu) + hopper::read_bytes(plan.b, gpu) + written,
                    gpu) *
      (1 + rates.light_rank_traffic * (grid.ranks() - 1) +
       rates.idle_traffic * (1 - grid.blocks / each / gpu.processors) +
       rates.light_shallow_traffic * (laps > 0 ? 4e6 / in_flight : 0));
  const double own = overlapped({working, waiting, fetching, crowding}, rates.light_overlap);
  const double taken = 1.0 * grid.blocks / (usable_processors(grid.cluster(), gpu) * resident);
  return rates.light_start + late_start(grid.blocks, gpu) +
         (shape.drains ? rates.light_drained_start : 0) + ends +
         (taken > 0.5 ? rates.light_alone_start : 0) +
         rates.light_crowded_start * std::min(1.0, taken) + each * entries * rates.light_entry +
         overlapped({own, moving}, rates.light_whole_overlap);
}

// The smallest tile, in whole spans of the swizzle, of which `count` cover the side.
int tile_for(std::int64_t side, std::int64_t count) {
  return static_cast<int>(round_up(ceil_div(side, count), 8));
}

// For a tactic that lacks only a width and a share of the multiprocessor.
void add_widths(const Shape& shape, const Problem& problem, const Gpu& gpu, Major major_b,
                Tactic tactic, std::vector<Tactic>& list) {
  const std::int64_t layers = round_up(ceil_div(problem.m(), tactic.tile_m), tactic.cluster_m) *
                              tactic.cluster_k * tactic.parts * problem.batch();
  const int processors = usable_processors(tactic.cluster_m * tactic.cluster_n, gpu);
  const auto add = [&](int tile_n) {
    tactic.tile_n = tile_n;
    if (!hopper::TileGrid::holds(problem, tactic, hopper::tile_k_of(shape.input))) return;
    const bool one_each = layers * ceil_div(problem.n(), tile_n) <= processors;
    for (const int resident : {2, one_each ? 1 : shape.resident()}) {
      tactic.resident = resident;
      list.push_back(tactic);
    }
  };
  if (major_b == Major::mn) return add(shape.width);
  // The fewest tiles, and as many as give every multiprocessor the same number of blocks.
  const std::int64_t across = round_up(ceil_div(problem.n(), shape.width), tactic.cluster_n);
  const int widest = tile_for(problem.n(), across);
  add(widest);
  if (across > std::int64_t{8} * processors / layers) return;
  const std::int64_t most = round_up(layers * across, processors) / layers;
  const int filling = std::max(shape.width == 64 ? 16 : shape.width - 24,
                               tile_for(problem.n(), most - most % tactic.cluster_n));
  if (filling < widest) add(filling);
}

// The same tactic, in patches that share their operands.
void add_patches(const Shape& shape, const Problem& problem, const Gpu& gpu, Major major_b,
                 Tactic tactic, std::vector<Tactic>& list) {
  const std::int64_t down = ceil_div(problem.m(), tactic.tile_m);
  const std::int64_t across = ceil_div(problem.n(), shape.width);
  if (problem.k() <= 128 || down * across * tactic.parts * problem.batch() < gpu.processors / 4)
    return;
  for (const auto& [high, wide] : {std::pair{2, 1}, {1, 2}, {2, 2}, {1, 4}}) {
    if (down < high || across < wide || (wide == 4 && down > 1)) continue;
    tactic.cluster_m = high;
    tactic.cluster_n = wide;
    add_widths(shape, problem, gpu, major_b, tactic, list);
  }
}

void add_tactics(const Shape& shape, const Problem& problem, const Gpu& gpu, const Tactic& base,
                 std::vector<Tactic>& list) {
  const Layout any = make_plan(shape, problem,
                               {.tile_m = 64,
                                .tile_n = 64,
                                .cluster_k = 1,
                                .parts = 1,
                                .resident = 1,
                                .copies = base.copies})
                         .layout;
  const int k_tiles = any.grid.steps;
  const int runs = shape.drains ? 1 : ceil_div(k_tiles, any.run_k_tiles);
  for (const int rows : {most_rows, most_rows / 2}) {
    const int tile_m =
        any.form.a == Major::mn ? most_rows : tile_for(problem.m(), ceil_div(problem.m(), rows));
    const std::int64_t tiles =
        ceil_div(problem.m(), tile_m) * ceil_div(problem.n(), shape.width) * problem.batch();
    if (rows < most_rows && (tile_m > rows || problem.m() <= rows || tiles > gpu.processors)) break;
    for (int cluster_k = 1; cluster_k <= 8; cluster_k *= 2) {
      if (cluster_k > runs && tiles * cluster_k > std::int64_t{4} * gpu.processors) break;
      // A cluster adds up sums of i8 in 32 bits, so only parts help against overflow.
      const int fewest = shape.input != Input::int8 ? ceil_div(runs, cluster_k)
                         : runs == 1                ? 1
                                     : ceil_div(k_tiles, any.run_k_tiles - cluster_k);
      Tactic tactic{.tile_m = tile_m,
                    .cluster_m = 1,
                    .cluster_n = 1,
                    .cluster_k = cluster_k,
                    .parts = fewest,
                    .copies = base.copies,
                    .swapped = base.swapped};
      add_widths(shape, problem, gpu, any.form.b, tactic, list);
      if (rows < most_rows || cluster_k > 1) continue;
      add_patches(shape, problem, gpu, any.form.b, tactic, list);
      for (const int quarters : {1, 2, 4, 8}) {
        const auto parts = static_cast<int>(
            std::min<std::int64_t>(std::int64_t{quarters} * gpu.processors / (4 * tiles), k_tiles));
        if (parts <= std::max(tactic.parts, 4)) continue;
        tactic.parts = parts;
        add_widths(shape, problem, gpu, any.form.b, tactic, list);
      }
    }
  }
}

class Entry final : public TacticalKernel {
 public:
  explicit Entry(const Variant& variant)
      : TacticalKernel({.name = variant.name,
                        .summary = variant.summary,
                        .fuses = true,
                        .needs_hopper = true}),
        variant_(variant) {}

  [[nodiscard]] std::vector<Offer> offers(const Problem& given, const Gpu& gpu) const override {
    const Shape& shape = variant_.shape;
    if (const char* reason = hopper::refusal(shape.input, given)) return {{reason}};
    std::vector<Offer> list;
    if (!hopper::within_reach(given)) return list;
    std::vector<Tactic> tactics;
    for (const bool swapped : {false, true}) {
      // A tile can then be wide along a long m, but its stores run across the rows of C.
      if (swapped && (given.n() > most_rows || given.m() <= most_rows)) break;
      const Problem problem = swapped ? given.transposed() : given;
      for (const int copies : hopper::useful_copies(shape.input, problem))
        add_tactics(shape, problem, gpu, {.copies = copies, .swapped = swapped}, tactics);
    }
    for (const Tactic& tactic : tactics) {
      const Problem problem = arranged(given, tactic);
      Plan plan = make_plan(shape, problem, tactic);
      plan.offer.seconds =
          (hopper::prepare_cycles(plan.a, plan.b, gpu) + product_cycles(shape, plan, problem, gpu) +
           (tactic.parts > 1 ? hopper::finish_cycles(problem.dst, plan.sums, tactic.parts, gpu)
                             : 0)) /
          gpu.cycles_per_second;
      // A larger share of the multiprocessor may make no difference.
      if (list.empty() || plan.offer.seconds != list.back().seconds) list.push_back(plan.offer);
    }
    return list;
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Tactic& tactic = launch.tactic;
    const Problem problem = arranged(given, tactic);
    const Plan plan = make_plan(variant_.shape, problem, tactic, launch.workspace);
    hopper::launch_prepare(plan.a, plan.b, launch.stream);
    const auto map = [](const hopper::Operand& operand, int tile) {
      return hopper::map_rows(operand.lines, operand.major == Major::k ? tile : 64);
    };
    const Problem own = tactic.parts > 1 ? into_sums(problem, plan.sums) : problem;
    Params params{plan.layout,
                  finishing_of(own),
                  {hopper::policy_for(plan.a, plan.layout.grid.across / tactic.cluster_n),
                   hopper::policy_for(plan.b, plan.layout.grid.down / tactic.cluster_m)},
                  map(plan.a, tactic.tile_m),
                  map(plan.b, tactic.tile_n),
                  own};
    void* argument = &params;
    launch_kernel(variant_.function,
                  {plan.layout.grid.blocks, threads, static_cast<std::size_t>(plan.shared_bytes),
                   plan.layout.grid.cluster()},
                  &argument, launch.stream);
    if (tactic.parts > 1) hopper::launch_sum(problem, plan.sums, tactic.parts, launch.stream);
  }

 private:
  const Variant& variant_;
};

}  // namespace
}  // namespace mm::light

std::span<const mm::Kernel* const> mm::light_kernels() {
  static const Entries<light::Entry> entries({light::variants()});
  return entries.list();
}
