#include "kernels/hopper/plan.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/hopper/cost.hpp"
#include "kernels/hopper/tensor_map.hpp"
#include "kernels/layout.hpp"
#include "kernels/truncation.hpp"

namespace mm::hopper {
namespace {

// TMA's coordinates are 32-bit, and a tile may reach past the edge.
constexpr std::int64_t longest_side = (std::int64_t{1} << 31) - 4096;
constexpr std::int64_t most_patches = std::int64_t{1} << 26;

// Partial sums beyond this are better kept in registers, by a variant that drains.
constexpr std::int64_t most_partial_sum_bytes = std::int64_t{256} << 20;

// `view` is (m or n) x k.
Operand place_operand(const Shape& shape, const View& view, Arena& arena) {
  const bool k_major_only = shape.input == Input::tf32;
  if (tma_takes_rows(view)) return {view, Major::k, false};
  if (!k_major_only && tma_takes_rows(view.transposed()))
    return {view.transposed(), Major::mn, false};
  const bool along_k = k_major_only || copy_along_rows(view);
  const View source = distinct_matrices(along_k ? view : view.transposed());
  return {arena.take(view.type, source.rows, source.cols, source.batch),
          along_k ? Major::k : Major::mn, true};
}

void place_operands(const Shape& shape, const Problem& problem, Plan& plan, Arena& arena) {
  if (shape.input != Input::pieces) {
    plan.a = shape.turns_a ? Operand{problem.a.transposed(), Major::mn, false}
                           : place_operand(shape, problem.a, arena);
    plan.b = place_operand(shape, problem.b.transposed(), arena);
    return;
  }
  plan.cut = split::place_cut(problem, shape.tile_m * shape.cluster_m,
                              shape.tile_n * shape.cluster_n, arena);
  plan.a = {plan.cut.a.pieces, plan.cut.a.along_k ? Major::k : Major::mn, false};
  plan.b = {plan.cut.b.pieces, plan.cut.b.along_k ? Major::k : Major::mn, false};
}

std::int64_t longest_run(const Shape& shape, const Problem& problem) {
  if (problem.precision == Precision::tf32) return longest_tf32_sum;
  return shape.input == Input::pieces ? shape.tile_k() : longest_tensor_sum(problem.final_type());
}

// The rows of patches in which `slots` of them cover a square of C.
int square_band(const Shape& shape, int slots) {
  const double aspect = 1.0 * shape.tile_n * shape.cluster_n / (shape.tile_m * shape.cluster_m);
  return std::max(1, static_cast<int>(std::lround(std::sqrt(slots * aspect))));
}

}  // namespace

Problem oriented(const Shape& shape, const Problem& problem) {
  return shape.turns_a && tma_takes_rows(problem.b) ? problem.transposed() : problem;
}

const char* refusal(const Shape& shape, const Problem& problem) {
  if (shape.input == Input::half && !is_16_bit(problem.type())) return "it takes f16 and bf16";
  if (shape.input != Input::half && problem.type() != Type::f32) return "it takes f32";
  if (problem.precision == Precision::strict) return "tensor cores are not strict IEEE";
  if (shape.turns_a && !tma_takes_rows(problem.a.transposed())) {
    return "it needs an aligned operand that is not K-major";
  }
  if (problem.precision == Precision::tf32) return nullptr;
  if (shape.input == Input::tf32) return "it needs the precision tf32";
  if (shape.input == Input::pieces && problem.k() < split::shortest_k) return "it needs k >= 128";
  return nullptr;
}

Plan make_plan(const Shape& shape, const Problem& problem, const Gpu& gpu,
               std::size_t workspace_limit, void* workspace) {
  Plan best{};
  const std::int64_t down = ceil_div(problem.m(), shape.tile_m * shape.cluster_m);
  const std::int64_t across = ceil_div(problem.n(), shape.tile_n * shape.cluster_n);
  const std::int64_t patches = down * across * problem.batch();
  best.offer.refusal = "a size is past what 32-bit coordinates reach";
  if (std::max({problem.m(), problem.n(), problem.k()}) > longest_side || patches > most_patches) {
    return best;
  }
  Arena operands(workspace);
  place_operands(shape, problem, best, operands);
  best.offer.refusal = "the workspace cannot hold the copies that it needs of the operands";
  if (operands.used() > workspace_limit) return best;

  const int k_tiles = static_cast<int>(ceil_div(problem.k(), shape.tile_k()));
  const int slots = gpu.processors / shape.cluster();
  const int band = static_cast<int>(std::min<std::int64_t>(down, square_band(shape, slots)));
  best.run_k_tiles = static_cast<int>(longest_run(shape, problem) / shape.tile_k());
  best.offer.refusal = "k is too long to sum on tensor cores alone";

  const auto consider = [&](int wanted_parts) {
    const int part_k_tiles = ceil_div(k_tiles, wanted_parts);
    const int parts = ceil_div(k_tiles, part_k_tiles);
    if (!shape.drains && part_k_tiles > best.run_k_tiles) return;
    Plan plan = best;
    Arena arena = operands;
    if (parts > 1) {
      if (problem.m() * problem.n() * problem.batch() > most_partial_sum_bytes / 4 / parts) return;
      plan.partial_sums = arena.take(Type::f32, problem.m(), problem.n(), problem.batch() * parts);
    }
    if (arena.used() > workspace_limit) return;
    plan.schedule = {static_cast<int>(down),
                     static_cast<int>(across),
                     band,
                     parts,
                     static_cast<int>(patches * parts),
                     k_tiles,
                     part_k_tiles};
    plan.clusters = std::min(slots, plan.schedule.count);
    plan.offer = {nullptr,
                  passes_seconds(shape, plan, gpu) + product_seconds(shape, plan, problem, gpu),
                  arena.used()};
    if (best.offer.refusal != nullptr || plan.offer.seconds < best.offer.seconds) best = plan;
  };
  // Whole; split just enough to be accurate; split to fill the GPU, or a half or quarter of it.
  consider(1);
  if (!shape.drains && k_tiles > best.run_k_tiles) consider(ceil_div(k_tiles, best.run_k_tiles));
  for (auto parts = static_cast<int>(slots / patches); parts > 1; parts /= 2) consider(parts);
  return best;
}

PanelledOffer fit_panels(const Shape& shape, const Problem& problem, const Gpu& gpu,
                         std::size_t workspace_limit) {
  Panels panels(problem);
  if (const char* reason = refusal(shape, problem)) return {panels, {.refusal = reason}};
  for (;;) {
    // No later panel is larger than the first, so it has a plan in the same workspace.
    Offer offer = make_plan(shape, panels.at(problem, 0, 0, 0, 0), gpu, workspace_limit).offer;
    offer.seconds *= static_cast<double>(panels.count(problem));
    if (offer.refusal == nullptr || !panels.shrink(problem)) return {panels, offer};
  }
}

}  // namespace mm::hopper
