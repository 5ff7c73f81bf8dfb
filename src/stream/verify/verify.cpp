// Gathers each probe from C, compares it with its expectation, and audits those that stand out.
#include "stream/verify/verify.hpp"

#include <cmath>
#include <limits>
#include <mutex>

#include "stream/verify/audit.hpp"
#include "stream/verify/complex.hpp"
#include "stream/verify/exact.hpp"
#include "stream/verify/expectation.hpp"
#include "stream/verify/normalized.hpp"

namespace mm {
namespace verify {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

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
  Probes(const Job& job, std::uint64_t allowance)
      : given_(job),
        job_(real_job(given_.job())),
        grid_(make_grid(job, allowance)),
        noise_(job_, grid_),
        observed_(grid_.rows() * grid_.cols()) {}

  void observe(const View& piece, std::int64_t row, std::int64_t col) override {
    for_each_strip(grid_, piece, row, col, [&](const Strip& strip) { observe_strip(strip); });
  }

  double finish(const VerifyProgress& progress) override {
    return judge(Workers(grid_, progress), 0);
  }

  [[nodiscard]] std::uint64_t bytes() const override { return grid_.bytes; }

  Verdict check_stored(const Source& c, const VerifyProgress& progress) {
    const Workers workers(grid_, progress);
    workers.scan(grid_.parts == 2 ? *real_result(c) : c, job_.out_type, {0, 0, grid_.m, grid_.n}, 1,
                 {0, 0.25}, [&](const Strip& strip) { observe_strip(strip); });
    return {judge(workers, 0.25), bytes()};
  }

 private:
  // What the first comparison leaves to do, and how sharp it was.
  struct Screening {
    Suspects far;        // Off by more than their tolerance, scored by the ratio.
    Suspects lost;       // With NaNs or infinities that spoiled rows and columns do not explain.
    Wide tolerance = 0;  // The largest of each.
    Wide residual = 0;
  };

  void observe_strip(const Strip& strip) {
    const std::int64_t cols = grid_.cols();
    weigh_strip<Wide>(strip, grid_.width,
                      [&](std::int64_t row, std::int64_t col, const auto& sums) {
                        const std::int64_t probe_row = grid_.height == 1 ? row : row / grid_.height;
                        const std::scoped_lock lock(locks_[probe_row / 32 % locks_.size()].mutex);
                        observed_[probe_row * cols + col].add(sums, grid_.row_weight(row));
                      });
  }

  [[nodiscard]] Screening screen(const Expectation<Wide>& expected) const {
    Screening result{{job_, grid_}, {job_, grid_}};
    const std::int64_t cols = grid_.cols();
    std::vector<std::int64_t> finite_cols(cols);
    for (std::int64_t col = 0; col < cols; ++col) {
      const Window window = grid_.window(col);
      finite_cols[col] = count_unspoiled(expected.spoiled_cols, window.col, window.cols);
    }
    for (std::int64_t probe = 0; probe < std::ssize(observed_); ++probe) {
      const Window window = grid_.window(probe);
      const Sums<Wide>& seen = observed_[probe];
      const std::int64_t finite = finite_cols[probe % cols] *
                                  count_unspoiled(expected.spoiled_rows, window.row, window.rows);
      const std::int64_t spoiled = window.rows * window.cols - finite;
      const bool known = std::isfinite(expected.totals[probe]);
      if (!known || seen.nans + seen.infinities != spoiled) {
        // Overflow seldom makes a NaN, and never a finite value, so those are audited first.
        const bool odd = seen.nans > spoiled || seen.nans + seen.infinities < spoiled;
        result.lost.add(known && odd ? 1 : 0, probe);
        continue;
      }
      const Wide tolerance =
          noise_.deviations * std::sqrt(noise_.variance<Wide>(
                                  seen.squares, expected.sums[probe] + seen.squares, finite));
      const Wide residual = std::abs(seen.total - expected.totals[probe]);
      if (residual > tolerance) result.far.add(static_cast<double>(residual / tolerance), probe);
      result.tolerance = std::max(result.tolerance, tolerance);
      result.residual = std::max(result.residual, residual);
    }
    return result;
  }

  double judge(const Workers& workers, double start) {
    if (observed_.empty()) return 0;
    const double surveyed = given_.job().rescales() ? (2 * start + 0.99) / 3 : start;
    noise_.underflow += std::abs(noise_.alpha) * given_.survey(workers, {start, surveyed});
    const Screening found = screen(expect<Wide>(job_, grid_, noise_, workers, {surveyed, 0.99}));

    std::mutex mutex;
    double audited = 0;
    for (const Suspects* suspects : {&found.far, &found.lost}) {
      workers.run(std::ssize(suspects->kept()), {0.99, 0.99}, [&](std::int64_t i, Reader& reader) {
        const std::int64_t probe = suspects->kept()[i].probe;
        const double passes =
            audit(job_, grid_, noise_, grid_.window(probe), observed_[probe], reader);
        const std::scoped_lock lock(mutex);
        audited = std::max(audited, passes);
      });
    }
    if (found.lost.overflowed()) return infinity;

    // Probes that were too many to audit were no further off than some that proved honest, so this
    // data's rounding is that much worse than the model's.
    const double slack = found.far.overflowed() ? found.far.kept().front().score : 1;
    // An error adds to its probe's squares, and so to its own tolerance.
    const double growth = slack * noise_.deviations * std::hypot(noise_.output, noise_.summing);
    if (growth >= 1) return infinity;
    return std::max(audited,
                    static_cast<double>((slack * found.tolerance + found.residual) / (1 - growth)));
  }

  struct alignas(64) Lock {
    std::mutex mutex;
  };

  Normalized given_;  // Keeps alive what job_ reads.
  Job job_;
  Grid grid_;
  Noise noise_;
  std::vector<Sums<Wide>> observed_;
  std::array<Lock, 251> locks_;  // Each guards every 251st run of 32 rows of probes.
};

}  // namespace
}  // namespace verify

VerifyMemory verify_memory(const Job& job) {
  const std::uint64_t least = verify::least_bytes(job);
  // A grid is kept while its threads take half of the allowance, and its probes most of the rest.
  const std::uint64_t used =
      verify::make_grid(job, std::numeric_limits<std::uint64_t>::max()).bytes;
  return {least, std::max(least, 2 * used)};
}

std::unique_ptr<Verifier> make_verifier(const Job& job, std::uint64_t allowance) {
  if (is_integer(job.out_type)) return std::make_unique<verify::ExactProbes>(job, allowance);
  if (verify::needs_long_double(job)) {
    return std::make_unique<verify::Probes<long double>>(job, allowance);
  }
  return std::make_unique<verify::Probes<double>>(job, allowance);
}

Verdict verify_stored(const Job& job, const Source& c, std::uint64_t allowance,
                      const VerifyProgress& progress) {
  if (is_integer(job.out_type))
    return verify::ExactProbes(job, allowance).check_stored(c, progress);
  if (verify::needs_long_double(job)) {
    return verify::Probes<long double>(job, allowance).check_stored(c, progress);
  }
  return verify::Probes<double>(job, allowance).check_stored(c, progress);
}

}  // namespace mm
