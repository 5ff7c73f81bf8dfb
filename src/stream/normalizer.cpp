#include "stream/normalizer.hpp"

#include <fmt/ranges.h>

#include <mutex>
#include <set>
#include <utility>

#include "core/blend.hpp"
#include "stream/products.hpp"

namespace mm {
namespace {

Goal goal_of(Normalize normalize) {
  return normalize == Normalize::center   ? Goal::center
         : normalize == Normalize::cosine ? Goal::cosine
                                          : Goal::correlation;
}

// Counts the marks in a row of bytes, and keeps the first few places.
class Marks final : public Writer {
 public:
  void write(const View& piece, std::int64_t /*row*/, std::int64_t col) override {
    const std::scoped_lock lock(mutex_);
    for (std::int64_t i = 0; i < piece.cols; ++i) {
      if (static_cast<const std::int8_t*>(piece.data)[i] == 0) continue;
      ++count_;
      places_.insert(col + i);
      if (places_.size() > most_named) places_.erase(std::prev(places_.end()));
    }
  }
  void finish_block(const Window& /*block*/) override {}
  void commit() override {}

  [[nodiscard]] std::string warning(std::string_view line, char matrix, Normalize normalize) const {
    if (count_ == 0) return {};
    const bool one = count_ == 1;
    const bool cosine = normalize == Normalize::cosine;
    const std::int64_t more = count_ - std::ssize(places_);
    return fmt::format("{}{} {}{} of {} {} {}, so {} {}s are NaN\n", line, one ? "" : "s",
                       fmt::join(places_, ", "), more > 0 ? fmt::format(" and {} more", more) : "",
                       matrix, one ? "is" : "are", cosine ? "zero" : "constant",
                       one ? "its" : "their", name(normalize));
  }

 private:
  static constexpr std::size_t most_named = 10;

  std::mutex mutex_;
  std::set<std::int64_t> places_;
  std::int64_t count_ = 0;
};

}  // namespace

Normalizer::Normalizer(const Job& job, const Plan& plan, void* arena, Queue& products)
    : job_(job), plan_(plan), products_(products) {
  const Workload& work = plan.work;
  const Layout layout = plan.layout();
  const auto moments = [&](const Buffers& buffers) {
    return buffers.count > 0 ? static_cast<Moments*>(buffers.view(arena, 0).data) : nullptr;
  };
  const auto flat = [&](std::int64_t first) {
    return flat_.empty() ? nullptr : static_cast<std::int8_t*>(flat_.data) + first;
  };
  features_ = moments(layout.features);
  if (layout.flat.count > 0) flat_ = layout.flat.view(arena, 0);
  a_ = {false,           work.m,
        plan.block_rows, moments(layout.vectors_a),
        flat(0),         layout.rescaled_a.view(arena, 0)};
  b_ = {true,
        work.n,
        plan.block_cols,
        layout.vectors_b.count > 0 ? moments(layout.vectors_b) : a_.moments,
        flat(work.gram ? 0 : work.m),
        layout.rescaled_b.view(arena, 0).transposed()};
}

void Normalizer::survey(Feed& a, Feed& b, const std::function<void(double)>& report) {
  if (!flat_.empty()) {
    const View words = View::row_major(flat_.data, Type::i32, 1, ceil_div(flat_.cols, 4), 0);
    products_.blend({.dst = words, .sums = words, .addend = {}, .alpha = 0});
  }
  if (plan_.surveys_features()) {
    pass_over(a_, a, report,
              [&](const View& panel, const Window& window) { measure_features(panel, window); });
  }
  if (!plan_.surveys_vectors()) return;
  pass_over(a_, a, report, [&](const View& panel, const Window& window) {
    if (features_ != nullptr && !plan_.surveys_features()) measure_features(panel, window);
    measure_vectors(a_, panel, window);
  });
  if (plan_.work.gram) return;
  pass_over(b_, b, report,
            [&](const View& panel, const Window& window) { measure_vectors(b_, panel, window); });
}

void Normalizer::pass_over(const Side& side, Feed& feed, const std::function<void(double)>& report,
                           const Visit& visit) {
  const std::int64_t panels = plan_.panels();
  const auto window_at = [&](std::int64_t index) {
    const std::int64_t row = index / panels * side.strip;
    const std::int64_t col = index % panels * plan_.depth;
    const Window window{row, col, std::min(side.strip, side.vectors - row),
                        std::min(plan_.depth, plan_.work.k - col)};
    return side.turned ? window.transposed() : window;
  };
  const std::function<void()> meanwhile = [&] {
    report(static_cast<double>(panels_surveyed_) / static_cast<double>(plan_.survey_steps()));
  };
  const std::int64_t count = ceil_div(side.vectors, side.strip) * panels;
  std::shared_ptr<Event> latest;
  for (std::int64_t index = 0; index < count; ++index, ++panels_surveyed_) {
    meanwhile();
    const Window window = window_at(index);
    feed.select(window);
    if (index + 1 < count) feed.prefetch(window_at(index + 1));
    const View panel = feed.wait(meanwhile);
    side.turned ? visit(panel.transposed(), window.transposed()) : visit(panel, window);
    const std::shared_ptr<Event> previous = std::exchange(latest, products_.record());
    feed.used_until(latest);
    if (previous) previous->synchronize();
  }
}

View Normalizer::rescaled_a(const View& panel, const Window& window) {
  return plan_.work.rescales() ? rescaled(a_, panel, window) : panel;
}

// A Gram matrix's B is turned back into rows of A, which are what its moments describe.
View Normalizer::rescaled_b(const View& panel, const Window& window) {
  if (!plan_.work.rescales()) return panel;
  const auto turned = [&](const View& view) {
    return plan_.work.gram ? view.adjoint() : view.transposed();
  };
  return turned(rescaled(b_, turned(panel), window.transposed()));
}

View Normalizer::rescaled(Side& side, const View& panel, const Window& window) {
  const View result = fitted(side.rescaled, window);
  if (std::exchange(side.holds, window) == window) return result;
  if (features_ != nullptr && !plan_.surveys_features() && !side.turned) {
    measure_features(panel, window);
  }
  Reading reading = reading_of(panel, features_of(window));
  if (side.moments != nullptr) {
    if (!plan_.surveys_vectors()) measure_vectors(side, panel, window);
    reading.vectors = vectors_of(side, window);
  }
  products_.rescale(result, reading);
  return result;
}

void Normalizer::measure_features(const View& panel, const Window& window) {
  products_.survey({.reading = reading_of(panel.transposed(), nullptr),
                    .moments = features_of(window),
                    .first = window.row == 0,
                    .last = window.row + window.rows == plan_.work.m,
                    .goal = Goal::unit_variance,
                    .length = plan_.work.m});
}

void Normalizer::measure_vectors(const Side& side, const View& panel, const Window& window) {
  products_.survey({.reading = reading_of(panel, features_of(window)),
                    .moments = vectors_of(side, window),
                    .first = window.col == 0,
                    .last = window.col + window.cols == plan_.work.k,
                    .goal = goal_of(job_.normalize),
                    .length = plan_.work.k,
                    .flat = side.flat != nullptr ? side.flat + window.row : nullptr});
}

Moments* Normalizer::features_of(const Window& window) const {
  return plan_.surveys_features() ? features_ + window.col : features_;
}

Moments* Normalizer::vectors_of(const Side& side, const Window& window) const {
  return plan_.surveys_vectors() ? side.moments + window.row : side.moments;
}

Reading Normalizer::reading_of(const View& panel, const Moments* features) const {
  return {.panel = panel,
          .features = features,
          .standardizes = job_.standardize_features,
          .has_missing = job_.missing.has_value(),
          .missing = job_.missing.value_or(0)};
}

std::string Normalizer::warnings(Link& out) {
  if (flat_.empty()) return {};
  const auto warning = [&](const Side& side, std::string_view line, char matrix) {
    const View bytes = View::row_major(side.flat, Type::i8, 1, side.vectors, flat_.row_stride);
    Marks marks;
    // The link's threads write to `marks`, so this wait is not one that a cancel can end.
    out.download(bytes, {0, 0, 1, side.vectors}, marks, products_.record()).wait([] {});
    return marks.warning(line, matrix, job_.normalize);
  };
  return warning(a_, "row", 'A') + (plan_.work.gram ? "" : warning(b_, "column", 'B'));
}

}  // namespace mm
