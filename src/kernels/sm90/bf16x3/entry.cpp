#include "kernels/sm90/bf16x3/entry.hpp"

#include "kernels/common/cost.hpp"
#include "kernels/common/group_grid.hpp"
#include "kernels/common/store_path.hpp"
#include "kernels/common/truncation.hpp"
#include "kernels/sm90/tensor_map.hpp"

namespace mm::sm90::bf16x3 {
namespace {

constexpr std::int64_t most_tiles = std::int64_t{1} << 26;

bool tma_takes(const View& operand) {
  return tma_takes_rows(operand) || tma_takes_rows(operand.transposed());
}

std::int64_t tiles_of(const Shape& shape, const Problem& problem) {
  return ceil_div(problem.m(), tile_m) * ceil_div(problem.n(), shape.tile_n) * problem.batch();
}

Schedule schedule_of(const Shape& shape, const Problem& problem, int slices, const Gpu& gpu) {
  return make_schedule(problem, {tile_m, shape.tile_n, tile_k}, slices, gpu.processors);
}

// TMA cannot start a line at just any element, or stop at a group's last term.
bool tma_takes(const View& vectors, int side, const Groups& groups) {
  if (groups.are(Along::k)) return false;
  return groups.any() && side == 0 ? tma_takes_rows(vectors) : tma_takes(vectors);
}

// The lines of an A that is loaded as an UnalignedTile.
std::optional<View> unaligned_lines(const Shape& shape, const View& a) {
  const View lines = distinct_matrices(a.runs_along_rows() ? a : a.transposed());
  if (shape.unaligned_a && !tma_takes(a) && operands::has_lines(lines)) return lines;
  return std::nullopt;
}

double tensor_cycles(const Shape& shape, const Gpu& gpu) {
  return 1.0 * products * tile_m * shape.tile_n * tile_k / gpu.architecture->peaks.tensor_16_bit;
}

// Of one k-tile.
double step_cycles(const Shape& shape, const Problem& problem, const Gpu& gpu) {
  const bool by_units = unaligned_lines(shape, problem.a).has_value();
  const int copied = (by_units || tma_takes(problem.a, 0, problem.groups) ? 0 : tile_m) +
                     (tma_takes(problem.b, 1, problem.groups) ? 0 : shape.tile_n);
  return tensor_cycles(shape, gpu) + gpu.rates->bf16x3_stall +
         (by_units ? gpu.rates->bf16x3_unaligned_tile : 0) +
         copied * gpu.rates->bf16x3_unaligned_line;
}

double product_cycles(const Shape& shape, const Problem& problem, const Schedule& schedule,
                      const View& target, const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const double area = tile_m * shape.tile_n;
  const double tensor = tensor_cycles(shape, gpu);
  const double step = step_cycles(shape, problem, gpu);
  const double computing =
      ceil_div(schedule.count, gpu.processors) *
      (schedule.slice_k_tiles * step +
       area * (rates.bf16x3_entry + (divides_into(target, 2) ? 0 : rates.bf16x3_unaligned_entry)));
  const double moving =
      memory_cycles(bytes_of(problem.a) + bytes_of(problem.b) + bytes_of(target), gpu);
  const double powering =
      1.0 * schedule.count / gpu.processors * schedule.slice_k_tiles * tensor * rates.bf16x3_energy;
  return rates.bf16x3_start + overlapped({computing, moving, powering}, rates.bf16x3_overlap);
}

class Grouped final : public Operation {
 public:
  explicit Grouped(const Variant& variant)
      : Operation({.name = variant.name,
                   .summary = variant.summary,
                   .requirement = &wgmma_requirement,
                   .order = Order::wgmma}),
        variant_(variant) {}

  [[nodiscard]] const char* refusal(const Problem& problem) const override {
    if (problem.epilogue.activation != Activation::none ||
        (problem.epilogue.bias.data != nullptr && problem.beta != 0)) {
      return "it has no activation, and a bias only in place of an addend";
    }
    return problem.k() == 0 ? "it needs a k" : refusal_to_emulate(problem);
  }

  [[nodiscard]] std::vector<Tactic> tactics(const Problem& problem,
                                            const Gpu& /*gpu*/) const override {
    const Tactic tactic{.swapped = swaps_segmented(problem)};
    if (!GroupGrid::holds(arranged(problem, tactic), tile_m, variant_.shape.tile_n)) return {};
    return {tactic};
  }

  [[nodiscard]] Offer offer(const Problem& given, const Gpu& gpu,
                            const Tactic& tactic) const override {
    const Shape& shape = variant_.shape;
    const Problem problem = arranged(given, tactic);
    const GroupGrid grid(problem, tile_m, shape.tile_n, gpu.processors);
    const double tile = grid.likely_k_tiles(tile_k) * step_cycles(shape, problem, gpu) +
                        tile_m * shape.tile_n * gpu.rates->bf16x3_entry;
    const double cycles = std::ceil(grid.likely_tiles() / gpu.processors) * tile;
    return {nullptr, (gpu.rates->bf16x3_start + cycles) / gpu.cycles_per_second, 0, tactic};
  }

  void launch(const Problem& given, const Launch& launch) const override {
    Schedule everywhere;
    everywhere.count = launch.gpu.processors;
    variant_.launch({variant_.shape, everywhere, arranged(given, launch.tactic), launch});
  }

 private:
  const Variant& variant_;
};

}  // namespace

Source::Source(const Setup& setup, int side)
    : vectors(side == 0 ? setup.problem.a : setup.problem.b.transposed()) {
  const auto* copies = std::any_cast<const AlignedCopies*>(&setup.launch.fused.mainloop);
  copied = copies != nullptr && (*copies)->at(side).data != nullptr;
  const View& read = copied ? (*copies)->at(side) : vectors;
  by_tma = tma_takes(read, side, setup.problem.groups);
  major = (by_tma ? tma_takes_rows(read) : read.runs_along_rows()) ? Major::k : Major::mn;
  if (!by_tma) return;
  map = major == Major::k ? map_rows(read, side == 0 ? tile_m : setup.shape.tile_n)
                          : map_rows(read.transposed(), tile_k);
}

LoadParams::LoadParams(const Setup& setup) : a(setup, 0), b(setup, 1) {
  if (const auto lines = unaligned_lines(setup.shape, setup.problem.a))
    unaligned = operands::lines_of(*lines);
}

Product::Product(const Variant& variant)
    : Operation({.name = variant.name,
                 .summary = variant.summary,
                 .requirement = &wgmma_requirement,
                 .order = Order::wgmma}),
      variant_(variant) {}

const char* Product::refusal(const Problem& problem) const {
  return variant_.inner ? nullptr : refusal_to_emulate(problem);
}

std::vector<Tactic> Product::tactics(const Problem& given, const Gpu& gpu) const {
  std::vector<Tactic> list;
  const Shape& shape = variant_.shape;
  // The products of the pieces are not added in a symmetric order.
  const bool swapped =
      given.invariant != Invariant::none
          ? given.invariant == Invariant::cols
          : !variant_.inner && tiles_of(shape, given.transposed()) < tiles_of(shape, given);
  const Problem problem = swapped ? given.transposed() : given;
  const std::int64_t tiles = tiles_of(shape, problem);
  if (!within_reach(problem) || tiles > most_tiles) return list;
  // One slice, and enough to fill a part of the GPU, or all of it a few times.
  for (const int quarters : {0, 1, 2, 4, 8, 12, 16}) {
    const int slices = even_slices(
        problem, tile_k,
        std::max<std::int64_t>(1, std::int64_t{quarters} * gpu.processors / (4 * tiles)));
    if (list.empty() || list.back().slices != slices)
      list.push_back({.slices = slices, .swapped = swapped});
  }
  return list;
}

Offer Product::offer(const Problem& given, const Gpu& gpu, const Tactic& wanted) const {
  const Problem problem = arranged(given, wanted);
  Tactic tactic = wanted;
  tactic.slices = even_slices(problem, tile_k, wanted.slices);
  Arena arena;
  const SplitK split(problem, tactic.slices, arena);
  if (split.refusal != nullptr) return {split.refusal};
  const Schedule schedule = schedule_of(variant_.shape, problem, tactic.slices, gpu);
  const double cycles =
      product_cycles(variant_.shape, problem, schedule, split.target(problem), gpu) +
      split.cycles(problem, gpu);
  return {nullptr, cycles / gpu.cycles_per_second, arena.used(), tactic};
}

void Product::launch(const Problem& given, const Launch& launch) const {
  const Problem problem = arranged(given, launch.tactic);
  Arena arena(launch.workspace);
  const SplitK split(problem, launch.tactic.slices, arena);
  variant_.launch({variant_.shape, schedule_of(variant_.shape, problem, split.slices, launch.gpu),
                   split.product(problem), launch});
  if (split.reduces) variant_.reduce(problem, split, launch);
}

Operations kernels() {
  static const OperationList<Product> all({variants()});
  return all.list();
}

Operations grouped_kernels() {
  static const OperationList<Grouped> all({grouped_variants()});
  return all.list();
}

}  // namespace mm::sm90::bf16x3
