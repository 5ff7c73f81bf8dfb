#include "kernels/sm90/persistent/entry.hpp"

#include "runtime/cuda.hpp"

namespace mm::sm90 {

// A product that an algorithm has fused something into cannot be cut up behind its back.
Persistent::Persistent(const Variant& variant)
    : Operation(
          {.name = variant.name,
           .summary = variant.summary,
           .fuses = variant.fuses,
           .requirement = &wgmma_requirement,
           .most_panels = variant.shape.input == Input::hi_lo || variant.shape.store == Store::none
                              ? 1
                              : INT64_MAX,
           .order = variant.shape.keeps_order() ? Order::wgmma : Order::none}),
      variant_(variant) {}

const char* Persistent::refusal(const Problem& problem) const {
  return sm90::refusal(variant_.shape, problem);
}

std::vector<Tactic> Persistent::tactics(const Problem& problem, const Gpu& gpu) const {
  return sm90::tactics(variant_.shape, problem, gpu);
}

Offer Persistent::offer(const Problem& given, const Gpu& gpu, const Tactic& wanted) const {
  const Shape& shape = variant_.shape;
  const Tactic tactic = adapted(shape, given, wanted);
  const Problem problem = arranged(given, tactic);
  const Plan plan = make_plan(shape, problem, gpu, tactic, variant_.launch_filtered != nullptr);
  if (plan.split.refusal != nullptr) return {plan.split.refusal};
  return {nullptr, plan_seconds(shape, plan, problem, gpu), plan.workspace_bytes, tactic};
}

void Persistent::launch(const Problem& given, const Launch& launch) const {
  const Problem problem = arranged(given, launch.tactic);
  const Plan plan = make_plan(variant_.shape, problem, launch.gpu, launch.tactic,
                              variant_.launch_filtered != nullptr, launch.workspace);
  if (plan.paces)
    check_cuda(cudaMemsetAsync(plan.pace, 0, sizeof *plan.pace, launch.stream), "clear a count");
  launch_prepare(plan.a, plan.b, launch.stream);
  (plan.filters ? variant_.launch_filtered
                : variant_.launch)({variant_.shape, plan, plan.split.product(problem), launch});
  if (plan.split.reduces) variant_.reduce(problem, plan.split, launch);
}

std::string Persistent::details(const Tactic& tactic) const {
  return describe_copies(tactic.as<Copies>());
}

Operations persistent_kernels() {
  static const OperationList<Persistent> all({half_variants(), filling_variants(),
                                              ping_pong_variants(), unaligned_variants(),
                                              tf32_variants(), byte_variants()});
  return all.list();
}

}  // namespace mm::sm90
