// Centres and scales a job's panels on the device, as they arrive.
//
// A panel that holds whole features, or whole vectors, is measured by itself. Otherwise their
// moments come from a statistics pass over the operand, before the first step.
#pragma once

#include "ops/job.hpp"
#include "ops/normalize/passes.hpp"
#include "stream/plan/plan.hpp"

namespace mm {

// Which moments need such a pass, since no panel holds a whole column of A, or a whole row.
struct StatisticsPasses {
  bool features;
  bool vectors;
};
inline StatisticsPasses statistics_passes(const Job& job, const Plan& plan) {
  return {job.measures_features() && plan.block_rows < plan.work.m,
          job.normalize != Normalize::none && plan.panels() > 1};
}

inline Goal goal_of(Normalize normalize) {
  return normalize == Normalize::center   ? Goal::center
         : normalize == Normalize::cosine ? Goal::cosine
                                          : Goal::correlation;
}

inline Reading reading_of(const Job& job, const View& panel, const Moments* features = nullptr) {
  return {.panel = panel,
          .features = features,
          .standardizes = job.standardizes(),
          .has_missing = job.missing.has_value(),
          .missing = job.missing.value_or(0)};
}

class Normalizer final : public PanelTransform {
 public:
  struct Memory {
    Buffers rescaled_a;
    Buffers rescaled_b;
    Buffers features;  // Moments: of all lines if they have a pass, and else of a panel's.
    Buffers vectors_a;
    Buffers vectors_b;  // None if they are A's.
    Buffers scales_a;
    Buffers scales_b;
    Buffers zero_norms;  // A byte for each vector of A, and then of B unless it has A's.
  };
  static Memory buffers_of(const Job& job, const Plan& plan, Allocator& memory);

  Normalizer(const Job& job, const Site& site, Allocator& memory);

  void prepare(Prepass& prepass) override { measure_all(prepass, passes_.vectors); }
  void recall(Prepass& prepass) override {
    if (zero_norms_.data != nullptr) measure_all(prepass, true);
  }
  View apply(Factor factor, const View& panel, const Step& step) override;
  [[nodiscard]] const float* scales(Factor factor) const override {
    return (factor == Factor::a ? a_ : b_).scales;
  }
  void follow(const Step& step, const View& sums, const Filter* filter) override;
  void report(Findings& findings) override;

 private:
  // A, or the transpose of B. Here the rows of panels and windows are always vectors.
  struct Side {
    Moments* moments;
    std::int8_t* zero_norms;
    View rescaled;
    View scratch;  // The same memory as bytes, or none if the panels serve as they are.
    float* scales;
    Window holds{};
    View given{};  // The latest panel.
  };

  void measure_all(Prepass& prepass, bool vectors);
  void measure_features(const View& panel, const Window& window);
  void measure_vectors(const Side& side, const View& panel, const Window& window);
  View rescaled(Side& side, const View& panel, const Window& window);

  [[nodiscard]] Moments* features_of(const Window& window) const;
  [[nodiscard]] Moments* vectors_of(const Side& side, const Window& window) const;

  const Job& job_;
  const Plan& plan_;
  Queue& products_;
  StatisticsPasses passes_;
  bool matches_equals_ = makes_unit_vectors(job_.normalize);
  bool fingerprints_late_;  // See MatchEquals.
  Moments* features_;
  View zero_norms_;
  Side a_;
  Side b_;
};

}  // namespace mm
