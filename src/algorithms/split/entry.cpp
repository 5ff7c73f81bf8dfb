#include "algorithms/split/entry.hpp"

#include <array>
#include <utility>

#include "algorithms/split/split.hpp"
#include "dispatch/chooser.hpp"
#include "kernels/common/cost.hpp"
#include "kernels/common/hi_lo.hpp"
#include "kernels/common/truncation.hpp"

namespace mm::split {
namespace {

// For the kernel that stands by, which may need a count that the chosen one does not.
constexpr std::size_t spare_bytes = 256;

// The workspace, and the product of its planes.
struct Plan {
  explicit Plan(const Problem& problem, void* workspace = nullptr)
      : arena(workspace), work(place_workspace(problem, arena)), product(problem) {
    product.a = work.a.along_k ? work.a.planes : work.a.planes.transposed();
    product.b = work.b.along_k ? work.b.planes.transposed() : work.b.planes;
  }

  Arena arena;
  Workspace work;
  Problem product;
};

double passes_cycles(const Workspace& work, const Gpu& gpu) {
  double bytes = 0;
  for (const Side* side : {&work.a, &work.b})
    bytes += gpu.rates->split_slowdown * bytes_of(side->vectors) + bytes_of(side->planes);
  return gpu.rates->split_start + memory_cycles(work.shared ? bytes / 2 : bytes, gpu);
}

// Its tactics are its kernel's. It has no epilogue, since a fix-up adds to what has been stored.
class Split final : public Operation {
 public:
  Split(const Operation& kernel, bool scaled, const Kernels& kernels)
      : Operation(
            {.name = kernel.name(), .summary = kernel.traits().summary, .most_panels = INT64_MAX}),
        kernel_(kernel),
        scaled_(scaled),
        kernels_(kernels) {}

  [[nodiscard]] const char* unusable(const Gpu& gpu) const override {
    return kernel_.unusable(gpu);
  }

  [[nodiscard]] const char* refusal(const Problem& problem) const override {
    return refusal_to_emulate(as_taken(problem));
  }

  [[nodiscard]] std::vector<Tactic> tactics(const Problem& problem, const Gpu& gpu) const override {
    return kernel_.tactics(Plan(as_taken(problem)).product, gpu);
  }

  [[nodiscard]] Offer offer(const Problem& problem, const Gpu& gpu,
                            const Tactic& tactic) const override {
    const Plan plan(as_taken(problem));
    Offer offer = kernel_.offer(plan.product, gpu, tactic);
    offer.seconds += passes_cycles(plan.work, gpu) / gpu.cycles_per_second;
    if (surveys(plan.work)) offer.seconds += gpu.rates->split_survey / gpu.cycles_per_second;
    if (offer.tactic.slices > 1) offer.seconds += gpu.rates->split_reducers / gpu.cycles_per_second;
    offer.workspace_bytes += plan.arena.used() + spare_bytes;
    return offer;
  }

  void launch(const Problem& problem, const Launch& launch) const override {
    Plan plan(as_taken(problem), launch.workspace);
    Workspace& work = plan.work;
    // Panels that each chose for themselves could give equal rows unequal sums.
    work.surveyed = surveys(work) && !launch.is_panel;
    launch_clear(work, launch);
    if (work.surveyed) launch_survey(problem, work, launch);
    launch_split(problem, work, launch);
    launch_probe(problem, work, launch);

    const std::uint32_t* has_lo = work.findings->has_lo;
    HiLoFlags flags{{has_lo, has_lo + (work.shared ? 0 : 1)}, &work.findings->verdict.gave_up};
    const Launch product =
        launch.inner(plan.arena.used(), launch.tactic,
                     {.mainloop = &std::as_const(flags), .epilogue = &std::as_const(work)});
    if (work.surveyed) flags.cancelled = &work.findings->idle[0];
    if (work.surveyed || !surveys(work)) kernel_.launch(plan.product, product);
    if (surveys(work)) {
      flags.cancelled = &work.findings->idle[1];
      launch_cheapest(kernels_.scaled, plan.product, product);
    }
    launch_fix_up(problem, work, launch);
    // It may split k as far as the product did.
    const std::array copies{work.a.copy, work.b.copy};
    launch_cheapest(kernels_.fallbacks, problem,
                    launch.inner(plan.arena.used(), launch.tactic,
                                 {.mainloop = &copies, .epilogue = &std::as_const(work)}));
  }

 private:
  [[nodiscard]] Problem as_taken(Problem problem) const {
    if (!kernels_.take_hi_alone && problem.precision == Precision::tf32)
      problem.precision = Precision::automatic;
    return problem;
  }

  [[nodiscard]] bool surveys(const Workspace& work) const { return !scaled_ && work.planes == 2; }

  const Operation& kernel_;
  bool scaled_;
  Kernels kernels_;
};

}  // namespace

std::vector<std::unique_ptr<Operation>> make_algorithms(const Kernels& kernels) {
  std::vector<std::unique_ptr<Operation>> list;
  for (const bool scaled : {true, false}) {
    for (const Operation* kernel : scaled ? kernels.scaled : kernels.unscaled)
      list.push_back(std::make_unique<Split>(*kernel, scaled, kernels));
  }
  return list;
}

}  // namespace mm::split
