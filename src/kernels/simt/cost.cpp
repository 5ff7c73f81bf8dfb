// The layouts and costs of `naive`, `dots`, `brief` and `tiny`.
#include "kernels/common/cost.hpp"

#include "kernels/common/store_path.hpp"
#include "kernels/simt/brief.hpp"
#include "kernels/simt/dots.hpp"
#include "kernels/simt/list.hpp"
#include "kernels/simt/tiny.hpp"

namespace mm {
namespace {

// What a multiply-add costs, beside one in f32.
double weight(Type type) {
  return (is_complex(type) ? 4 : 1) * (real_type(type) == Type::f64 ? 2 : type == Type::i8 ? 4 : 1);
}

// The models are of an H100, whose plain arithmetic in f64 few other GPUs come near. Where that
// is the limit, a little of the rest still shows.
double at_most_peak(double seconds, const Problem& problem, const Gpu& gpu) {
  const Peaks& peaks = gpu.architecture->peaks;
  const int lanes = real_type(problem.type()) == Type::f64 ? peaks.f64 : peaks.f32;
  return std::max(seconds, seconds / 8 + seconds_at(lanes, problem, gpu));
}

// With no pipeline, what a multiprocessor has to get through and what a block waits for add up.
double seconds_of(double start, double cycles, const Problem& problem, const Gpu& gpu) {
  const double bytes = bytes_of(problem.a) + bytes_of(problem.b) + bytes_of(problem.dst);
  return at_most_peak((start + beside_memory(cycles, bytes, gpu)) / gpu.cycles_per_second, problem,
                      gpu);
}

// The cache lines that a warp's load touches, when its lanes cover a block of a view.
double lines_touched(const View& view, std::int64_t rows, std::int64_t cols) {
  const auto step = [&](std::int64_t stride) {
    return static_cast<double>(std::abs(stride) * size_of(view.type)) / 128;
  };
  const double down =
      1 + static_cast<double>(std::min(rows, view.rows) - 1) * std::min(1.0, step(view.row_stride));
  const double along =
      1 + static_cast<double>(std::min(cols, view.cols) - 1) * std::min(1.0, step(view.col_stride));
  return down * along;
}

double brief_seconds(const Problem& problem, const Gpu& gpu, int side, std::int64_t blocks) {
  const Rates& rates = *gpu.rates;
  const auto each = static_cast<double>(ceil_div(blocks, gpu.processors));
  const auto k = static_cast<double>(round_up(problem.k(), 4));
  const double k_tiles = std::ceil(k / brief::depth);
  const double height = std::min(1.0, static_cast<double>(problem.m()) / side);
  const double squares = side * side / (32.0 * 32);
  const double working = each * (k_tiles * side * rates.brief_line +
                                 k * height * squares * weight(problem.type()) * rates.brief_term);
  const double rounds =
      std::max(1.0, each / brief::resident(side, static_cast<int>(size_of(problem.type()))));
  const double waiting = (rounds - 1) * rates.block_start + rounds * k * rates.term_latency;
  return seconds_of(rates.brief_start, working + waiting, problem, gpu);
}

}  // namespace

Offer brief::offer(const Problem& problem, const Gpu& gpu, const Tactic& tactic) {
  const int side = tactic.tile_m;
  const std::int64_t blocks =
      ceil_div(problem.m(), side) * ceil_div(problem.n(), side) * problem.batch();
  if (std::max(blocks, problem.k()) > 1 << 30) return {"it counts only up to 2^30"};
  return {nullptr, brief_seconds(problem, gpu, side, blocks), 0, tactic};
}

double dots::seconds(const Problem& problem, const Gpu& gpu, const Teams& teams) {
  const Rates& rates = *gpu.rates;
  const int lanes_k = 32 / teams.entries;
  const int warps = teams.count * teams.warps;
  const std::int64_t blocks =
      ceil_div(problem.m() * problem.n() * problem.batch(), teams.count * teams.entries);
  const auto each = static_cast<double>(warps * ceil_div(blocks, gpu.processors));
  const auto terms = static_cast<double>(ceil_div(problem.k(), lanes_k * teams.warps));
  const double loops = std::ceil(terms / dots::in_flight);
  const double lines_a = lines_touched(problem.a, ceil_div(teams.entries, problem.n()), lanes_k);
  const double lines_b = lines_touched(problem.b, lanes_k, teams.entries);
  const double lines = lines_a + lines_b;
  // The rest are in L1, since other entries need them too.
  const double fresh_lines =
      lines_a / static_cast<double>(problem.n()) + lines_b / static_cast<double>(problem.m());
  const double working =
      each * (rates.dots_warp + rates.dots_block / warps +
              terms * (lines * rates.dots_line + fresh_lines * rates.dots_fresh_line));
  const double waiting =
      std::max(1.0, each / 32) *
      (loops * rates.latency + terms * lines * rates.dots_line_latency +
       std::log2(lanes_k) * rates.exchange + (teams.warps > 1 ? teams.warps * rates.exchange : 0));
  return seconds_of(rates.dots_start, working + waiting, problem, gpu);
}

std::vector<Tactic> dots::tactics(const Problem& problem, const Gpu& gpu) {
  std::vector<Tactic> list;
  const std::int64_t entries = problem.m() * problem.n() * problem.batch();
  if (std::max(entries, problem.k()) > 1 << 30) return list;
  // From a few loops for each thread down to a term or two.
  for (int sharers = 1; sharers <= 1024 && (sharers == 1 || sharers <= problem.k() / 2);
       sharers *= 2) {
    if (sharers < 1024 && problem.k() > std::int64_t{8} * in_flight * sharers &&
        entries * sharers < std::int64_t{2048} * gpu.processors)
      continue;
    for (const int lanes_k : {1, 2, 4, 8, 16, 32}) {
      const int warps_k = sharers / lanes_k;
      if (warps_k < 1 || warps_k > 32 || (warps_k > 1 && (lanes_k == 2 || lanes_k == 16))) continue;
      const std::int64_t warps = ceil_div(entries * sharers, 32);
      const int teams = std::max(1, (warps > std::int64_t{8} * gpu.processors ? 8 : 2) / warps_k);
      if (warps < 1 << 26) list.push_back({.own = Teams{32 / lanes_k, warps_k, teams}});
    }
  }
  return list;
}

double naive_seconds(const Problem& problem, const Gpu& gpu, std::int64_t blocks) {
  const Rates& rates = *gpu.rates;
  const auto k = static_cast<double>(problem.k());
  const auto each = static_cast<double>(ceil_div(blocks, gpu.processors));
  // A warp's loads are as slow as the lines that they touch.
  const double lines =
      lines_touched(problem.a, ceil_div(32, problem.n()), 1) + lines_touched(problem.b, 1, 32);
  const double warps = std::min(8.0, static_cast<double>(problem.m() * problem.n()) / 32);
  const double working = each * (rates.naive_block + k * warps * lines * rates.naive_line);
  const double waiting = std::max(1.0, each / 6) * k * rates.naive_term_latency;
  return seconds_of(rates.naive_start, working + waiting, problem, gpu);
}

double tiled_seconds(const Problem& problem, const Gpu& gpu, std::int64_t tiles, bool in_doubles) {
  const double step_cycles =
      (in_doubles || problem.type() == Type::i8 ? 420 : 220) * (is_complex(problem.type()) ? 2 : 1);
  const double tile_cycles = 36000 + static_cast<double>(problem.k()) * step_cycles;
  const auto waves = static_cast<double>(ceil_div(tiles, gpu.processors));
  return at_most_peak(launch_seconds + waves * tile_cycles / gpu.cycles_per_second, problem, gpu);
}

tiny::Layout tiny::lay_out(const Problem& problem) {
  constexpr int most_bytes = 36 * 1024;
  const auto size = static_cast<int>(size_of(sum_type(problem.type())));
  Layout layout{};
  layout.down = static_cast<int>(ceil_div(problem.m(), side));
  layout.across = static_cast<int>(ceil_div(problem.n(), side));
  layout.row_pitch = side * ((layout.down + layout.across) | 1);
  const int squares = layout.down * layout.across;
  const auto matrix_bytes = [&](int depth) { return (depth * layout.row_pitch + side) * size; };
  layout.matrices = static_cast<int>(std::min<std::int64_t>(
      {threads / squares, problem.batch(), most_bytes / matrix_bytes(side)}));
  layout.depth = static_cast<int>(std::min<std::int64_t>(round_up(problem.k(), side), 256));
  while (layout.matrices * matrix_bytes(layout.depth) > most_bytes)
    layout.depth = round_up(layout.depth / 2, side);
  layout.matrix_pitch = matrix_bytes(layout.depth) / size;
  layout.shared_bytes =
      layout.matrices * std::max(matrix_bytes(layout.depth), squares * side * side * size);
  return layout;
}

Offer tiny::offer(const Problem& problem, const Gpu& gpu) {
  if (std::max(problem.m(), problem.n()) > 128 ||
      ceil_div(problem.m(), side) * ceil_div(problem.n(), side) > threads) {
    return {.refusal = "it takes a C of up to 2,048 entries and 128 a side"};
  }
  const Rates& rates = *gpu.rates;
  const Layout layout = lay_out(problem);
  const std::int64_t blocks = ceil_div(problem.batch(), layout.matrices);
  if (blocks >= std::int64_t{1} << 31) return {.refusal = "the batch is too long for one grid"};
  const auto k = static_cast<double>(problem.k());
  const auto each = static_cast<double>(ceil_div(blocks, gpu.processors));
  const auto by_quads = [](const View& view) {
    return divides_into(view.runs_along_rows() ? view : view.transposed(), side);
  };
  const double loads =
      std::ceil(k * layout.matrices * (layout.down + layout.across) / (4 * threads));
  const double working =
      each * ((divides_into(problem.dst, side) ? 0 : rates.tiny_unaligned_store) +
              k * rates.tiny_term * weight(problem.type()) +
              loads * rates.tiny_load * (size_of(problem.type()) > 4 ? 2 : 1) *
                  (by_quads(problem.a) && by_quads(problem.b) ? 1 : rates.tiny_unaligned_slowdown));
  const double waiting = std::max(1.0, each / 6) *
                         (rates.tiny_start + loads * 2 * rates.latency + k * rates.term_latency);
  return {.seconds = seconds_of(0, working + waiting, problem, gpu)};
}

}  // namespace mm
