// Each variant as an entry of the kernel list.
#include "kernels/cuda.hpp"
#include "kernels/dmma/dmma.hpp"
#include "kernels/dmma/variant.hpp"
#include "kernels/passes.hpp"
#include "kernels/runs.hpp"

namespace mm::dmma {
namespace {

// Kernels count their jobs, and along k, in 32 bits.
constexpr std::int64_t most_counted = std::int64_t{1} << 29;

// `view` is (m or n) x k.
Operand operand_of(const View& view) {
  if (is_complex(view.type))
    return {view, true, reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0};
  const bool along_k = view.runs_along_rows();
  const View lines = along_k ? view : view.transposed();
  return {lines, along_k, divides_into(along_k ? lines.block(0, 0, lines.rows, depth) : lines, 2)};
}

// Hopper's multiprocessor does 128 multiply-adds a cycle. The card is limited by power, and each
// element that a tile loads takes some of that.
fma::Plan plan_for(const Variant& variant, const Problem& problem, const Gpu& gpu,
                   std::size_t workspace_limit) {
  const int parts = is_complex(problem.type()) ? 2 : 1;
  const double cycles = variant.tile_m * variant.tile_n / 128.0 * 1.15;
  const fma::Shape shape{.tile_m = variant.tile_m,
                         .tile_n = variant.tile_n / parts,
                         .depth = depth / parts,
                         .resident = variant.resident,
                         .step_cycles = depth * (cycles + 0.01 * (variant.tile_m + variant.tile_n)),
                         .stall_cycles = 60,
                         .job_cycles = 2500 + 0.25 * parts * variant.tile_m * variant.tile_n};
  return fma::make_plan(shape, problem, gpu, workspace_limit);
}

// `problem` is what the kernel itself forms.
void run(const Variant& variant, const Problem& problem, const fma::Schedule& schedule,
         const std::uint32_t* wanted, const Launch& launch) {
  Params params{operand_of(problem.a),
                operand_of(problem.b.transposed()),
                problem,
                schedule,
                divides_into(problem.dst, 2) && divides_into(problem.addend, 2),
                wanted};
  void* argument = &params;
  // Blocks that start while another kernel runs crowd onto the first multiprocessors with room. So
  // those of a single wave each claim their share of the shared memory.
  const std::int64_t each = ceil_div(schedule.count, launch.gpu.processors);
  const std::int64_t share =
      launch.gpu.capability == 90 && each < variant.resident ? 228 * 1024 / (each + 1) : 0;
  launch_kernel(variant.functions[is_complex(problem.type()) ? 1 : 0],
                {static_cast<unsigned>(schedule.count), variant.threads,
                 static_cast<std::size_t>(std::max<std::int64_t>(variant.shared_bytes, share))},
                &argument, launch.stream);
}

class Entry final : public Kernel {
 public:
  explicit Entry(const Variant& variant)
      : Kernel({.name = variant.name, .summary = variant.summary, .fuses = true}),
        variant_(variant) {}

  // Other GPUs run these instructions no faster than plain ones, and have less shared memory.
  [[nodiscard]] const char* unusable(const Gpu& gpu) const override {
    return gpu.capability == 80 || gpu.capability == 90 || gpu.capability == 100
               ? nullptr
               : "it needs FP64 tensor cores (compute capability 8.0, 9.0 or 10.0)";
  }

  [[nodiscard]] Offer offer(const Problem& problem, const Gpu& gpu,
                            std::size_t workspace_limit) const override {
    if (real_type(problem.type()) != Type::f64) return {.refusal = "it takes f64 and c128"};
    const fma::Plan plan = plan_for(variant_, oriented(problem), gpu, workspace_limit);
    if (std::max(plan.schedule.count, plan.schedule.part_length) > most_counted) {
      return {.refusal = "it counts only up to 2^29"};
    }
    return plan.offer;
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Problem problem = oriented(given);
    const fma::Schedule schedule =
        plan_for(variant_, problem, launch.gpu, launch.workspace_bytes).schedule;
    if (schedule.parts == 1) return run(variant_, problem, schedule, nullptr, launch);
    const View sums = fma::partial_sums(problem.dst, schedule.parts, launch.workspace);
    run(variant_, into_sums(problem, sums), schedule, nullptr, launch);
    launch_finish(given, problem.dst == given.dst ? sums : sums.transposed(), schedule.parts,
                  launch.stream);
  }

 private:
  // The thinnest tile takes a short side either way round.
  [[nodiscard]] Problem oriented(const Problem& problem) const {
    return variant_.tile_m < 32 && problem.n() < problem.m() ? problem.transposed() : problem;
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
  run(variant, problem, plan_for(variant, problem, launch.gpu, 0).schedule, wanted, launch);
}

}  // namespace mm::dmma
