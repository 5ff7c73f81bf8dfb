#include "dispatch/chooser.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "core/error.hpp"
#include "kernels/common/cost.hpp"
#include "kernels/common/tile_grid.hpp"

namespace mm {
namespace {

// Smaller panels must save this much to be worth their further launches.
constexpr double worthwhile = 0.97;

std::vector<Tactic> tactics_of(const Operation& operation, const Problem& problem, const Gpu& gpu) {
  std::vector<Tactic> list = operation.tactics(problem, gpu);
  std::erase_if(list, [&](const Tactic& each) {
    const bool splits = each.slices > 1 || each.cluster.k > 1;
    return each.cluster.size() > gpu.largest_cluster ||
           (splits && problem.invariant != Invariant::none);
  });
  return list;
}

std::vector<Offer> offers_of(const Operation& operation, const Problem& problem, const Gpu& gpu) {
  std::vector<Offer> offers;
  for (const Tactic& tactic : tactics_of(operation, problem, gpu))
    offers.push_back(operation.offer(problem, gpu, tactic));
  return offers;
}

// The fastest within the limit, or a refusal.
Offer cheapest(const std::vector<Offer>& offers, std::size_t workspace_limit) {
  const Offer* best = nullptr;
  const char* refusal = "a size is past what it reaches";
  for (const Offer& offer : offers) {
    if (offer.refusal != nullptr || offer.workspace_bytes > workspace_limit) {
      refusal = offer.refusal != nullptr ? offer.refusal : "it needs more workspace";
    } else if (best == nullptr || offer.seconds < best->seconds) {
      best = &offer;
    }
  }
  return best != nullptr ? *best : Offer{.refusal = refusal};
}

// Panels shrink while the workspace rules out a tactic that could still win.
Chosen fit_panels(const Operation& operation, const Problem& problem, const Gpu& gpu,
                  std::size_t limit) {
  Chosen best{&operation, {.refusal = "it would take too many panels"}, Panels(problem)};
  const auto improves = [&](const Offer& offer, double count) {
    return best.offer.refusal != nullptr || count * offer.seconds < worthwhile * best.offer.seconds;
  };
  Panels panels = best.panels;
  do {
    if (panels.count(problem) > operation.traits().most_panels) break;
    const auto count = static_cast<double>(panels.count(problem));
    const std::vector<Offer> offers = offers_of(operation, panels.largest(problem), gpu);
    const Offer unlimited = cheapest(offers, SIZE_MAX);
    if (unlimited.refusal == nullptr && !improves(unlimited, count)) break;
    const Offer offer = unlimited.workspace_bytes <= limit ? unlimited : cheapest(offers, limit);
    if (offer.refusal != nullptr) {
      if (best.offer.refusal != nullptr) best.offer = offer;
      continue;
    }
    if (improves(offer, count)) {
      best = {&operation, offer, panels};
      best.offer.seconds *= count;
    }
    if (unlimited.workspace_bytes <= limit) break;
  } while (panels.shrink(problem));
  return best;
}

bool has_only_bias(const Problem& problem) {
  Epilogue rest = problem.epilogue;
  rest.bias = {};
  return problem.epilogue.bias.data != nullptr && rest.empty() && problem.beta == 0;
}

Problem with_bias_as_addend(Problem problem) {
  problem.addend = problem.epilogue.bias;
  problem.beta = 1;
  problem.epilogue = {};
  return problem;
}

// An operation with no epilogue can take a bias in the place of an addend that is not used. And a
// dst of the sum type loses nothing if bias and activation come in a pass of their own.
Chosen ask(const Operation& operation, Problem problem, const Gpu& gpu, std::size_t limit) {
  if (const char* reason = operation.unusable(gpu)) return {&operation, {.refusal = reason}};
  if (problem.invariant != Invariant::none && operation.traits().order == Order::none)
    return {&operation, {.refusal = "it is not batch-invariant"}};
  if (!operation.traits().fuses && has_only_bias(problem)) {
    Chosen chosen = ask(operation, with_bias_as_addend(problem), gpu, limit);
    chosen.bias_as_addend = true;
    if (chosen.offer.refusal == nullptr) return chosen;
  }
  const Epilogue& epilogue = problem.epilogue;
  const bool second_pass = !epilogue.empty() && !operation.traits().fuses;
  if (second_pass &&
      (epilogue.scales() || problem.groups.any() || epilogue.triangle != Triangle::both ||
       problem.dst.type != sum_type(problem.type()))) {
    return {&operation, {.refusal = "it has no scales, bias, activation or triangle"}};
  }
  if (second_pass) problem.epilogue = {};
  if (const char* reason = operation.refusal(problem)) return {&operation, {.refusal = reason}};
  if (limit == SIZE_MAX) limit = operation.default_workspace(problem);
  Chosen chosen = fit_panels(operation, problem, gpu, limit);
  chosen.second_pass = second_pass;
  if (second_pass) chosen.offer.seconds += pass_seconds(2 * bytes_of(problem.dst), gpu);
  return chosen;
}

// For an invariant problem, it may not depend on sizes, layouts or workspace.
std::vector<const Operation*> candidates(Operations operations, const Problem& problem,
                                         const Gpu& gpu) {
  std::vector list(operations.begin(), operations.end());
  if (problem.invariant == Invariant::none) return list;
  Order order = Order::none;
  for (const Operation* operation : operations) {
    if (operation->traits().order > order && operation->unusable(gpu) == nullptr &&
        operation->refusal(problem) == nullptr) {
      order = operation->traits().order;
    }
  }
  std::erase_if(list, [&](const Operation* each) { return each->traits().order != order; });
  return list;
}

std::string describe(const Chosen& chosen, const Problem& problem) {
  const Offer& offer = chosen.offer;
  std::string text = chosen.operation->name() + describe(*chosen.operation, offer.tactic);
  if (const std::int64_t count = chosen.panels.count(problem); count > 1)
    text += fmt::format(", in {} panels", count);
  if (chosen.second_pass) text += ", a second pass";
  if (offer.workspace_bytes > 0)
    text += fmt::format(", {} bytes of workspace", offer.workspace_bytes);
  return text;
}

void launch_panels(const Chosen& chosen, const Problem& problem, const Launch& launch,
                   bool adapts) {
  const Operation& operation = *chosen.operation;
  if (chosen.panels.count(problem) == 1 && !adapts) return operation.launch(problem, launch);
  chosen.panels.for_each(problem, [&](const Problem& panel) {
    // The first panel's tactic serves all, so that every sum has the same order.
    Offer offer = operation.offer(panel, launch.gpu, launch.tactic);
    if (offer.refusal != nullptr || offer.workspace_bytes > launch.workspace_bytes)
      offer = cheapest(offers_of(operation, panel, launch.gpu), launch.workspace_bytes);
    if (offer.refusal != nullptr)
      fail(MATMILL_INTERNAL_ERROR, "a panel has no plan: {}", offer.refusal);
    operation.launch(panel, {launch.gpu, launch.workspace, offer.workspace_bytes, launch.stream,
                             offer.tactic, launch.fused, true});
  });
}

const Operation& find(std::string_view name, Operations operations) {
  std::string names;
  for (const Operation* operation : operations) {
    if (operation->name() == name) return *operation;
    names.append(names.empty() ? "" : ", ").append(operation->name());
  }
  fail(MATMILL_INVALID_ARGUMENT, "there is no kernel {:?}; this GPU has {}", name, names);
}

}  // namespace

std::vector<Way> ways_of(Operations operations, const Problem& problem, const Gpu& gpu) {
  std::vector<Way> ways;
  for (const Operation* operation : operations) {
    if (std::isinf(operation->least_seconds(problem, gpu)) || operation->unusable(gpu) != nullptr ||
        operation->refusal(problem) != nullptr) {
      continue;
    }
    for (Tactic& tactic : tactics_of(*operation, problem, gpu))
      ways.push_back({operation, std::move(tactic)});
  }
  return ways;
}

Chosen choose(Operations operations, const Problem& problem, const Gpu& gpu,
              std::size_t workspace_limit) {
  Chosen best{.offer = {.refusal = "no kernel takes it", .seconds = INFINITY}};
  for (const Operation* operation : candidates(operations, problem, gpu)) {
    if (operation->least_seconds(problem, gpu) >= best.offer.seconds) continue;
    Chosen chosen = ask(*operation, problem, gpu, workspace_limit);
    if (chosen.offer.refusal == nullptr && chosen.offer.seconds < best.offer.seconds)
      best = std::move(chosen);
  }
  return best;
}

Chosen choose_kernel(const Problem& problem, const Gpu& gpu, const Request& request,
                     Operations operations) {
  const Operation* forced = request.kernel != nullptr ? &find(request.kernel, operations) : nullptr;
  if (problem.dst.empty() || (problem.k() == 0 && !problem.groups.any())) return {};
  Chosen chosen = forced != nullptr ? ask(*forced, problem, gpu, request.workspace_limit)
                                    : choose(operations, problem, gpu, request.workspace_limit);
  if (chosen.offer.refusal == nullptr) return chosen;
  if (forced == nullptr && (problem.is_segmented() || problem.invariant != Invariant::none)) {
    if (!within_reach(problem)) {
      fail(MATMILL_UNSUPPORTED,
           "with groups, block scales or batch_invariant, no side can reach 2^31 - 4096 on a GPU");
    }
    fail(MATMILL_BUDGET_TOO_SMALL,
         "a batch-invariant product needs workspace for aligned copies of these operands; allow "
         "more, or align their lines to 16 bytes");
  }
  if (forced == nullptr) fail(MATMILL_INTERNAL_ERROR, "no kernel takes this product");
  fail(MATMILL_UNSUPPORTED, "kernel {} does not take this {} product of {} x {} x {}: {}",
       forced->name(), name(problem.type()), problem.m(), problem.n(), problem.k(),
       chosen.offer.refusal);
}

void launch_chosen(const Chosen& chosen, const Problem& problem, const Launch& launch) {
  const bool adapts = launch.is_panel;
  if (chosen.bias_as_addend)
    return launch_panels(chosen, with_bias_as_addend(problem), launch, adapts);
  Problem first = problem;
  if (chosen.second_pass) first.epilogue = {};
  launch_panels(chosen, first, launch, adapts);
}

void launch_cheapest(Operations operations, const Problem& problem, const Launch& launch) {
  const Chosen chosen = choose(operations, problem, launch.gpu, launch.workspace_bytes);
  if (chosen.offer.refusal != nullptr)
    fail(MATMILL_INTERNAL_ERROR, "an inner product has no plan: {}", chosen.offer.refusal);
  launch_panels(chosen, problem,
                {launch.gpu, launch.workspace, chosen.offer.workspace_bytes, launch.stream,
                 chosen.offer.tactic, launch.fused, launch.is_panel},
                false);
}

std::string explain_choice(const Chosen& chosen, const Problem& problem, const Gpu& gpu,
                           const Request& request, Operations operations) {
  std::string text = fmt::format("matmill: {} x {} x {}, {} to {}", problem.m(), problem.n(),
                                 problem.k(), name(problem.type()), name(problem.dst.type));
  if (problem.batch() != 1)
    text += fmt::format(", {} {}", problem.groups.any() ? "groups" : "batch", problem.batch());
  if (chosen.operation == nullptr) return text + ": there is no product to form\n";
  text += ": " + describe(chosen, problem);
  if (request.kernel != nullptr) return text + ", as asked\n";

  std::vector<Chosen> others;
  for (const Operation* operation : candidates(operations, problem, gpu)) {
    if (operation == chosen.operation ||
        operation->least_seconds(problem, gpu) >= chosen.offer.seconds) {
      continue;
    }
    Chosen other = ask(*operation, problem, gpu, request.workspace_limit);
    if (other.offer.refusal == nullptr) others.push_back(std::move(other));
  }
  std::ranges::sort(others, {}, [](const Chosen& other) { return other.offer.seconds; });
  text += fmt::format("; modelled at {:.1f} us, the least of the {} kernels that take it\n",
                      1e6 * chosen.offer.seconds, others.size() + 1);
  for (const Chosen& other : std::span(others).first(std::min<std::size_t>(others.size(), 2))) {
    text += fmt::format("matmill:   not {}: {:.1f} us\n", describe(other, problem),
                        1e6 * other.offer.seconds);
  }
  return text;
}

}  // namespace mm
