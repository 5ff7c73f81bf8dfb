// Gathers each probe from C, compares it with its expectation, and looks closer at the rest.
#include "verify/verify.hpp"

#include <cmath>
#include <limits>
#include <mutex>

#include "core/error.hpp"
#include "verify/normalized.hpp"
#include "verify/pairs/check.hpp"
#include "verify/probes/audit.hpp"
#include "verify/probes/complex.hpp"
#include "verify/probes/exact.hpp"
#include "verify/probes/expectation.hpp"
#include "verify/probes/recompute.hpp"

namespace mm {
namespace verify {
namespace {

// What is left to do for a probe, once it has been compared with its expectation.
enum class Step : std::uint8_t { none, recompute, audit };

// The probes with the highest scores, as many as there is time to audit.
class Suspects {
 public:
  struct Suspect {
    double score;
    std::int64_t probe;
    auto operator<=>(const Suspect&) const = default;
  };

  Suspects(const Job& job, const Grid& grid) {
    const double terms = static_cast<double>(grid.height) * static_cast<double>(grid.width) *
                         static_cast<double>(job.k() + 1);
    capacity_ = static_cast<std::size_t>(std::clamp<double>(0x1p29 / terms, 4, most_audits));
    heap_.reserve(capacity_ + 1);
  }

  void add(double score, std::int64_t probe) {
    heap_.push_back({score, probe});
    std::push_heap(heap_.begin(), heap_.end(), std::greater());
    if (heap_.size() <= capacity_) return;
    std::pop_heap(heap_.begin(), heap_.end(), std::greater());
    heap_.pop_back();
    overflowed_ = true;
  }

  [[nodiscard]] const std::vector<Suspect>& kept() const { return heap_; }
  [[nodiscard]] bool overflowed() const { return overflowed_; }

 private:
  std::size_t capacity_;
  std::vector<Suspect> heap_;
  bool overflowed_ = false;
};

std::int64_t count_unspoiled(const std::vector<bool>& spoiled, std::int64_t first,
                             std::int64_t count) {
  return std::count(spoiled.begin() + first, spoiled.begin() + first + count, false);
}

template <class Wide>
class Probes final : public Verifier {
 public:
  Probes(const Job& job, std::uint64_t allowance, const Accelerator& accelerator)
      : given_(job),
        job_(real_job(given_.job())),
        grid_(make_grid(job, allowance)),
        noise_(job_, grid_),
        gpu_(given_.job(), grid_, accelerator),
        observed_(grid_.rows() * grid_.cols()) {
    if (growth(noise_.summing) < 0.5 || observed_.empty() || noise_.alpha == 0) return;
    refuse_long_sums(job);
  }

  void observe(const View& piece, std::int64_t row, std::int64_t col) override {
    for_each_strip(grid_, piece, row, col, [&](const Strip& strip) { observe_strip(strip); });
  }

  double finish(const VerifyProgress& progress, const Source* stored) override {
    const Readers readers(grid_, progress);
    if (stored != nullptr) observe_stored(*stored, readers, {0, stored_share});
    return judge(readers, stored != nullptr ? stored_share : 0);
  }

  [[nodiscard]] std::uint64_t bytes() const override { return grid_.bytes; }
  [[nodiscard]] std::uint64_t gpu_bytes() const override { return gpu_.bytes(); }

 private:
  // What the first comparison leaves to do, and how sharp it was.
  struct Screening {
    std::vector<Step> steps;
    Suspects leaning;    // Off by no more than leaning explains, scored by their tolerance.
    Wide tolerance = 0;  // The largest of each, over those that have no step.
    Wide residual = 0;
  };

  // An error adds to its probe's squares, and so this share of it to its own tolerance.
  [[nodiscard]] double growth(double summing) const {
    return noise_.deviations * std::hypot(noise_.output, summing);
  }

  [[nodiscard]] Losses losses_in(const Strip& strip, std::int64_t row,
                                 std::int64_t probe_col) const {
    Losses losses;
    const std::int64_t end = std::min(strip.col + strip.cols, (probe_col + 1) * grid_.width);
    for (std::int64_t col = std::max(strip.col, probe_col * grid_.width); col < end; ++col) {
      const double x = strip.line(row - strip.row)[col - strip.col];
      if (!std::isfinite(x)) losses.add(place_mark(row, col), kind_of(x));
    }
    return losses;
  }

  void observe_strip(const Strip& strip) {
    const std::int64_t cols = grid_.cols();
    weigh_strip<Wide>(strip, grid_.width,
                      [&](std::int64_t row, std::int64_t col, const auto& sums) {
                        const std::int64_t probe_row = grid_.height == 1 ? row : row / grid_.height;
                        const double weight = grid_.row_weight(row);
                        const Losses losses = sums.lost > 0 ? losses_in(strip, row, col) : Losses{};
                        const std::scoped_lock lock(locks_[probe_row / 32 % locks_.size()].mutex);
                        Observed<Wide>& seen = observed_[probe_row * cols + col];
                        seen.total += sums.total * weight;
                        seen.squares += sums.squares * weight * weight;
                        seen.losses.add(losses);
                      });
  }

  void observe_stored(const Source& c, const Readers& readers, Stage stage) {
    const SourcePtr real = grid_.parts == 2 ? real_result(c) : nullptr;
    gpu_.weigh(
        c, given_.job().out_type, 1, readers, stage,
        [&](std::int64_t probe, Wide total, double squares) {
          observed_[probe] = {total, squares, {}};
        },
        [&](const Window& rest, Stage part) {
          readers.scan(real ? *real : c, job_.out_type, rest, 1, part,
                       [&](const Strip& strip) { observe_strip(strip); });
        });
  }

  // Whether a probe has lost just its entries in spoiled rows and columns, to the right values.
  [[nodiscard]] bool is_spoiled_as(const Expectation<Wide>& expected, const Window& window,
                                   const Losses& seen) const {
    Losses losses;
    for (std::int64_t row = window.row; row < window.row + window.rows; ++row) {
      for (std::int64_t col = window.col; col < window.col + window.cols; ++col) {
        if (!expected.spoiled_rows[row] && !expected.spoiled_cols[col]) continue;
        if (noise_.keeps_kinds && !expected.nan_rows[row] && !expected.nan_cols[col]) return false;
        losses.add(place_mark(row, col), Kind::nan);
      }
    }
    return seen.places == losses.places && (!noise_.keeps_kinds || seen.kinds == losses.kinds);
  }

  [[nodiscard]] Screening screen(const Expectation<Wide>& expected) const {
    Screening result{std::vector<Step>(observed_.size()), {job_, grid_}};
    const std::int64_t cols = grid_.cols();
    std::vector<std::int64_t> finite_cols(cols);
    for (std::int64_t col = 0; col < cols; ++col) {
      const Window window = grid_.window(col);
      finite_cols[col] = count_unspoiled(expected.spoiled_cols, window.col, window.cols);
    }
    const double widest = largest(job_.out_type) / 4;
    for (std::int64_t probe = 0; probe < std::ssize(observed_); ++probe) {
      const Window window = grid_.window(probe);
      const Observed<Wide>& seen = observed_[probe];
      const std::int64_t finite = finite_cols[probe % cols] *
                                  count_unspoiled(expected.spoiled_rows, window.row, window.rows);
      const std::int64_t spoiled = window.rows * window.cols - finite;
      const Wide sums = expected.sums[probe] + seen.squares;
      const Wide variance = noise_.variance<Wide>(seen.squares, sums, finite);
      const Wide tolerance = noise_.deviations * std::sqrt(variance);
      const Wide residual = std::abs(seen.total - expected.totals[probe]);
      if (!std::isfinite(residual) || !(tolerance < widest) || seen.losses.count() != spoiled ||
          (spoiled > 0 && !is_spoiled_as(expected, window, seen.losses))) {
        result.steps[probe] = Step::recompute;
        continue;
      }
      if (residual > tolerance) {
        const Wide leaning = noise_.leaning * noise_.leaning * sums;
        if (residual > noise_.deviations * std::sqrt(variance + leaning)) {
          result.steps[probe] = Step::audit;
          continue;
        }
        result.leaning.add(static_cast<double>(residual / tolerance), probe);
      }
      result.tolerance = std::max(result.tolerance, tolerance);
      result.residual = std::max(result.residual, residual);
    }
    return result;
  }

  // Takes the steps for one group of probes. Returns how far an entry could be off and still pass.
  double look_closer(const std::vector<Step>& steps, std::int64_t top, std::int64_t left,
                     Reader& reader) const {
    double detectable = 0;
    const auto audit_one = [&](std::int64_t probe) {
      const double passes =
          audit(job_, grid_, noise_, grid_.window(probe), observed_[probe], reader);
      detectable = std::max(detectable, passes);
    };
    const std::int64_t bottom = std::min(top + recomputed_rows(grid_), grid_.rows());
    const std::int64_t right = std::min(left + recomputed_cols(grid_), grid_.cols());
    std::vector<std::int64_t> lost;
    for (std::int64_t row = top; row < bottom; ++row) {
      for (std::int64_t probe = row * grid_.cols() + left; probe < row * grid_.cols() + right;
           ++probe) {
        if (steps[probe] == Step::audit) audit_one(probe);
        if (steps[probe] == Step::recompute) lost.push_back(probe);
      }
    }
    if (lost.empty()) return detectable;
    recompute<Wide>(
        job_, grid_, noise_, lost, reader, [&](std::int64_t probe, Ledger<Wide>& ledger) {
          const Judgement judgement = ledger.judge(grid_.window(probe), observed_[probe]);
          detectable = std::max(detectable, judgement.detectable);
          if (!judgement.fault.empty()) audit_one(probe);
        });
    return detectable;
  }

  double judge(const Readers& readers, double start) {
    if (observed_.empty()) return 0;
    // Lost entries can take most of the time.
    const bool losses =
        std::ranges::any_of(observed_, [](const auto& seen) { return seen.losses.infinities > 0; });
    const double screened = losses ? (2 * start + 0.99) / 3 : 0.99;
    const double measured = given_.job().rescales() ? (2 * start + screened) / 3 : start;
    noise_.underflow += std::abs(noise_.alpha) * given_.take_statistics(readers, {start, measured});
    Screening found =
        screen(expect<Wide>(job_, grid_, noise_, gpu_, readers, {measured, screened}));
    for (const auto& suspect : found.leaning.kept()) found.steps[suspect.probe] = Step::audit;

    std::mutex mutex;
    double audited = 0;
    const std::int64_t across = ceil_div(grid_.cols(), recomputed_cols(grid_));
    const bool any = std::ranges::any_of(found.steps, [](Step step) { return step != Step::none; });
    readers.run(any ? ceil_div(grid_.rows(), recomputed_rows(grid_)) * across : 0, {screened, 0.99},
                [&](std::int64_t i, Reader& reader) {
                  const double passes =
                      look_closer(found.steps, i / across * recomputed_rows(grid_),
                                  i % across * recomputed_cols(grid_), reader);
                  const std::scoped_lock lock(mutex);
                  audited = std::max(audited, passes);
                });

    // Leaning probes that were too many to audit were no further off than some that proved honest,
    // so this data's rounding is that much worse than the model's.
    const double slack = found.leaning.overflowed() ? found.leaning.kept().front().score : 1;
    const double share = std::min(slack * growth(noise_.summing),
                                  growth(std::hypot(noise_.summing, noise_.leaning)));
    const Wide screened_out = (slack * found.tolerance + found.residual) / (1 - share);
    return std::max(audited, static_cast<double>(std::min<Wide>(screened_out, largest(Type::f64))));
  }

  struct alignas(64) Lock {
    std::mutex mutex;
  };

  Normalized given_;  // Keeps alive what job_ reads.
  Job job_;
  Grid grid_;
  Noise noise_;
  GpuProbes<Wide> gpu_;
  std::vector<Observed<Wide>> observed_;
  std::array<Lock, 251> locks_;  // Each guards every 251st run of 32 rows of probes.
};

}  // namespace
}  // namespace verify

std::string sampled_warning(std::int64_t checked, std::int64_t rows, double detectable) {
  if (checked == rows) return {};
  return fmt::format(
      "only {} of the {} rows could be recomputed in good time, so the result does not count as "
      "verified; in those, an entry off by more than {:.3g} would have been caught\n",
      checked, rows, detectable);
}

HostDemand verify_memory(const Job& job) {
  if (job.is_checked_by_pairs()) return verify::pair_check_memory(job);
  const std::uint64_t least = verify::least_bytes(job);
  // A grid is kept while its threads take half of the allowance, and its probes most of the rest.
  const std::uint64_t used =
      verify::make_grid(job, std::numeric_limits<std::uint64_t>::max()).bytes;
  return {least, std::max(least, 2 * used)};
}

std::unique_ptr<Verifier> make_verifier(const Job& job, std::uint64_t allowance,
                                        const Accelerator& accelerator) {
  if (job.is_checked_by_pairs()) return verify::make_pair_check(job, allowance);
  if (is_integer(job.out_type)) {
    return std::make_unique<verify::ExactProbes>(job, allowance, accelerator);
  }
  if (verify::needs_long_double(job)) {
    return std::make_unique<verify::Probes<long double>>(job, allowance, accelerator);
  }
  return std::make_unique<verify::Probes<double>>(job, allowance, accelerator);
}

}  // namespace mm
