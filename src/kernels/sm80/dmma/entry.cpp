// The variants as operations.
#include "kernels/common/cost.hpp"
#include "kernels/common/reducer.hpp"
#include "kernels/common/store_path.hpp"
#include "kernels/sm80/dmma/dmma.hpp"
#include "kernels/sm80/dmma/variant.hpp"
#include "runtime/cuda.hpp"

namespace mm::dmma {
namespace {

// Kernels count their jobs, and along k, in 32 bits.
constexpr std::int64_t most_counted = std::int64_t{1} << 29;

// Whether a view divides into aligned pairs of doubles: along its rows, or as complex entries.
bool has_pairs(const View& view) {
  return is_complex(view.type) ? reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0
                               : divides_into(view, 2);
}

// A lane's pair of reals is part of a run of only 64 bytes, which must then be whole sectors.
bool stores_pairs(const Problem& problem) {
  return has_pairs(problem.dst) && has_pairs(problem.addend) &&
         (is_complex(problem.type()) || partial_sectors(problem.dst, 8) == 0);
}

// `view` is (m or n) x k.
Operand operand_of(const View& view) {
  const bool along_k = view.runs_along_rows();
  const View lines = along_k ? view : view.transposed();
  return {lines, along_k, has_pairs(along_k ? lines.block(0, 0, lines.rows, depth) : lines)};
}

// If lines along k start inside sectors, each k-tile shares one with the next. The L1 cache keeps
// it if the stages leave room, and the product is then up to 1.3 times as fast.
Operand operand_for(const Variant& variant, const View& view, const Gpu& gpu) {
  Operand operand = operand_of(view);
  const auto staged = static_cast<std::int64_t>(variant.resident * variant.shared_bytes);
  operand.through_l1 = operand.along_k && view.type == Type::f64 &&
                       partial_sectors(operand.lines, depth) > 0 &&
                       staged <= gpu.shared_bytes - 36 * 1024;
  return operand;
}

tile_plan::Shape shape_for(const Variant& variant, const Problem& problem, const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const int parts = is_complex(problem.type()) ? 2 : 1;
  const auto lines = [&](const View& view, int extent) {
    const double present = std::min(1.0, static_cast<double>(view.rows) / extent);
    const Operand operand = operand_for(variant, view, gpu);
    const bool straddles = partial_sectors(operand.lines, depth) > 0 && !operand.through_l1;
    return extent * present *
           (!operand.by_pairs ? rates.dmma_unaligned_slowdown
            : straddles       ? rates.dmma_straddling_slowdown
                              : 1);
  };
  const double loaded =
      lines(problem.a, variant.tile_m) + lines(problem.b.transposed(), variant.tile_n / parts);
  const double area = variant.tile_m * variant.tile_n;
  const double multiplying = depth * area / gpu.architecture->peaks.tensor_f64;
  return {
      .tile_m = variant.tile_m,
      .tile_n = variant.tile_n / parts,
      .depth = depth / parts,
      .resident = variant.resident,
      .step_cycles = overlapped({multiplying, rates.dmma_line * loaded}, rates.pipeline_overlap),
      .stall_cycles = rates.dmma_stall,
      .store_cycles = rates.dmma_entry * area,
      .overlap = rates.dmma_overlap};
}

// Early eviction is a loss if a sector is still half written, or in a batch of small products,
// whose operands need not stay long.
bool evicts(const View& dst, const Gpu& gpu) {
  return outgrows_cache(dst.matrices(0, 1), gpu) && partial_sectors(dst, 8) == 0;
}

class Dmma final : public Operation {
 public:
  Dmma(const Variant& variant, bool splits)
      : Operation({.name = variant.name,
                   .summary = variant.summary,
                   .fuses = true,
                   .requirement = &dmma_requirement}),
        variant_(variant),
        splits_(splits) {}

  [[nodiscard]] const char* refusal(const Problem& problem) const override {
    return real_type(problem.type()) == Type::f64 ? nullptr : "it takes f64 and c128";
  }

  [[nodiscard]] std::vector<Tactic> tactics(const Problem& given, const Gpu& gpu) const override {
    if (!splits_) return {Tactic{}};
    const bool swapped = variant_.tile_m < thin_tile && given.n() < given.m();
    const Problem problem = swapped ? given.transposed() : given;
    return tile_plan::tactics(shape_for(variant_, problem, gpu), problem, gpu, swapped);
  }

  [[nodiscard]] Offer offer(const Problem& given, const Gpu& gpu,
                            const Tactic& tactic) const override {
    const Problem problem = arranged(given, tactic);
    const tile_plan::Shape shape = shape_for(variant_, problem, gpu);
    const tile_plan::Schedule schedule = make_schedule(shape, problem, tactic.slices);
    if (std::max(schedule.count, schedule.slice_length) > most_counted)
      return {"it counts only up to 2^29"};
    return tile_plan::offer(shape, problem, gpu, tactic);
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Problem problem = arranged(given, launch.tactic);
    const tile_plan::Schedule schedule =
        make_schedule(shape_for(variant_, problem, launch.gpu), problem, launch.tactic.slices);
    Arena arena(launch.workspace);
    const SplitK split(problem, schedule.slices, arena);
    const Problem product = split.product(problem);
    Params params{operand_for(variant_, problem.a, launch.gpu),
                  operand_for(variant_, problem.b.transposed(), launch.gpu),
                  product,
                  schedule,
                  stores_pairs(product),
                  !split.reduces && evicts(problem.dst, launch.gpu),
                  condition_in(launch.fused)};
    void* argument = &params;
    launch_kernel(variant_.functions[is_complex(problem.type()) ? 1 : 0],
                  {static_cast<unsigned>(schedule.count), variant_.threads,
                   claimed_bytes(schedule, variant_.resident, variant_.shared_bytes, launch.gpu)},
                  &argument, launch.stream);
    split.reduce(problem, launch.stream);
  }

 private:
  const Variant& variant_;
  bool splits_;
};

}  // namespace

Operations kernels() {
  static const OperationList<Dmma> all({variants()}, true);
  return all.list();
}

// The largest tile has the fewest blocks to start in vain.
Operations fallback_kernels() {
  static const OperationList<Dmma> largest({variants().last(1)}, false);
  return largest.list();
}

}  // namespace mm::dmma
