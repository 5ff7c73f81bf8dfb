#include "stream/checkpoint/resume.hpp"

#include <algorithm>
#include <sstream>

#include "core/error.hpp"

namespace mm {
namespace {

std::string text_of(Scalar x) {
  return x.imag == 0 ? fmt::format("{}", x.real) : fmt::format("{}{:+}i", x.real, x.imag);
}

}  // namespace

// Budgets are not among them: they matter only through the plan, which the journal carries.
std::vector<Fact> facts_of(const Workload& work, const DeviceInfo& device) {
  const Product& product = work.product;
  std::vector<Fact> facts{
      {"A", product.a->identity()},
      {"B", product.b->identity()},
      {"the addend", product.addend ? product.addend->identity() : "none"},
      {"alpha", text_of(product.alpha)},
      {"beta", text_of(product.beta)},
      {"the type", name(product.type)},
      {"the output type", name(work.reduction ? work.reduction->value_type : product.out_type)},
      {"the precision", name(product.precision)},
      {"the device", fmt::format("{} with {} {}", device.name, device.processors,
                                 device.gpu < 0 ? "threads" : "multiprocessors")},
      {"the release", MATMILL_VERSION}};
  for (const PluginPtr& plugin : work.plugins) plugin->identify(facts);
  if (std::ranges::any_of(facts, &std::string::empty, &Fact::value)) facts.clear();
  return facts;
}

namespace {

// The facts that decide only how the result is rounded, or all the others.
std::vector<Fact> those_of(std::vector<Fact> facts, bool rounding) {
  std::erase_if(facts, [&](const Fact& fact) {
    return (fact.name == "the device" || fact.name == "the release") != rounding;
  });
  return facts;
}

std::string differences(const std::vector<Fact>& before, const std::vector<Fact>& now) {
  if (now.empty()) return "this job has an input that cannot be recognised again";
  std::string text;
  const auto note = [&](const std::string& name, std::string_view was, std::string_view is) {
    if (was == is) return;
    text += fmt::format("{}{} was {} and is now {}", text.empty() ? "" : ", and ", name, was, is);
  };
  for (const Fact& fact : now) {
    const auto earlier = std::ranges::find(before, fact.name, &Fact::name);
    note(fact.name, earlier != before.end() ? earlier->value : "unset", fact.value);
  }
  for (const Fact& fact : before) {
    if (std::ranges::count(now, fact.name, &Fact::name) == 0) note(fact.name, fact.value, "unset");
  }
  return text.empty() ? "its journal describes another kind of job" : text;
}

}  // namespace

Destination destination_of(const Workload& work, const DeviceInfo& device, const std::string& path,
                           bool from_scratch) {
  const Journal fresh{.facts = facts_of(work, device), .plan = {}};
  std::optional<Journal> saved = from_scratch ? std::nullopt : OutputFile::unfinished(path);
  if (saved) {
    const std::vector<Fact> before = those_of(saved->facts, false);
    if (const std::vector<Fact> now = those_of(fresh.facts, false); before != now) {
      fail(MATMILL_INVALID_ARGUMENT,
           "cannot continue {}: {}; repeat the earlier job, or start afresh with --from-scratch",
           OutputFile::partial_path(path), differences(before, now));
    }
    saved->mixed = saved->mixed || saved->facts != fresh.facts;
  }
  return {path, saved.value_or(fresh), from_scratch,
          work.product.a->info().axes + work.product.b->info().axes - 2};
}

std::string mixed_warning(const Workload& work, const DeviceInfo& device,
                          const Destination& destination) {
  if (!destination.journal.mixed) return {};
  const std::vector<Fact> before = those_of(destination.journal.facts, true);
  const std::vector<Fact> now = those_of(facts_of(work, device), true);
  return fmt::format(
      "the last bits of {} may differ from an unbroken run's, since {}\n", destination.path,
      before == now ? "another device or release formed some of it" : differences(before, now));
}

std::string plan_text(const Plan& plan) {
  return fmt::format("{} {} {} {:d} {} {}{}{}", plan.block_rows, plan.block_cols, plan.depth,
                     plan.row_by_row, plan.result_buffers, plan.workspace_bytes,
                     plan.work.fused_kernel != nullptr ? " fused" : "",
                     plan.splits() ? " split" : "");
}

Plan parsed_plan(const Workload& work, std::string_view text) {
  const auto says = [&](std::string_view word) { return text.find(word) != text.npos; };
  Plan plan{.work = work.fused && says("fused") ? *work.fused : work, .may_split = says("split")};
  std::istringstream(std::string(text)) >> plan.block_rows >> plan.block_cols >> plan.depth >>
      plan.row_by_row >> plan.result_buffers >> plan.workspace_bytes;
  return plan;
}

Plan saved_plan(const Workload& work, const Destination& destination) {
  const Journal& journal = destination.journal;
  Plan plan = parsed_plan(work, journal.plan);
  const auto [least, most] = std::minmax({plan.block_rows, plan.block_cols, plan.depth});
  if (plan_text(plan) != journal.plan || least < 1 || most > max_plan_side ||
      (work.upper() && (plan.block_rows != plan.block_cols || !plan.row_by_row)) ||
      plan.result_buffers < 1 || plan.result_buffers > 2 || plan.workspace_bytes < 0 ||
      plan.workspace_bytes > max_plan_side * max_plan_side || journal.blocks > plan.blocks() ||
      (plan.work.fused_kernel != nullptr && plan.depth != work.k) ||
      (work.reduction &&
       (!plan.row_by_row || !plan.ends_unit(plan.step(journal.blocks - 1, 0).c)))) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} records {} blocks of the plan {:?}, which is impossible for this job; start afresh "
         "with --from-scratch",
         OutputFile::journal_path(destination.path), journal.blocks, journal.plan);
  }
  return plan;
}

}  // namespace mm
