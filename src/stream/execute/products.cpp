#include "stream/execute/products.hpp"

#include <algorithm>
#include <set>

namespace mm {
namespace {

// A step's products as Device::choose needs them, before anything is allocated.
std::vector<Problem> rehearsal_of(const Plan& plan, const Step& step) {
  const Workload& work = plan.work;
  const Layout layout = plan.layout();
  const auto panel = [&](Factor factor, const Source& source, const Operand& operand,
                         const Window& window) {
    const bool in_place = operand.route == Route::in_place && !work.transformed && work.k > 0;
    return in_place ? part_of(source.info().memory.value(), window)
                    : plan.panel_shape(factor).fitted(window);
  };
  const auto* scales =
      work.scaled ? static_cast<const float*>(Allocator().arrays(1, 0).view().data) : nullptr;
  const View result = layout.results.fitted(step.c);
  return products_of(
      plan, step,
      {panel(Factor::a, *work.product.a, work.a, step.a),
       panel(Factor::b, *work.product.b, work.b, step.b),
       layout.sums.count > 0 ? layout.sums.fitted(step.c) : result, result, scales, scales});
}

}  // namespace

std::vector<Problem> rewritten(const Plan& plan, const Step& step, const Problem& whole) {
  std::vector<Problem> products{whole};
  for (const PluginPtr& plugin : plan.work.plugins) plugin->rewrite(plan, step, products);
  std::ranges::transform(products, products.begin(), normalized);
  return products;
}

std::vector<Problem> products_of(const Plan& plan, const Step& step, const StepViews& views) {
  if (plan.work.fused_kernel != nullptr) return {};
  const Product& product = plan.work.product;
  const bool finishes = step.last && plan.product_writes_result();
  const bool scales = !plan.scales_at_end();
  const Type type = plan.work.product_type();
  const auto spread = [&](const float* factors, std::int64_t down, std::int64_t across) {
    return factors != nullptr ? View{const_cast<float*>(factors),
                                     Type::f32,
                                     step.c.rows,
                                     step.c.cols,
                                     down,
                                     across}
                              : View{};
  };
  return rewritten(
      plan, step,
      {.a = views.a,
       .b = step.diagonal ? views.a.adjoint() : views.b,
       .addend = views.sums,
       .dst = finishes ? views.result : views.sums,
       .alpha = scales ? product.alpha : 1,
       .beta = !step.first ? 1
               : scales    ? product.beta
                           : 0,
       .precision = product.precision,
       .rounded_later =
           plan.work.rough_sums || (!finishes && is_16_bit(type) && product.out_type == type),
       .epilogue = {.scale_a = spread(views.scales_a, 1, 0),
                    .scale_b = spread(step.diagonal ? views.scales_a : views.scales_b, 0, 1),
                    .bias = {}}});
}

std::int64_t workspace_wanted(const Plan& plan, const Device& device) {
  if (plan.blocks() == 0 || plan.work.fused_kernel != nullptr) return 0;
  const std::int64_t last = plan.blocks() - 1;
  const std::int64_t off_diagonal = plan.work.upper() && last > 0 ? 1 : 0;
  std::size_t most = 0;
  for (const std::int64_t block : std::set{std::int64_t{0}, off_diagonal, last}) {
    for (const std::int64_t panel : std::set{std::int64_t{0}, plan.panels() - 1}) {
      std::vector<Problem> products = rehearsal_of(plan, plan.step(block, panel));
      for (const PluginPtr& plugin : plan.work.plugins) plugin->add_variants(plan, products);
      for (const Problem& product : products) {
        most = std::max(most, device.choose(product, {}).workspace_bytes);
      }
    }
  }
  return static_cast<std::int64_t>(most);
}

const char* planned_kernel(const Plan& plan, const Device& device) {
  if (plan.blocks() == 0) return no_kernel;
  if (plan.work.fused_kernel != nullptr) return plan.work.fused_kernel;
  const Request request{.workspace_limit = static_cast<std::size_t>(plan.workspace_bytes)};
  const std::vector<Problem> parts = rehearsal_of(plan, plan.step(0, 0));
  return device.choose(std::ranges::max(parts, {}, &Problem::flops), request).kernel;
}

}  // namespace mm
