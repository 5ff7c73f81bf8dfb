// The emulation as an entry of the kernel list.
#include "kernels/ozaki/entry.hpp"

#include "kernels/dmma/dmma.hpp"
#include "kernels/hopper/params.hpp"
#include "kernels/hopper/sums.hpp"
#include "kernels/ozaki/plan.hpp"

namespace mm::ozaki {
namespace {

void launch_product(decltype(launch_multiply) step, const Strip& strip, const Launch& launch) {
  const Product product(strip, launch.gpu);
  hopper::clear_laps(product.plan, launch.stream);
  step(hopper::describe_loads(product_shape, product.plan, product.problem),
       product.plan.clusters * product.plan.cluster.size(), strip, launch.stream);
}

void launch_panel(const Problem& panel, std::int64_t strip_rows, const Launch& launch) {
  const Layout layout(panel, strip_rows, launch.workspace);
  const Strip& whole = layout.whole();
  launch_survey(whole, launch.stream);
  launch_product(launch_weigh, whole, launch);
  launch_decide(whole, launch.stream);
  for (std::int64_t row = 0; row < panel.m(); row += strip_rows) {
    const std::int64_t rows = std::min(strip_rows, panel.m() - row);
    const Strip strip = layout.strip(row, rows);
    if (row == 0) launch_cut(strip.b, 1, strip.findings, launch.stream);
    launch_cut(strip.a, 0, strip.findings, launch.stream);
    launch_product(launch_multiply, strip, launch);
    launch_rebuild(panel.block(row, 0, rows, panel.n()), strip, launch.stream);
  }
  dmma::launch_if(&whole.findings->gave_up, panel, launch);
}

class Entry final : public Kernel {
 public:
  Entry()
      : Kernel({.name = "ozaki",
                .summary = "f64 and c128 as exact products of int8 residues",
                .fuses = true,
                .needs_hopper = true}) {}

  [[nodiscard]] Offer offer(const Problem& problem, const Gpu& gpu,
                            std::size_t workspace_limit) const override {
    return make_plan(problem, gpu, workspace_limit).offer;
  }

  void launch(const Problem& problem, const Launch& launch) const override {
    const Plan plan = make_plan(problem, launch.gpu, launch.workspace_bytes);
    plan.panels.for_each(
        problem, [&](const Problem& panel) { launch_panel(panel, plan.strip_rows, launch); });
  }
};

}  // namespace

const Kernel& kernel() {
  static const Entry entry;
  return entry;
}

}  // namespace mm::ozaki
