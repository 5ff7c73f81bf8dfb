#include "stream/plan/model.hpp"

#include <algorithm>

#include "dispatch/architecture.hpp"
#include "io/calls.hpp"
#include "stream/transfer/cache.hpp"

namespace mm {
namespace {

// For each run that reaches the disk before its neighbours in the file have been written.
constexpr double lone_run_seconds = 2e-5;

double real(std::int64_t count) { return static_cast<double>(count); }

// One pass over a matrix of rows x cols, in windows of height x width.
struct Sweep {
  double bytes = 0;
  double seconds = 0;
  double window_seconds = 0;
};

Sweep sweep_over(const Operand& operand, Type type, std::int64_t rows, std::int64_t cols,
                 std::int64_t height, std::int64_t width) {
  if (operand.route == Route::in_place || rows == 0 || cols == 0) return {};
  const double bytes =
      real(rows) * real(cols) * (operand.packed ? 1 / real(calls_per_byte) : real(size_of(type)));
  const std::int64_t cuts = operand.column_major ? ceil_div(rows, height) : ceil_div(cols, width);
  const double jumps = cuts == 1 ? 0 : real(cuts) * real(operand.column_major ? cols : rows);
  const double seconds = bytes / operand.bytes_per_second + jumps * operand.seconds_per_line;
  return {bytes, seconds, seconds * real(height) / real(rows) * real(width) / real(cols)};
}

// All of a plan's passes over A or B.
struct Input {
  Sweep pass;
  double seconds;
  double disk_seconds;
};

Input input_of(const Operand& operand, Type type, const Window& whole, const Window& panel,
               double passes, const Kept& kept) {
  const auto pass_of = [&](const Operand& rates, std::int64_t height, std::int64_t width) {
    return sweep_over(ordered(rates, operand.column_major, whole.rows, whole.cols), type,
                      whole.rows, whole.cols, height, width);
  };
  const Sweep direct = sweep_over(operand, type, whole.rows, whole.cols, panel.rows, panel.cols);
  const double uncached = (1 - kept.share()) * direct.seconds * passes;
  if (kept.lines == 0) return {direct, uncached, operand.from_disk ? uncached : 0};
  const double disk = uncached + kept.share() * pass_of(operand, kept.rows, kept.cols).seconds;
  const double copies = pass_of(in_ram, panel.rows, panel.cols).seconds * passes;
  return {direct, disk + kept.share() * copies, disk};
}

// What writing a file costs beyond one pass, when blocks are narrower than it is.
struct Scatter {
  double seconds = 0;
  double tail_seconds = 0;  // Of all writing, what cannot begin until the last block.
};

Scatter scatter_of(const Plan& plan, const Sweep& store) {
  const Workload& work = plan.work;
  const bool by_rows = !work.c.column_major;
  const std::int64_t cuts = by_rows ? plan.blocks_across() : plan.blocks_down();
  const std::int64_t strips = by_rows ? plan.blocks_down() : plan.blocks_across();
  if (!work.to_file || work.reduction || cuts == 1) return {0, store.window_seconds};
  // In the file's order, a strip's runs join in the page cache, and go to the disk together,
  // unless there is no room for them there.
  const double lone = real(cuts) * real(by_rows ? work.m : work.n) * lone_run_seconds;
  if (work.mirrors()) return {work.c.from_disk ? lone : lone / 2, store.window_seconds};
  if (plan.row_by_row != by_rows && strips > 1) return {lone, store.window_seconds};
  return {work.c.from_disk ? lone : 0, store.seconds / real(strips)};
}

Cost cost_of(const Plan& plan, const Speeds& speeds) {
  const Workload& work = plan.work;
  Cost cost{real(work.m) * real(work.n), real(plan.blocks_across()), real(plan.blocks_down())};
  for (const PluginPtr& plugin : work.plugins) plugin->add_cost(plan, speeds, cost);
  return cost;
}

// The bytes that steps move within the device's memory. Each reads its panels and writes its block,
// and all but the first read the block too. Preparing a panel reads it twice more, and writes it.
double traffic_of(const Plan& plan, const Speeds& speeds, const Cost& cost) {
  const Workload& work = plan.work;
  const double vectors = real(work.m) * cost.uses_of_a * (rewrites_a(work, speeds) ? 4 : 1) +
                         real(work.n) * cost.uses_of_b * (rewrites_b(work, speeds) ? 4 : 1);
  return real(work.k) * vectors * real(size_of(work.product_type())) + cost.panel_bytes +
         cost.entries * cost.stored_share * real(size_of(plan.wide_type())) *
             (2 * real(plan.panels()) - 1);
}

}  // namespace

Speeds speeds_of(const DeviceInfo& device, Type type, Precision precision) {
  const Type real = real_type(type);
  const double processors = device.processors;
  const double work = is_complex(type) ? 4 : 1;
  if (device.gpu < 0) {
    return {.flops = processors * (real == Type::f64 ? 25e9 : 50e9) / work,
            .memory_bytes = std::min(processors * 10e9, 50e9),
            .allocation_bytes = 4e9,
            .step_seconds = 2e-4,
            .fold_side = 8,
            .step_bytes = processors * 2e6,
            .doubling_gain = 0.01};
  }
  const Architecture& architecture = architecture_of(device.capability, device.name);
  return {
      .flops = processors * architecture.sustained_flops(real, precision) / work,
      .memory_bytes = processors * 20e9,
      .allocation_bytes = 500e9,
      .step_seconds = 1e-4,
      .prepares = is_complex(type) ? architecture.wgmma : architecture.emulates(type, precision),
      .turns = is_8_bit(type)};
}

Estimate estimate_computing(const Plan& plan, const Speeds& speeds) {
  const Workload& work = plan.work;
  Estimate result{};
  if (plan.blocks() == 0) return result;

  const Cost cost = cost_of(plan, speeds);
  const double entries = cost.entries;
  const double traffic = traffic_of(plan, speeds, cost);
  const double products =
      cost.products * (2 * entries * real(work.k) / speeds.flops + traffic / speeds.memory_bytes);
  result.step_seconds = products *
                        std::min(real(plan.block_rows) * real(plan.block_cols) / entries, 1.0) *
                        (work.k == 0 ? 1 : real(plan.depth) / real(work.k));
  result.compute_seconds = products +
                           real(plan.blocks()) * real(plan.panels()) * speeds.step_seconds +
                           cost.block_seconds;
  return result;
}

Estimate estimate(const Plan& plan, const Speeds& speeds) {
  const Workload& work = plan.work;
  const Layout layout = plan.layout();
  Estimate result = estimate_computing(plan, speeds);
  if (plan.blocks() == 0) return result;

  // `ends` is what nothing can overlap: the first loads and the last store. `stalls` is what the
  // products must wait for in between, for want of a second buffer.
  double ends = real(plan.reserved().bytes()) / speeds.allocation_bytes;
  double load_ends = 0;
  double stalls = 0;
  double disk = 0;
  const auto load = [&](const Operand& operand, const Input& input, double passes, int prepasses,
                        int count) {
    const auto& [pass, seconds, disk_seconds] = input;
    disk += disk_seconds;
    if (operand.route != Route::staged) {
      result.compute_seconds += seconds;
      return;
    }
    result.staged_bytes += pass.bytes * passes;
    result.load_seconds += seconds;
    const double first = std::min(pass.window_seconds, seconds);
    load_ends += first;
    stalls += (seconds - first) * (count == 1 ? 1 : prepasses > 0 ? prepasses / passes : 0);
  };
  const Caching caching = caching_of(plan);
  ends += real(caching.bytes()) / in_ram.bytes_per_second;
  load(work.a,
       input_of(work.a, work.product.type, {0, 0, work.m, work.k},
                {0, 0, plan.block_rows, plan.depth}, plan.passes_over_a(), caching.a),
       plan.passes_over_a(), plan.prepasses().a, layout.a.count);
  load(work.b,
       input_of(work.b, work.product.type, {0, 0, work.k, work.n},
                {0, 0, plan.depth, plan.block_cols}, plan.passes_over_b(), caching.b),
       plan.passes_over_b(), plan.prepasses().b, layout.b.count);
  const auto block_pass = [&](const Operand& operand, Type type) {
    return sweep_over(operand, type, work.m, work.n, plan.block_rows, plan.block_cols);
  };
  if (work.addend) {
    const Sweep pass = block_pass(*work.addend, work.product.addend_type());
    load(*work.addend, {pass, pass.seconds, 0}, 1, 0, 1);
  }
  if (speeds.step_bytes > 0) {
    // About half of what transforms move is in the cache already.
    const double bytes = std::max(result.staged_bytes, cost_of(plan, speeds).panel_bytes / 2);
    const double more = bytes / speeds.step_bytes - real(plan.blocks()) * real(plan.panels());
    result.compute_seconds += std::max(more, 0.0) * speeds.step_seconds;
  }

  const Sweep store = work.reduction ? sweep_over(work.c, Type::i8, plan.reduced_rows(),
                                                  work.reduction->download_bytes, plan.block_rows,
                                                  work.reduction->download_bytes)
                                     : block_pass(work.c, work.product.out_type);
  const Scatter scatter = scatter_of(plan, store);
  result.store_seconds = store.seconds + scatter.seconds;
  ends += load_ends + scatter.tail_seconds;
  const double loads = result.load_seconds - load_ends;
  const double stores = result.store_seconds - scatter.tail_seconds;
  const double computing = result.compute_seconds + stalls;
  // Stores begin only once the first block is whole, and pause while the products stall.
  const double first_block = std::max(loads, computing) / real(plan.blocks());
  double longest = std::max({loads, computing, first_block + stalls + stores});
  if (work.to_file) longest = std::max(longest, disk - load_ends + stores);  // One disk does both.
  if (plan.result_buffers == 1) {
    // A store then overlaps only those of the next block's panels that gather in separate sums.
    const double held_up = layout.sums.count == 0 ? 1 : 1 / real(plan.panels());
    const double loads_held_up = held_up * loads * (1 - 1 / real(plan.panels()));
    longest = std::max(longest, stores + std::max(held_up * computing, loads_held_up));
  }
  // The stages share the host's cores and memory, so even a hidden one is not free.
  result.seconds = ends + 0.8 * longest + 0.2 * (loads + computing + stores);
  return result;
}

}  // namespace mm
