#include "gpu/chooser.hpp"

#include <algorithm>
#include <string_view>

#include "core/error.hpp"
#include "kernels/cost.hpp"

namespace mm {
namespace {

bool tuned_for(const Gpu& gpu) { return gpu.capability == 90; }

// A dst of the sum type loses nothing if bias and activation come in a pass of their own.
Chosen ask(const Kernel& kernel, Problem problem, const Gpu& gpu, const Request& request) {
  if (const char* reason = kernel.unusable(gpu)) return {&kernel, {.refusal = reason}};
  const Epilogue& epilogue = problem.epilogue;
  if (epilogue.empty() || kernel.fuses()) {
    return {&kernel, kernel.offer(problem, gpu, request.workspace_limit)};
  }
  if (epilogue.scales() || epilogue.triangle != Triangle::both ||
      problem.dst.type != sum_type(problem.type())) {
    return {&kernel, {.refusal = "it has no scales, bias, activation or triangle"}};
  }
  problem.epilogue = {};
  Offer offer = kernel.offer(problem, gpu, request.workspace_limit);
  offer.seconds += launch_seconds + 2 * bytes_of(problem.dst) / gpu.bytes_per_second;
  return {&kernel, offer, true};
}

// Even asking a foreign kernel loads its library.
bool competes(const Kernel& kernel, const Gpu& gpu) { return !kernel.foreign() || !tuned_for(gpu); }

std::string describe(const Chosen& chosen, std::span<const Kernel* const> kernels) {
  const Tactic& tactic = chosen.offer.tactic;
  std::string text = chosen.kernel->name();
  if (tactic.inner > 0) text += fmt::format(" on {}", kernels[tactic.inner - 1]->name());
  if (tactic.tile_m > 0) text += fmt::format(", tiles of {} x {}", tactic.tile_m, tactic.tile_n);
  if (tactic.cluster_m * tactic.cluster_n > 1) {
    text += fmt::format(", clusters of {} x {}", tactic.cluster_m, tactic.cluster_n);
  }
  if (tactic.swapped) text += ", operands swapped";
  if (tactic.copies != 0) text += tactic.copies == 3 ? ", two copies" : ", a copy";
  if (tactic.warps_k > 1) text += fmt::format(", k shared by {} warps", tactic.warps_k);
  if (tactic.cluster_k > 1) text += fmt::format(", k shared by {} blocks", tactic.cluster_k);
  if (tactic.parts > 1) text += fmt::format(", k in {} parts", tactic.parts);
  if (chosen.second_pass) text += ", a second pass";
  if (chosen.offer.workspace_bytes > 0) {
    text += fmt::format(", {} bytes of workspace", chosen.offer.workspace_bytes);
  }
  return text;
}

const Kernel& find_kernel(std::string_view name, std::span<const Kernel* const> kernels) {
  for (const Kernel* kernel : kernels) {
    if (kernel->name() == name) return *kernel;
  }
  std::string names;
  for (const Kernel* kernel : kernels)
    names.append(names.empty() ? "" : ", ").append(kernel->name());
  fail(MATMILL_INVALID_ARGUMENT, "there is no kernel {:?}; this GPU has {}", name, names);
}

}  // namespace

Chosen choose_kernel(const Problem& problem, const Gpu& gpu, const Request& request,
                     std::span<const Kernel* const> kernels) {
  const Kernel* forced =
      request.kernel != nullptr ? &find_kernel(request.kernel, kernels) : nullptr;
  if (problem.dst.empty() || problem.k() == 0) return {};

  if (forced != nullptr) {
    const Chosen chosen = ask(*forced, problem, gpu, request);
    if (chosen.offer.refusal == nullptr) return chosen;
    fail(MATMILL_UNSUPPORTED, "kernel {} does not take this {} product of {} x {} x {}: {}",
         forced->name(), name(problem.type()), problem.m(), problem.n(), problem.k(),
         chosen.offer.refusal);
  }

  Chosen best{};
  for (const Kernel* kernel : kernels) {
    if (!competes(*kernel, gpu)) continue;
    const Chosen chosen = ask(*kernel, problem, gpu, request);
    if (chosen.offer.refusal != nullptr) continue;
    if (kernel->foreign()) return chosen;
    if (best.kernel == nullptr || chosen.offer.seconds < best.offer.seconds) best = chosen;
  }
  if (best.kernel == nullptr) fail(MATMILL_INTERNAL_ERROR, "no kernel takes this product");
  return best;
}

std::string explain_choice(const Chosen& chosen, const Problem& problem, const Gpu& gpu,
                           const Request& request, std::span<const Kernel* const> kernels) {
  std::string text = fmt::format("matmill: {} x {} x {}, {} to {}", problem.m(), problem.n(),
                                 problem.k(), name(problem.type()), name(problem.dst.type));
  if (problem.batch() != 1) text += fmt::format(", batch {}", problem.batch());
  if (chosen.kernel == nullptr) return text + ": there is no product to form\n";
  text += ": " + describe(chosen, kernels);
  if (request.kernel != nullptr) return text + ", as asked\n";
  if (chosen.kernel->foreign()) return text + ", since matmill is not tuned for this GPU\n";

  std::vector<Chosen> others;
  for (const Kernel* kernel : kernels) {
    if (kernel == chosen.kernel || !competes(*kernel, gpu)) continue;
    const Chosen other = ask(*kernel, problem, gpu, request);
    if (other.offer.refusal == nullptr) others.push_back(other);
  }
  std::ranges::sort(others, {}, [](const Chosen& other) { return other.offer.seconds; });
  text += fmt::format("; modelled at {:.1f} us, the least of the {} kernels that take it\n",
                      1e6 * chosen.offer.seconds, others.size() + 1);
  for (const Chosen& other : std::span(others).first(std::min<std::size_t>(others.size(), 2))) {
    text += fmt::format("matmill:   not {}: {:.1f} us\n", describe(other, kernels),
                        1e6 * other.offer.seconds);
  }
  return text;
}

}  // namespace mm
