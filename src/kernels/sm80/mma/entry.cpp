#include "kernels/sm80/mma/entry.hpp"

#include "core/error.hpp"
#include "kernels/common/cost.hpp"
#include "kernels/common/tile_grid.hpp"
#include "kernels/common/truncation.hpp"
#include "kernels/passes/operands.hpp"

namespace mm::mma {
namespace {

// What docs/internals/emulation.md allows one sum of hi * hi.
constexpr float allowed_loss = 40;

// The share of the instruction's rate that the main loop is taken to keep up. It is not fitted.
constexpr double efficiency = 0.8;

constexpr std::int64_t most_jobs = std::int64_t{1} << 30;

// The k that tensor cores may sum in one go. Those before Hopper lose twice as much.
std::int64_t longest_slice(const Shape& shape, const Problem& problem) {
  if (shape.input == Input::int8) return longest_i32_sum / shape.depth() * shape.depth();
  return shape.input == Input::half && !shape.promotes
             ? longest_tensor_sum(problem.final_type()) / 2
             : problem.k() + shape.depth();
}

tile_plan::Shape planned(const Shape& shape, const Gpu& gpu) {
  const Architecture& architecture = *gpu.architecture;
  const Rates& rates = *gpu.rates;
  const double area = shape.tile_m * shape.tile_n;
  const int peak = shape.input == Input::int8 ? architecture.peaks.tensor_8_bit
                                              : architecture.peaks.tensor_16_bit;
  const int products = shape.input == Input::hi_lo ? 3 : 1;
  const double multiplying = products * area * shape.depth() / (peak * architecture.mma_share);
  // Shared memory takes a line in a cycle. Each of A's is written once and read by four warps, and
  // each of B's by two.
  const double moving = 5 * shape.tile_m + 3 * shape.tile_n;
  return {.tile_m = shape.tile_m,
          .tile_n = shape.tile_n,
          .depth = shape.depth(),
          .resident = 1,
          .step_cycles = overlapped({multiplying, moving}, rates.pipeline_overlap) / efficiency,
          .stall_cycles = 0,
          .store_cycles = rates.dmma_entry * area / 2,
          .overlap = rates.memory_overlap};
}

// The planes of hi and lo are aligned, and a batch of their own.
std::array<operands::Operand, 2> place(const Shape& shape, const Problem& problem, Arena& arena) {
  const auto one = [&](const View& vectors) {
    return operands::place(vectors, shape.transposes(), true, arena);
  };
  return {one(problem.a), one(problem.b.transposed())};
}

Source source_of(const operands::Operand& operand, const Shape& shape) {
  const operands::Lines lines = operands::lines_of(operand.lines);
  const bool along_k = operand.major == operands::Major::k;
  const int planes = shape.input == Input::hi_lo ? 2 : 1;
  const std::int64_t size = size_of(operand.lines.type);
  const std::int64_t vector_pitch = along_k ? lines.pitch : size;
  const std::int64_t term_pitch = along_k ? size : lines.pitch;
  Source source{lines.data,
                lines.pitch,
                operand.lines.batch > planes ? planes * lines.batch_pitch : 0,
                lines.batch_pitch,
                static_cast<int>(along_k ? operand.lines.rows : operand.lines.cols),
                along_k,
                shape.depth() * term_pitch,
                {}};
  for (int i = 0; std::int64_t & offset : source.copy_offsets) {
    offset = vector_of_copy(i, along_k) * vector_pitch +
             term_of_copy(i, along_k, planes == 2) * term_pitch +
             (planes == 2 && !along_k ? i % 2 * lines.batch_pitch : 0);
    ++i;
  }
  return source;
}

}  // namespace

// A product that an algorithm has fused something into cannot be cut up behind its back.
Product::Product(const Variant& variant)
    : Operation({.name = variant.name,
                 .summary = variant.summary,
                 .fuses = true,
                 .requirement =
                     variant.shape.form == Form::turing ? &turing_requirement : &mma_requirement,
                 .most_panels = variant.stores && variant.reduce == nullptr ? INT64_MAX : 1,
                 .order = variant.shape.input == Input::half && variant.shape.promotes
                              ? Order::mma
                              : Order::none}),
      variant_(variant) {}

const char* Product::unusable(const Gpu& gpu) const {
  if (const char* reason = Operation::unusable(gpu)) return reason;
  // From Ampere on, CUDA keeps 1 KB for each block.
  const int reserved = variant_.shape.form == Form::turing ? 0 : 1024;
  if (variant_.shape.shared_bytes() + reserved > gpu.shared_bytes)
    return "it needs more shared memory";
  return variant_.shape.input == Input::hi_lo ? gpu.rounding_fault : nullptr;
}

const char* Product::refusal(const Problem& problem) const {
  const Shape& shape = variant_.shape;
  const Type type = problem.type();
  if (shape.input == Input::int8 && type != Type::i8) return "it takes i8";
  if (shape.input == Input::half) {
    if (shape.form == Form::turing && type != Type::f16) return "it takes f16";
    if (!is_16_bit(type)) return "it takes f16 and bf16";
    if (problem.precision == Precision::strict) return "tensor cores are not strict IEEE";
  }
  return within_reach(problem) ? nullptr : "it counts only up to 2^31";
}

std::vector<Tactic> Product::tactics(const Problem& problem, const Gpu& gpu) const {
  if (!variant_.stores) return {Tactic{}};
  std::vector<Tactic> list = tile_plan::tactics(planned(variant_.shape, gpu), problem, gpu, false);
  const std::int64_t fewest = ceil_div(problem.k(), longest_slice(variant_.shape, problem));
  std::erase_if(list, [&](const Tactic& each) { return each.slices <= fewest; });
  if (fewest <= 1024) list.insert(list.begin(), {.slices = static_cast<int>(fewest)});
  return list;
}

Offer Product::offer(const Problem& problem, const Gpu& gpu, const Tactic& tactic) const {
  const tile_plan::Shape shape = planned(variant_.shape, gpu);
  const tile_plan::Schedule schedule = make_schedule(shape, problem, tactic.slices);
  if (schedule.count > most_jobs) return {"it counts only up to 2^30 tiles"};
  Offer offer = tile_plan::offer(shape, problem, gpu, tactic);
  Arena arena;
  const auto [a, b] = place(variant_.shape, problem, arena);
  offer.workspace_bytes += arena.used();
  offer.seconds += operands::prepare_cycles(a, b, gpu) / gpu.cycles_per_second;
  return offer;
}

void Product::launch(const Problem& problem, const Launch& launch) const {
  const Shape& shape = variant_.shape;
  const tile_plan::Schedule schedule =
      make_schedule(planned(shape, launch.gpu), problem, launch.tactic.slices);
  Arena arena(launch.workspace);
  const auto [a, b] = place(shape, problem, arena);
  const SplitK split(problem, schedule.slices, arena);
  const Problem product = split.product(problem);
  operands::launch_prepare(a, b, launch.stream);
  variant_.launch(
      {{source_of(a, shape), source_of(b, shape), product, schedule, store_path_of(product)},
       launch,
       split.reduces});
  if (variant_.reduce == nullptr) return split.reduce(problem, launch.stream);
  if (split.reduces) variant_.reduce(problem, split, launch);
}

const char* rounding_fault(const Architecture& architecture) {
  if (!architecture.mma && !architecture.turing_mma) return nullptr;
  try {
    const float loss = architecture.mma ? worst_loss<Form::ampere>() : worst_loss<Form::turing>();
    return loss <= allowed_loss ? nullptr
                                : "this GPU's tensor cores failed the test of their rounding";
  } catch (const Error&) {
    return "the test of this GPU's tensor cores could not run";
  }
}

}  // namespace mm::mma
