#include "ops/normalize/normalizer.hpp"

#include <utility>

#include "ops/normalize/equals.hpp"
#include "ops/normalize/zero_norm.hpp"
#include "stream/execute/blend.hpp"
#include "stream/execute/prepass.hpp"

namespace mm {
namespace {

// More than any device can hold, and few enough that their size cannot overflow.
constexpr std::int64_t max_moments = max_plan_side * max_plan_side;

}  // namespace

Normalizer::Memory Normalizer::buffers_of(const Job& job, const Plan& plan, Allocator& memory) {
  const Workload& work = plan.work;
  const StatisticsPasses passes = statistics_passes(job, plan);
  const bool normalizes = job.normalize != Normalize::none;
  const auto moments = [&](bool wanted, std::int64_t lines) {
    return memory.arrays(int{wanted}, std::min(lines, max_moments) * std::int64_t{sizeof(Moments)});
  };
  const int copies = work.scaled && job.type == Type::f16 ? 0 : 1;
  return {plan.panel_buffers(memory, Factor::a, copies, work.product_type()),
          plan.panel_buffers(memory, Factor::b, copies, work.product_type()),
          moments(job.measures_features(), passes.features ? work.k : plan.depth),
          moments(normalizes, passes.vectors ? work.m : plan.block_rows),
          moments(normalizes && plan.reads_b() && !(job.gram && passes.vectors),
                  passes.vectors ? work.n : plan.block_cols),
          memory.arrays(int{work.scaled}, plan.block_rows * size_of(Type::f32)),
          memory.arrays(int{work.scaled && plan.reads_b()}, plan.block_cols * size_of(Type::f32)),
          memory.arrays(int{makes_unit_vectors(job.normalize)}, work.m + (job.gram ? 0 : work.n))};
}

Normalizer::Normalizer(const Job& job, const Site& site, Allocator& memory)
    : job_(job),
      plan_(site.plan),
      products_(site.products),
      passes_(statistics_passes(job, site.plan)),
      fingerprints_late_(site.device.info().gpu < 0 && !passes_.vectors && !is_complex(job.type)) {
  const Memory own = buffers_of(job, site.plan, memory);
  auto* marks = own.zero_norms.array<std::int8_t>();
  const auto bytes = [](const Buffers& buffers) {
    return bytes_of(buffers.array<char>(), buffers.bytes_each);
  };
  features_ = own.features.array<Moments>();
  a_ = {own.vectors_a.array<Moments>(), marks, own.rescaled_a.view(), bytes(own.rescaled_a),
        own.scales_a.array<float>()};
  b_ = {own.vectors_b.count > 0 ? own.vectors_b.array<Moments>() : a_.moments,
        marks == nullptr || job.gram ? marks : marks + job.m(), own.rescaled_b.view().transposed(),
        bytes(own.rescaled_b), own.scales_b.array<float>()};
  if (marks == nullptr) return;
  zero_norms_ = own.zero_norms.view();
  clear(products_, zero_norms_);
}

void Normalizer::measure_all(Prepass& prepass, bool vectors) {
  if (passes_.features) {
    prepass.over(Factor::a,
                 [&](const View& panel, const Window& window) { measure_features(panel, window); });
  }
  if (!vectors) return;
  prepass.over(Factor::a, [&](const View& panel, const Window& window) {
    if (features_ != nullptr && !passes_.features) measure_features(panel, window);
    measure_vectors(a_, panel, window);
  });
  if (job_.gram) return;
  prepass.over(Factor::b, [&](const View& panel, const Window& window) {
    measure_vectors(b_, panel.transposed(), window.transposed());
  });
}

// A Gram matrix's B goes back to being rows of A, which are what its moments describe.
View Normalizer::apply(Factor factor, const View& panel, const Step& step) {
  if (factor == Factor::a) return rescaled(a_, panel, step.a);
  const auto transposed = [&](const View& view) {
    return job_.gram ? view.adjoint() : view.transposed();
  };
  return transposed(rescaled(b_, transposed(panel), step.b.transposed()));
}

void Normalizer::follow(const Step& step, const View& sums, const Filter* filter) {
  // Rounding to 16 bits has the same effect.
  const bool rounded = plan_.product_writes_result() && is_16_bit(job_.out_type);
  if (!matches_equals_ || !step.last || rounded) return;
  MatchEquals match{sums, vectors_of(a_, step.a), nullptr, filter != nullptr ? *filter : Filter{}};
  match.cols = step.diagonal ? match.rows : vectors_of(b_, step.b.transposed());
  if (is_complex(sums.type)) return enqueue(products_, ClampCosines{sums, match.rows, match.cols});
  if (fingerprints_late_) {
    match.row_vectors = a_.given;
    match.col_vectors = (step.diagonal ? a_ : b_).given;
  }
  if (sums.col_stride != 1 && filter == nullptr) {
    match.sums = sums.transposed();
    std::swap(match.rows, match.cols);
    std::swap(match.row_vectors, match.col_vectors);
  }
  enqueue(products_, match);
}

View Normalizer::rescaled(Side& side, const View& panel, const Window& window) {
  side.given = panel;
  const bool copies = !side.scratch.empty();
  const View result = copies ? side.rescaled.block(0, 0, window.rows, window.cols) : panel;
  if (std::exchange(side.holds, window) == window) return result;
  if (features_ != nullptr && !passes_.features && &side == &a_) {
    measure_features(panel, window);
  }
  Reading reading = reading_of(job_, panel, features_of(window));
  if (side.moments != nullptr) {
    if (!passes_.vectors) measure_vectors(side, panel, window);
    reading.vectors = vectors_of(side, window);
  }
  const bool scaled = side.scales != nullptr;
  if (copies) enqueue(products_, Rescale{result, reading, scaled});
  if (scaled) enqueue(products_, KeepScales{reading.vectors, side.scales, window.rows, copies});
  return result;
}

void Normalizer::measure_features(const View& panel, const Window& window) {
  enqueue(products_, Measure{.reading = reading_of(job_, panel.transposed(), nullptr),
                             .moments = features_of(window),
                             .first = window.row == 0,
                             .last = window.row + window.rows == job_.m(),
                             .goal = job_.kinship                ? Goal::hardy_weinberg
                                     : job_.standardize_features ? Goal::unit_variance
                                                                 : Goal::fill,
                             .length = job_.m(),
                             .scratch = a_.scratch});
}

void Normalizer::measure_vectors(const Side& side, const View& panel, const Window& window) {
  enqueue(products_,
          Measure{.reading = reading_of(job_, panel, features_of(window)),
                  .moments = vectors_of(side, window),
                  .first = window.col == 0,
                  .last = window.col + window.cols == job_.k(),
                  .goal = goal_of(job_.normalize),
                  .length = job_.k(),
                  .zero_norm = side.zero_norms != nullptr ? side.zero_norms + window.row : nullptr,
                  .noise = noise_of_mean(job_.m()),
                  .fingerprints = matches_equals_ && !fingerprints_late_,
                  .conjugated = &side == &b_ && !job_.gram,
                  .seen = window.col,
                  .scratch = side.scratch});
}

Moments* Normalizer::features_of(const Window& window) const {
  return passes_.features ? features_ + window.col : features_;
}

Moments* Normalizer::vectors_of(const Side& side, const Window& window) const {
  return passes_.vectors ? side.moments + window.row : side.moments;
}

void Normalizer::report(Findings& findings) {
  ZeroNorms(products_, zero_norms_, job_.m()).report(findings);
}

}  // namespace mm
