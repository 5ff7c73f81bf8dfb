// Each variant as an entry of the kernel list: prepare, product, finish.
#include "kernels/hopper/entry.hpp"

#include <array>
#include <vector>

#include "core/error.hpp"
#include "kernels/cuda.hpp"
#include "kernels/hopper/plan.hpp"
#include "kernels/hopper/tensor_map.hpp"
#include "kernels/hopper/variant.hpp"
#include "kernels/layout.hpp"
#include "kernels/passes.hpp"

namespace mm::hopper {
namespace {

// `view` is (m or n) x k.
void prepare(const Operand& operand, const View& view, cudaStream_t stream) {
  if (!operand.copied) return;
  launch_convert(operand.lines,
                 distinct_matrices(operand.major == Major::k ? view : view.transposed()), stream);
}

Params make_params(const Shape& shape, const Plan& plan, Problem problem) {
  if (plan.schedule.parts > 1) {
    problem.addend = problem.dst = plan.partial_sums;
    problem.alpha = 1;
    problem.beta = 0;
  }
  Params params{};
  params.a =
      map_rows(plan.a.lines, shape.a(plan.a.major).slice_lines(), shape.input == Input::tf32);
  params.b =
      map_rows(plan.b.lines, shape.b(plan.b.major).slice_lines(), shape.input == Input::tf32);
  params.dst_by_tma = tma_takes_rows(problem.dst);
  if (params.dst_by_tma) params.dst = map_rows(problem.dst, chunk_rows);
  params.dst_by_column_pairs = tma_takes_rows(problem.dst.transposed());
  params.addend_by_pairs = problem.beta != 0 && tma_takes_rows(problem.addend);
  params.problem = problem;
  params.cut = plan.cut;
  params.schedule = plan.schedule;
  params.run_k_tiles = plan.run_k_tiles;
  return params;
}

class Entry final : public Kernel {
 public:
  explicit Entry(const Variant& variant) : variant_(variant) {}

  [[nodiscard]] const char* name() const override { return variant_.name; }
  [[nodiscard]] const char* summary() const override { return variant_.summary; }

  [[nodiscard]] const char* unusable(const Gpu& gpu) const override {
    return gpu.capability == 90 ? nullptr : "it needs a Hopper GPU (compute capability 9.0)";
  }

  [[nodiscard]] Offer offer(const Problem& problem, const Gpu& gpu,
                            std::size_t workspace_limit) const override {
    return fit_panels(variant_.shape, oriented(variant_.shape, problem), gpu, workspace_limit)
        .offer;
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Problem problem = oriented(variant_.shape, given);
    fit_panels(variant_.shape, problem, launch.gpu, launch.workspace_bytes)
        .panels.for_each(problem, [&](const Problem& panel) { launch_panel(panel, launch); });
  }

 private:
  void launch_panel(const Problem& problem, const Launch& launch) const {
    const Plan plan =
        make_plan(variant_.shape, problem, launch.gpu, launch.workspace_bytes, launch.workspace);
    if (plan.offer.refusal != nullptr) {
      fail(MATMILL_INTERNAL_ERROR, "a panel has no plan: {}", plan.offer.refusal);
    }
    const int parts = plan.schedule.parts;
    if (variant_.shape.input == Input::pieces) {
      split::launch_cut(plan.cut, launch);
      split::launch_probe(problem, plan.cut, launch);
      launch_product(plan, problem, launch.stream);
      if (parts > 1)
        split::launch_finish_parts(problem, plan.cut, plan.partial_sums, parts, launch);
      split::launch_mend(problem, plan.cut, launch);
    } else {
      prepare(plan.a, problem.a, launch.stream);
      prepare(plan.b, problem.b.transposed(), launch.stream);
      launch_product(plan, problem, launch.stream);
      if (parts > 1) launch_finish(problem, plan.partial_sums, parts, launch.stream);
    }
  }

  void launch_product(const Plan& plan, const Problem& problem, cudaStream_t stream) const {
    const Instance instance = variant_.instance(problem.type(), plan.a.major, plan.b.major);
    check_cuda(cudaFuncSetAttribute(instance.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    instance.shared_bytes),
               "load the Hopper kernel");
    const auto cluster = static_cast<unsigned>(variant_.shape.cluster());
    std::array<cudaLaunchAttribute, 2> attributes{};
    attributes[0].id = cudaLaunchAttributeClusterDimension;
    attributes[0].val.clusterDim = {cluster, 1, 1};
    attributes[1].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[1].val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{dim3(static_cast<unsigned>(plan.clusters) * cluster),
                                    dim3(threads),
                                    static_cast<std::size_t>(instance.shared_bytes),
                                    stream,
                                    attributes.data(),
                                    attributes.size()};
    Params params = make_params(variant_.shape, plan, problem);
    void* argument = &params;
    check_cuda(cudaLaunchKernelExC(&config, instance.function, &argument),
               "launch the Hopper kernel");
  }

  const Variant& variant_;
};

}  // namespace
}  // namespace mm::hopper

std::span<const mm::Kernel* const> mm::hopper_kernels() {
  static const std::vector<hopper::Entry> entries = [] {
    std::vector<hopper::Entry> all;
    for (const auto& variants : {hopper::half_variants(), hopper::f32_variants()}) {
      for (const hopper::Variant& variant : variants) all.emplace_back(variant);
    }
    return all;
  }();
  static const std::vector<const Kernel*> list = [] {
    std::vector<const Kernel*> pointers;
    pointers.reserve(entries.size());
    for (const Kernel& entry : entries) pointers.push_back(&entry);
    return pointers;
  }();
  return list;
}
