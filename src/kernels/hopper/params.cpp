#include "kernels/hopper/params.hpp"

#include <climits>

#include "kernels/cost.hpp"
#include "kernels/cuda.hpp"
#include "kernels/hopper/tensor_map.hpp"
#include "kernels/passes.hpp"
#include "kernels/runs.hpp"

namespace mm::hopper {
namespace {

bool has_aligned_pairs(View view) {
  view.cols = 2;
  return divides_into(view, 2);
}

void describe_finish(const Problem& problem, Params& params) {
  const View& dst = problem.dst;
  if (tma_takes_rows(dst)) {
    params.dst = map_rows(dst, chunk_rows);
    // TMA clips a store to whole units of 16 bytes, so it would overrun a row that ends inside one.
    params.tma_cols = dst.cols * size_of(dst.type) % 16 == 0 ? INT_MAX : static_cast<int>(dst.cols);
  }
  params.narrow_dst = is_16_bit(dst.type);
  params.dst_by_column_pairs = has_aligned_pairs(dst.transposed());
  params.terms_by_pairs = problem.epilogue.activation == Activation::none;
  const auto add_term = [&](const View& view, double factor) {
    params.terms[params.term_count++] = {view, static_cast<float>(factor)};
    params.terms_by_pairs = params.terms_by_pairs && has_aligned_pairs(view);
  };
  if (problem.beta != 0) add_term(problem.addend, problem.beta.real);
  if (problem.epilogue.bias.data != nullptr) add_term(problem.epilogue.bias, 1);
}

}  // namespace

Params describe_loads(const Shape& shape, const Plan& plan, const Problem& problem) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): every Type in it has a default.
  Params params{};
  const bool tf32 = shape.input == Input::tf32;
  params.a = map_rows(plan.a.lines, shape.a(plan.a.major).strip_lines() / plan.cluster.n, tf32);
  params.b = map_rows(plan.b.lines, shape.b(plan.b.major).strip_lines() / plan.cluster.m, tf32);
  params.schedule = plan.schedule;
  params.cluster = plan.cluster;
  params.form = {problem.type(), plan.a.major, plan.b.major};
  params.stage_bytes[0] = shape.a(plan.a.major).bytes();
  params.stage_bytes[1] = shape.b(plan.b.major).bytes();
  params.run_k_tiles = plan.run_k_tiles;
  params.problem = problem;
  params.parking = plan.parking;
  params.laps = plan.laps;
  params.cut = plan.cut;
  params.policies[0] = policy_for(plan.a, plan.schedule.patches.across);
  params.policies[1] = policy_for(plan.b, plan.schedule.patches.down);
  return params;
}

void clear_laps(const Plan& plan, CUstream_st* stream) {
  if (plan.paces)
    check_cuda(cudaMemsetAsync(plan.laps, 0, sizeof *plan.laps, stream), "clear a count");
}

Params make_params(const Shape& shape, const Plan& plan, const Problem& problem) {
  Params params =
      describe_loads(shape, plan, plan.finishes ? problem : into_sums(problem, plan.sums));
  const bool large = plan.finishes && outgrows_cache(problem.dst);
  params.policies[2] = large ? Policy::evict_first : Policy::normal;
  params.swapped = plan.offer.tactic.swapped && plan.finishes;
  if (params.swapped) {
    params.dst = map_rows(problem.dst.transposed(), 32);
  } else {
    describe_finish(params.problem, params);
  }
  if (plan.screens) params.screen = *problem.screen;
  return params;
}

}  // namespace mm::hopper
