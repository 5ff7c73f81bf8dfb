// Each variant as an entry of the kernel list.
#include "kernels/cost.hpp"
#include "kernels/cuda.hpp"
#include "kernels/dmma/dmma.hpp"
#include "kernels/dmma/variant.hpp"
#include "kernels/passes.hpp"
#include "kernels/runs.hpp"

namespace mm::dmma {
namespace {

// Kernels count their jobs, and along k, in 32 bits.
constexpr std::int64_t most_counted = std::int64_t{1} << 29;

// Whether a view divides into aligned pairs of doubles: along its rows, or as complex entries.
bool has_pairs(const View& view) {
  return is_complex(view.type) ? reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0
                               : divides_into(view, 2);
}

// `view` is (m or n) x k.
Operand operand_of(const View& view) {
  const bool along_k = view.runs_along_rows();
  const View lines = along_k ? view : view.transposed();
  return {lines, along_k, has_pairs(along_k ? lines.block(0, 0, lines.rows, depth) : lines)};
}

// Hopper's multiprocessor does 128 multiply-adds a cycle. The card is limited by power, and each
// element that a tile loads takes some of that.
fma::Shape shape_for(const Variant& variant, const Problem& problem, const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const int parts = is_complex(problem.type()) ? 2 : 1;
  const auto lines = [&](const View& view, int extent) {
    const double present = std::min(1.0, static_cast<double>(view.rows) / extent);
    return extent * present * (operand_of(view).by_pairs ? 1 : 1 + rates.dmma_unaligned_line);
  };
  const double loaded =
      lines(problem.a, variant.tile_m) + lines(problem.b.transposed(), variant.tile_n / parts);
  const double area = variant.tile_m * variant.tile_n;
  const double multiplying = depth * area / 128 * rates.dmma_slowdown + rates.dmma_side * loaded;
  const double warps = variant.threads / 32.0;
  return {.tile_m = variant.tile_m,
          .tile_n = variant.tile_n / parts,
          .depth = depth / parts,
          .resident = variant.resident,
          .step_cycles = overlapped({multiplying, rates.dmma_line * loaded}, rates.dmma_overlap) +
                         warps * rates.dmma_warp,
          .stall_cycles = rates.dmma_stall + rates.dmma_line_stall * loaded / warps,
          .job_cycles = rates.dmma_job + rates.dmma_entry * area,
          .start_cycles = rates.dmma_start};
}

// Early eviction is a loss if a sector is still half written, or in a batch of small products,
// whose operands need not stay long.
bool evicts(const View& dst) {
  return outgrows_cache(dst.matrices(0, 1)) && partial_sectors(dst, 8) == 0;
}

// `problem` is what the kernel itself forms.
void run(const Variant& variant, const Problem& problem, const fma::Schedule& schedule,
         const std::uint32_t* wanted, const Launch& launch) {
  Params params{operand_of(problem.a),
                operand_of(problem.b.transposed()),
                problem,
                schedule,
                has_pairs(problem.dst) && has_pairs(problem.addend),
                schedule.parts == 1 && evicts(problem.dst),
                wanted};
  void* argument = &params;
  launch_kernel(variant.functions[is_complex(problem.type()) ? 1 : 0],
                {static_cast<unsigned>(schedule.count), variant.threads,
                 fma::claimed_bytes(schedule, variant.resident, variant.shared_bytes, launch.gpu)},
                &argument, launch.stream);
}

class Entry final : public TacticalKernel {
 public:
  explicit Entry(const Variant& variant)
      : TacticalKernel({.name = variant.name, .summary = variant.summary, .fuses = true}),
        variant_(variant) {}

  // Other GPUs run these instructions no faster than plain ones, and have less shared memory.
  [[nodiscard]] const char* unusable(const Gpu& gpu) const override {
    return gpu.capability == 80 || gpu.capability == 90 || gpu.capability == 100
               ? nullptr
               : "it needs FP64 tensor cores (compute capability 8.0, 9.0 or 10.0)";
  }

  [[nodiscard]] std::vector<Offer> offers(const Problem& given, const Gpu& gpu) const override {
    if (real_type(given.type()) != Type::f64) return {{.refusal = "it takes f64 and c128"}};
    const Problem problem = oriented(given);
    const fma::Shape shape = shape_for(variant_, problem, gpu);
    std::vector<Offer> list = fma::offers(shape, problem, gpu);
    for (Offer& offer : list) {
      const fma::Schedule schedule = make_schedule(shape, problem, offer.tactic.parts);
      if (std::max(schedule.count, schedule.part_length) > most_counted) {
        offer = {.refusal = "it counts only up to 2^29"};
      }
    }
    return list;
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Problem problem = oriented(given);
    const fma::Schedule schedule =
        make_schedule(shape_for(variant_, problem, launch.gpu), problem, launch.tactic.parts);
    if (schedule.parts == 1) return run(variant_, problem, schedule, nullptr, launch);
    const View sums = fma::partial_sums(problem.dst, schedule.parts, launch.workspace);
    run(variant_, into_sums(problem, sums), schedule, nullptr, launch);
    launch_finish(given, problem.dst == given.dst ? sums : sums.transposed(), schedule.parts,
                  launch.stream);
  }

 private:
  [[nodiscard]] Problem oriented(const Problem& problem) const {
    return variant_.tile_m < thin_tile && problem.n() < problem.m() ? problem.transposed()
                                                                    : problem;
  }

  const Variant& variant_;
};

}  // namespace

std::span<const Kernel* const> kernels() {
  static const Entries<Entry> entries({variants()});
  return entries.list();
}

void launch_if(const std::uint32_t* wanted, const Problem& problem, const Launch& launch) {
  const Variant& variant = variants().back();
  run(variant, problem, make_schedule(shape_for(variant, problem, launch.gpu), problem, 1), wanted,
      launch);
}

}  // namespace mm::dmma
