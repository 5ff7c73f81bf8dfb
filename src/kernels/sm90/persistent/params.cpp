#include "kernels/sm90/persistent/params.hpp"

#include <climits>

#include "kernels/common/cost.hpp"
#include "kernels/sm90/tensor_map.hpp"

namespace mm::sm90 {
namespace {

bool has_aligned_pairs(View view) {
  view.cols = 2;
  return divides_into(view, 2);
}

}  // namespace

SchedulerParams::SchedulerParams(const Setup& setup)
    : schedule(setup.plan.schedule), cluster(setup.plan.cluster), pace(setup.plan.pace) {}

LoadParams::LoadParams(const Setup& setup) {
  const auto& [shape, plan, problem, launch] = setup;
  const bool tf32 = shape.input == Input::tf32;
  if (!shape.unaligned_a)
    a = map_rows(plan.a.lines, shape.a(plan.a.major).strip_lines() / plan.cluster.n, tf32);
  b = map_rows(plan.b.lines, shape.b(plan.b.major).strip_lines() / plan.cluster.m, tf32);
  form = {problem.type(), plan.a.major, plan.b.major};
  policies[0] = policy_for(plan.a, plan.schedule.tiles.across, launch.gpu);
  policies[1] = policy_for(plan.b, plan.schedule.tiles.down, launch.gpu);
  stage_bytes[0] = shape.a(plan.a.major).bytes();
  stage_bytes[1] = shape.b(plan.b.major).bytes();
  batch_steps[0] = plan.a.lines.batch > plan.planes ? plan.planes : 0;
  batch_steps[1] = plan.b.lines.batch > plan.planes ? plan.planes : 0;
  blocks = plan.cluster.size();
}

StoreParams::StoreParams(const Setup& setup)
    : problem(setup.problem),
      terms(problem),
      policy(!setup.plan.split.reduces && outgrows_cache(problem.dst, setup.launch.gpu)
                 ? Policy::evict_first
                 : Policy::normal),
      narrow(is_16_bit(problem.dst.type)),
      terms_by_pairs(
          problem.epilogue.activation == Activation::none &&
          (problem.beta == 0 || has_aligned_pairs(problem.addend)) &&
          (problem.epilogue.bias.data == nullptr || has_aligned_pairs(problem.epilogue.bias))),
      bare(store_path_of(problem) != StorePath::general && problem.alpha == 1),
      swapped(setup.plan.stores_swapped) {
  const View& view = problem.dst;
  if (swapped) {
    dst = map_rows(view.transposed(), 32);
  } else if (setup.shape.store == Store::tma && tma_takes_rows(view)) {
    dst = map_rows(view, chunk_rows);
    // TMA clips a store to whole units of 16 bytes, so it would overrun a row that ends inside one.
    tma_cols = view.cols * size_of(view.type) % 16 == 0 ? INT_MAX : static_cast<int>(view.cols);
  }
}

}  // namespace mm::sm90
