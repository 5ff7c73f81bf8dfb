#include "kernels/ozaki/plan.hpp"

#include "kernels/cost.hpp"
#include "kernels/hopper/cost.hpp"
#include "kernels/hopper/sums.hpp"

namespace mm::ozaki {
namespace {

constexpr int patch_rows = 2 * product_shape.tile_m;
constexpr int most_strips = 16;
constexpr int most_panels = 4096;

int most_planes(Type type) { return (is_complex(type) ? 2 : 1) * most_moduli; }

// What normal and uniform data take.
int usual_planes(Type type) { return is_complex(type) ? 2 * 15 : 14; }

Side place_side(const View& vectors, std::int64_t plane_rows, Arena& arena) {
  const auto each = [&]<class T>(T) {
    return static_cast<T*>(arena.take(vectors.rows * static_cast<std::int64_t>(sizeof(T))));
  };
  View planes = arena.take(Type::i8, std::max(vectors.rows, most_planes(vectors.type) * plane_rows),
                           round_up(vectors.cols, group), 1);
  planes.rows = vectors.rows;
  return {vectors, planes, each(0.0), each(0.0), each(Weights{})};
}

void stack_planes(Side& side, std::int64_t count) {
  side.planes.rows = side.vectors.rows;
  side.planes.batch = count;
  side.planes.batch_stride = side.planes.rows * side.planes.row_stride;
}

double product_seconds(const Strip& strip, const Gpu& gpu) {
  const Product product(strip, gpu);
  return hopper::plan_seconds(product_shape, product.plan, product.problem, gpu);
}

double panel_seconds(const Problem& panel, std::int64_t strip_rows, const Gpu& gpu) {
  const Layout layout(panel, strip_rows);
  // The middle of a triangle stands for all its strips.
  Strip strip = layout.strip(0, std::min(strip_rows, panel.m()));
  strip.needed.diagonal += (panel.m() - strip.a.vectors.rows) / 2;
  const int planes = usual_planes(panel.type());
  const auto size = static_cast<double>(size_of(panel.type()));
  stack_planes(strip.a, planes);
  stack_planes(strip.b, planes);
  const auto strips = static_cast<double>(ceil_div(panel.m(), strip_rows));
  // A and B are read three times, and the residues of C once.
  const double bytes = (bytes_of(panel.a) + bytes_of(panel.b)) * (3 + (planes + 1) / size) +
                       bytes_of(panel.dst) * ((panel.beta != 0 ? 2 : 1) + planes / size);
  // A block of the survey waits for memory once for every 512 terms, in each of two passes.
  const double waiting = 4.0 * static_cast<double>(panel.k());
  const Rates& rates = *gpu.rates;
  const double passes = (10 + 3 * strips) * rates.ozaki_launch + waiting +
                        memory_cycles(rates.ozaki_traffic * bytes, gpu);
  return passes / gpu.cycles_per_second +
         rates.ozaki_product *
             (product_seconds(layout.whole(), gpu) + strips * product_seconds(strip, gpu));
}

}  // namespace

Layout::Layout(const Problem& panel, std::int64_t strip_rows, void* workspace)
    : strip_rows_(std::min(strip_rows, panel.m())) {
  Arena arena(workspace);
  whole_.findings = static_cast<Findings*>(arena.take(sizeof(Findings)));
  whole_.laps = static_cast<std::uint32_t*>(arena.take(sizeof *whole_.laps));
  whole_.needed = panel.needed;
  whole_.a = place_side(panel.a, strip_rows_, arena);
  whole_.b = place_side(panel.b.transposed(), panel.n(), arena);
  Cells& cells = whole_.cells;
  cells.down = static_cast<int>(round_up(strip_rows_, patch_rows) / Cells::rows);
  cells.across = static_cast<int>(round_up(panel.n(), product_shape.tile_n) / Cells::cols);
  cells.data =
      static_cast<std::uint32_t*>(arena.take(cells.plane_words() * 4 * most_planes(panel.type())));
  bytes_ = arena.used();
}

Strip Layout::strip(std::int64_t row, std::int64_t rows) const {
  Strip strip = whole_;
  strip.needed.diagonal += row;
  if (row > 0) {
    strip.a.norms += row;
    strip.a.weights += row;
    strip.a.unscales += row;
  }
  strip.a.vectors = strip.a.vectors.block(row, 0, rows, strip.a.vectors.cols);
  stack_planes(strip.a, most_planes(strip.a.vectors.type));
  stack_planes(strip.b, most_planes(strip.b.vectors.type));
  return strip;
}

Product::Product(const Strip& strip, const Gpu& gpu) {
  const View& a = strip.a.planes;
  const View& b = strip.b.planes;
  // Nothing is stored there. For the cost, the residues' arithmetic passes for the wider stores.
  const View dst = Arena().take(Type::i32, a.rows, b.rows, a.batch);
  problem = {.a = a, .b = b.transposed(), .addend = dst, .dst = dst, .needed = strip.needed};
  const int cluster = a.rows > product_shape.tile_m ? 2 : 1;
  plan = hopper::make_plan(product_shape, problem, gpu,
                           {.cluster_m = cluster, .cluster_n = 1, .parts = 1});
  if (plan.paces) plan.laps = strip.laps;
}

Plan make_plan(const Problem& problem, const Gpu& gpu, std::size_t workspace_limit) {
  Plan plan{{}, Panels(problem), 0};
  const auto refuse = [&](const char* reason) {
    plan.offer = {reason};
    return plan;
  };
  if (real_type(problem.type()) != Type::f64) return refuse("it takes f64 and c128");
  if (problem.precision == Precision::strict) return refuse("emulation is not strict IEEE");
  if (problem.k() < shortest_k) return refuse("it needs k >= 128");
  if (problem.k() > longest_k && !problem.epilogue.empty()) {
    return refuse("with bias, activation or a triangle it needs k <= 65,536");
  }
  if (!hopper::within_reach(problem)) return refuse("it counts only up to 2^31");
  const std::size_t limit = capped(workspace_limit);

  Panels& panels = plan.panels;
  panels.batch = 1;
  panels.k =
      std::min(problem.k(), round_up(ceil_div(problem.k(), ceil_div(problem.k(), longest_k)), 256));
  do {
    if (panels.count(problem) > most_panels) break;
    // No later panel is larger than the first.
    const Problem panel = panels.at(problem, 0, 0, 0, 0);
    for (int strips = 1; strips <= most_strips; ++strips) {
      plan.strip_rows = round_up(ceil_div(panel.m(), strips), patch_rows);
      const std::size_t bytes = Layout(panel, plan.strip_rows).bytes();
      if (bytes > limit) continue;
      const auto count = static_cast<double>(panels.count(problem));
      plan.offer = {nullptr, count * panel_seconds(panel, plan.strip_rows, gpu), bytes};
      return plan;
    }
  } while (panels.shrink(problem));
  return refuse("it would take too many panels, or more workspace");
}

}  // namespace mm::ozaki
