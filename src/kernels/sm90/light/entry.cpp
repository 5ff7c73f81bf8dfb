// The light kernel's tactics, costs and launch.
#include "kernels/sm90/light/entry.hpp"

#include <fmt/format.h>

#include <utility>

#include "kernels/common/cost.hpp"
#include "kernels/common/reducer.hpp"
#include "kernels/sm90/light/variant.hpp"
#include "kernels/sm90/limits.hpp"
#include "kernels/sm90/operand.hpp"
#include "kernels/sm90/tensor_map.hpp"

namespace mm::light {
namespace {

constexpr int reserved_bytes = 1024;  // Of shared memory, that CUDA keeps for each block.
constexpr int barrier_bytes = most_stages * sm90::Stages::barrier_bytes;

struct Own {
  sm90::Copies copies;
  int resident;  // Blocks that share a multiprocessor's memory.
};

struct Plan {
  Plan(const Shape& shape, const Problem& problem, const Gpu& gpu, const Tactic& tactic,
       void* workspace = nullptr)
      : arena(workspace),
        operands(sm90::place_operands(shape.input, problem, tactic.as<Own>().copies, arena)),
        split(problem, tactic.slices, arena),
        grid(problem, tactic, sm90::tile_k_of(shape.input)) {
    stages.a_bytes = sm90::OperandTile{64, tactic.tile_m, operands[0].major}.bytes();
    stages.bytes = stages.a_bytes + sm90::OperandTile{64, tactic.tile_n, operands[1].major}.bytes();
    // wgmma reads a whole tile from where each operand starts.
    const int overrun = std::max(0, stages.a_bytes + shape.width * line_bytes - stages.bytes);
    const int room =
        gpu.shared_bytes / tactic.as<Own>().resident - reserved_bytes - barrier_bytes - overrun;
    stages.count = std::min({grid.most_steps(), most_stages, std::max(2, room / stages.bytes)});
    stages.barriers =
        std::max(stages.count * stages.bytes + overrun, most_rows * accumulator_pitch(shape.width));
  }

  [[nodiscard]] int shared_bytes() const { return stages.barriers + barrier_bytes; }

  Arena arena;
  std::array<sm90::Operand, 2> operands;
  SplitK split;
  TileGrid grid;
  sm90::Stages stages{};
};

double product_cycles(const Shape& shape, const Plan& plan, const Problem& problem, const Gpu& gpu,
                      const Tactic& tactic) {
  const Rates& rates = *gpu.rates;
  const TileGrid& grid = plan.grid;
  const auto& [a, b] = plan.operands;
  const View& dst = plan.split.target(problem);
  const int k_tiles = grid.most_steps();
  const int resident =
      std::min(gpu.shared_bytes / (plan.shared_bytes() + reserved_bytes), shape.resident());
  const double each = ceil_div(grid.blocks, usable_processors(grid.cluster(), gpu));
  const double rounds = std::max(1.0, each / resident);
  const double reads = sm90::line_reads(a, tactic.tile_m) / tactic.cluster.n +
                       sm90::line_reads(b, tactic.tile_n) / tactic.cluster.m;
  const double entries =
      static_cast<double>(problem.m() * problem.n()) / grid.down / grid.across / grid.ranks();
  const bool by_quads = divides_into(dst, 4);
  const double stores = std::ceil(entries / (by_quads ? 4 : 1) / threads) *
                        (dst.runs_along_rows() ? 1 : rates.light_transposed_slowdown);
  const double ends = stores * (rates.light_store + (grid.ranks() - 1) * rates.light_gather) +
                      (grid.cluster_tiles() - 1) * rates.light_multicast_start +
                      (grid.ranks() > 1 ? rates.cluster_exchange : 0);

  // What a multiprocessor has to get through, and what one block has to wait for.
  const double tensor = 64.0 * 64 / gpu.architecture->peaks.tensor_16_bit;
  const double working = each * k_tiles * shape.width * std::max(rates.light_column, tensor);
  const double promotions =
      shape.promotes ? ceil_div(k_tiles, sm90::longest_run(shape.input, problem)) : 0;
  const double refills = 1.0 * (k_tiles - plan.stages.count) / plan.stages.count;
  const double waiting = rounds * (refills * rates.latency + promotions * rates.promotion) +
                         (rounds - 1) * (ends + rates.light_round);
  const double fetching =
      k_tiles * reads * line_bytes *
      std::max(each / rates.port_bytes, grid.blocks / (gpu.processors * rates.cache_bytes));
  const double contending = k_tiles * rates.contended_line *
                            std::max(sm90::crowding(a) * grid.across / tactic.cluster.n,
                                     sm90::crowding(b) * grid.down / tactic.cluster.m);
  const double bytes = bytes_of(a.lines) + bytes_of(b.lines) +
                       bytes_of(dst) * write_amplification(dst, by_quads ? tactic.tile_n : 32, gpu);
  const bool crowded = 2.0 * grid.blocks > usable_processors(grid.cluster(), gpu) * resident;
  return rates.light_start + ends + (crowded ? rates.light_late_start : 0) +
         each * entries * rates.epilogue_entry +
         beside_memory(
             waiting + overlapped({working, fetching, contending}, rates.pipeline_overlap), bytes,
             gpu);
}

// The smallest tile, in whole spans of the swizzle, of which `count` cover the side.
int tile_for(std::int64_t side, std::int64_t count) {
  return static_cast<int>(round_up(ceil_div(side, count), 8));
}

// Lists the tactics for one arrangement of a problem, and one choice of copies.
class Lister {
 public:
  Lister(const Shape& shape, const Problem& problem, const Gpu& gpu, sm90::Copies copies,
         std::vector<Tactic>& list)
      : shape_(shape), problem_(problem), gpu_(gpu), copies_(copies), list_(list) {
    Arena arena;
    const auto [a, b] = sm90::place_operands(shape.input, problem, copies, arena);
    form_ = {problem.type(), a.major, b.major};
  }

  void add_all(bool swapped) const {
    const std::int64_t m = problem_.m();
    const auto k_tiles = static_cast<int>(ceil_div(problem_.k(), sm90::tile_k_of(shape_.input)));
    const int run = sm90::longest_run(shape_.input, problem_);
    const int runs = shape_.promotes ? 1 : ceil_div(k_tiles, run);
    for (const int rows : {most_rows, most_rows / 2}) {
      const int tile_m = form_.a == Major::mn ? most_rows : tile_for(m, ceil_div(m, rows));
      const std::int64_t tiles =
          ceil_div(m, tile_m) * ceil_div(problem_.n(), shape_.width) * problem_.batch();
      if (rows < most_rows && (tile_m > rows || m <= rows || tiles > gpu_.processors)) break;
      for (int ranks = 1; ranks <= 8; ranks *= 2) {
        if (ranks > runs && tiles * ranks > std::int64_t{4} * gpu_.processors) break;
        // A cluster adds up sums of i8 in 32 bits, so only slices help against overflow.
        const int fewest = shape_.input != Input::int8 ? ceil_div(runs, ranks)
                           : runs == 1                 ? 1
                                                       : ceil_div(k_tiles, run - ranks);
        Tactic tactic{
            .tile_m = tile_m, .cluster = {.k = ranks}, .slices = fewest, .swapped = swapped};
        add_widths(tactic);
        if (rows < most_rows || ranks > 1) continue;
        add_clusters(tactic);
        for (const int quarters : {1, 2, 4, 8}) {
          const auto slices = static_cast<int>(std::min<std::int64_t>(
              std::int64_t{quarters} * gpu_.processors / (4 * tiles), k_tiles));
          if (slices <= std::max(tactic.slices, 4)) continue;
          tactic.slices = slices;
          add_widths(tactic);
        }
      }
    }
  }

 private:
  // The same tactic, in clusters that share their operands.
  void add_clusters(Tactic tactic) const {
    const std::int64_t down = ceil_div(problem_.m(), tactic.tile_m);
    const std::int64_t across = ceil_div(problem_.n(), shape_.width);
    if (problem_.k() <= 128 ||
        down * across * tactic.slices * problem_.batch() < gpu_.processors / 4) {
      return;
    }
    for (const Cluster cluster : {Cluster{2, 1}, Cluster{1, 2}, Cluster{2, 2}, Cluster{1, 4}}) {
      if (down < cluster.m || across < cluster.n || (cluster.n == 4 && down > 1)) continue;
      tactic.cluster = cluster;
      add_widths(tactic);
    }
  }

  // For a tactic that lacks only a width and a share of the multiprocessor.
  void add_widths(Tactic tactic) const {
    const Cluster& cluster = tactic.cluster;
    const std::int64_t n = problem_.n();
    const std::int64_t layers = round_up(ceil_div(problem_.m(), tactic.tile_m), cluster.m) *
                                cluster.k * tactic.slices * problem_.batch();
    const int processors = usable_processors(cluster.m * cluster.n, gpu_);
    const auto add = [&](int tile_n) {
      tactic.tile_n = tile_n;
      if (!TileGrid::holds(problem_, tactic, sm90::tile_k_of(shape_.input))) return;
      const bool one_each = layers * ceil_div(n, tile_n) <= processors;
      int last = 0;
      for (const int resident : {2, one_each ? 1 : shape_.resident()}) {
        tactic.own = Own{copies_, resident};
        const int stages = Plan(shape_, problem_, gpu_, tactic).stages.count;
        if (std::exchange(last, stages) != stages) list_.push_back(tactic);
      }
    };
    if (form_.b == Major::mn) return add(shape_.width);
    // The fewest tiles, and as many as give every multiprocessor the same number of blocks.
    const std::int64_t across = round_up(ceil_div(n, shape_.width), cluster.n);
    const int widest = tile_for(n, across);
    add(widest);
    if (across > std::int64_t{8} * processors / layers) return;
    const std::int64_t most = round_up(layers * across, processors) / layers;
    const int filling =
        std::max(shape_.width == 64 ? 16 : shape_.width - 24, tile_for(n, most - most % cluster.n));
    if (filling < widest) add(filling);
  }

  const Shape& shape_;
  const Problem& problem_;
  const Gpu& gpu_;
  sm90::Copies copies_;
  std::vector<Tactic>& list_;
  sm90::Form form_;
};

class Light final : public Operation {
 public:
  explicit Light(const Variant& variant)
      : Operation({.name = variant.name,
                   .summary = variant.summary,
                   .fuses = true,
                   .requirement = &wgmma_requirement,
                   .order = variant.shape.input == Input::int8 ? Order::none : Order::wgmma}),
        variant_(variant) {}

  [[nodiscard]] const char* refusal(const Problem& problem) const override {
    const Shape& shape = variant_.shape;
    if (const char* reason = sm90::refusal(shape.input, problem)) return reason;
    return sm90::refusal_of_order(shape.input, shape.promotes, problem);
  }

  [[nodiscard]] std::vector<Tactic> tactics(const Problem& given, const Gpu& gpu) const override {
    std::vector<Tactic> list;
    if (!within_reach(given)) return list;
    for (const bool swapped : {false, true}) {
      // A tile can then be wide along a long m, but its stores run across the rows of C.
      if (swapped && (given.n() > most_rows || given.m() <= most_rows)) break;
      const Problem problem = swapped ? given.transposed() : given;
      for (const sm90::Copies copies : sm90::useful_copies(variant_.shape.input, problem))
        Lister(variant_.shape, problem, gpu, copies, list).add_all(swapped);
    }
    return list;
  }

  [[nodiscard]] Offer offer(const Problem& given, const Gpu& gpu,
                            const Tactic& tactic) const override {
    const Problem problem = arranged(given, tactic);
    const Plan plan(variant_.shape, problem, gpu, tactic);
    if (plan.split.refusal != nullptr) return {plan.split.refusal};
    const double cycles = sm90::prepare_cycles(plan.operands[0], plan.operands[1], gpu) +
                          product_cycles(variant_.shape, plan, problem, gpu, tactic) +
                          plan.split.cycles(problem, gpu);
    return {nullptr, cycles / gpu.cycles_per_second, plan.arena.used(), tactic};
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Tactic& tactic = launch.tactic;
    const Problem problem = arranged(given, tactic);
    const Plan plan(variant_.shape, problem, launch.gpu, tactic, launch.workspace);
    const auto& [a, b] = plan.operands;
    sm90::launch_prepare(a, b, launch.stream);
    const auto map = [](const sm90::Operand& operand, int tile) {
      return sm90::map_rows(operand.lines, operand.major == Major::k ? tile : 64);
    };
    int first_row_ranks = 0;
    for (int col = 0; col < tactic.cluster.n; ++col)
      first_row_ranks |= 1 << (col * tactic.cluster.m);
    const Problem product = plan.split.product(problem);
    variant_.launch(plan.grid,
                    {plan.stages,
                     {problem.type(), a.major, b.major},
                     tactic.tile_m,
                     tactic.tile_n,
                     sm90::longest_run(variant_.shape.input, problem),
                     a.copied && b.copied ? 0 : plan.stages.count,
                     first_row_ranks,
                     {problem.a.batch_stride != 0, problem.b.batch_stride != 0},
                     {sm90::policy_for(a, plan.grid.across / tactic.cluster.n, launch.gpu),
                      sm90::policy_for(b, plan.grid.down / tactic.cluster.m, launch.gpu)},
                     map(a, tactic.tile_m),
                     map(b, tactic.tile_n)},
                    {tactic.tile_m, tactic.tile_n, store_path_of(product), product},
                    plan.shared_bytes(), launch.stream);
    plan.split.reduce(problem, launch.stream);
  }

  [[nodiscard]] std::string details(const Tactic& tactic) const override {
    const Own& own = tactic.as<Own>();
    return fmt::format("{}, {} resident", sm90::describe_copies(own.copies), own.resident);
  }

 private:
  const Variant& variant_;
};

}  // namespace

Operations kernels() {
  static const OperationList<Light> all({variants()});
  return all.list();
}

}  // namespace mm::light
