#include "ops/missing/census.hpp"

#include "core/error.hpp"
#include "ops/missing/passes.hpp"
#include "ops/normalize/normalizer.hpp"
#include "ops/normalize/zero_norm.hpp"
#include "stream/execute/prepass.hpp"
#include "stream/execute/tally.hpp"

namespace mm {
namespace {

constexpr const char* topic = "missing entries";

// Complete data often comes with NaN as its code, which says nothing unless it cannot occur.
bool looks_for_code(const Job& job) {
  return job.missing && (!std::isnan(*job.missing) ||
                         (job.a->info().holds_integers() && job.b->info().holds_integers()));
}

[[noreturn]] void refuse_genotype(const Job& job, std::int64_t number) {
  const std::array row{number / job.k()};
  const std::int64_t col = number % job.k();
  std::string value = "an entry";
  if (!job.a->info().gpu) {
    double x = 0;
    job.a->read(View::row_major(&x, Type::f64, 1, 1, 1), row[0], col);
    value = fmt::format("{}", x);
  }
  const std::vector<std::string> labels = job.a->labels(Axis::cols);
  fail(MATMILL_INVALID_ARGUMENT,
       "{} has {} at variant {}, but a genotype is a count from 0 to 2; if that marks a missing "
       "call, give it as `missing`",
       named_vectors(job, Axis::rows, row), value,
       labels.empty() ? std::to_string(col) : fmt::format("{:?}", labels.at(col)));
}

class Looking final : public PanelTransform {
 public:
  Looking(const Job& job, const Site& site)
      : job_(job),
        products_(site.products),
        missing_(site.device, site.products),
        invalid_(site.device, site.products) {}

  void recall(Prepass& prepass) override {
    for (const Factor factor : {Factor::a, Factor::b}) {
      if (factor == Factor::b && job_.gram) break;
      prepass.over(factor,
                   [&](const View& panel, const Window& window) { look(factor, panel, window); });
    }
  }

  // The first column of blocks has all of A, and the first row all of B.
  View apply(Factor factor, const View& panel, const Step& step) override {
    const bool of_a = factor == Factor::a;
    if ((of_a ? step.c.col : step.c.row) != 0) return panel;
    look(factor, panel, of_a ? step.a : step.b);
    // So no block is stored that has a bad genotype in it.
    if (job_.kinship && step.last) {
      if (const Spotted bad = invalid_.read(); bad.count > 0) refuse_genotype(job_, bad.first());
    }
    return panel;
  }

  void report(Findings& findings) override {
    if (missing_.read().count > 0) findings.push_back({topic});
  }

 private:
  void look(Factor factor, const View& panel, const Window& window) {
    const bool of_a = factor == Factor::a;
    const Reading reading = reading_of(job_, of_a ? panel : panel.transposed());
    const Window vectors = of_a ? window : window.transposed();
    const Place place{vectors.row, vectors.col, job_.k()};
    if (looks_for_code(job_)) enqueue(products_, Spot{reading, place, false, missing_.get()});
    if (job_.kinship) enqueue(products_, Spot{reading, place, true, invalid_.get()});
  }

  const Job& job_;
  Queue& products_;
  DeviceTally<Spotted> missing_;
  DeviceTally<Spotted> invalid_;
};

class Census final : public Plugin {
 public:
  explicit Census(Job job) : job_(std::move(job)) {}

  [[nodiscard]] bool recalls(const Plan& /*plan*/, std::int64_t /*resumed*/) const override {
    return looks_for_code(job_);
  }

  Stages start(const Site& site, Allocator& /*memory*/) const override {
    return {.transform = std::make_unique<Looking>(job_, site)};
  }

 private:
  Job job_;
};

}  // namespace

PluginPtr census_plugin(const Job& job) {
  const bool looks = job.multiplies() && (job.kinship || looks_for_code(job));
  return looks ? std::make_shared<Census>(job) : nullptr;
}

std::string census_warning(const Job& job, const Findings& findings) {
  if (!looks_for_code(job) || !job.multiplies() || job.m() == 0 || job.n() == 0 ||
      std::ranges::count(findings, std::string_view(topic), &Finding::topic) > 0) {
    return {};
  }
  return fmt::format("missing is {}, but no entry has that value\n", job.missing.value());
}

}  // namespace mm
