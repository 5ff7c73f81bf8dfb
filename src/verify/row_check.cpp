#include "verify/row_check.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <span>

#include "core/error.hpp"
#include "cpu/host.hpp"
#include "ops/select/cutoff.hpp"
#include "verify/probes/noise.hpp"
#include "verify/sums.hpp"

namespace mm {
namespace {

using verify::product_cols;
using verify::product_rows;

// Rows that are recomputed at a time. They come in runs of neighbours, which are spread evenly from
// the first row to the last.
constexpr std::int64_t most_samples = 16 * product_rows;

constexpr std::int64_t tile_cols = 256;
constexpr std::int64_t tile_depth = 128;

std::int64_t thread_bytes(const Job& job) {
  return 8 * (most_samples * tile_depth + 3 * tile_depth * tile_cols +
              2 * most_samples * tile_cols) +
         std::int64_t{source_scratch_bytes} +
         (job.is_checked_by_pairs() ? verify::Pairs::thread_bytes(job) : 0);
}

std::uint64_t statistics_bytes(const Job& job) {
  return verify::Normalized::bytes(job) + verify::Pairs::bytes(job);
}

constexpr std::int64_t kept_bytes = 32;  // Of each entry.
constexpr std::int64_t least_kept = 256;
constexpr std::int64_t ample_kept = 1 << 14;

std::int64_t batch_rows(const Job& job) { return std::min(job.m(), most_samples); }

// Even a short row costs a whole tile.
std::int64_t affordable_rows(const Job& job, double work) {
  const double each =
      static_cast<double>(std::max(job.n(), tile_cols)) * static_cast<double>(job.k() + tile_depth);
  const auto rows = static_cast<std::int64_t>(
      work / each / (job.is_checked_by_pairs() ? verify::Pairs::effort(job) : 1));
  return std::min(job.m(), std::max(rows - rows % product_rows, most_samples));
}

std::int64_t kept_for_each(const Job& job, std::int64_t most) {
  return job.threshold ? std::clamp<std::int64_t>(job.n(), 1, most) : job.top_k;
}

long double exact_value(const Pick& pick, Type sums) {
  if (is_integer(sums)) return picked_value<std::int64_t>(pick);
  return picked_value<double>(pick);
}

template <class... Args>
[[noreturn]] void fault(std::int64_t row, fmt::format_string<Args...> format, Args&&... args) {
  fail(MATMILL_VERIFICATION_FAILED, "verification failed: row {} {}", row,
       fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace

// The sampled rows of some columns of C, and the sums of the sizes of their terms.
class RowCheck::Tile {
 public:
  Tile(const RowCheck& check, verify::Reader& reader)
      : job_(check.job_), pairs_(check.pairs_), samples_(check.samples_), reader_(reader) {}

  void form(std::int64_t col, std::int64_t cols) {
    if (job_.is_checked_by_pairs()) form_pairs(col, cols);
    const std::int64_t k = job_.alpha == 0 || job_.is_checked_by_pairs() ? 0 : job_.k();
    for (std::int64_t start = 0; start < k; start += tile_depth) {
      const std::int64_t depth = std::min(tile_depth, k - start);
      read_samples(*job_.a, job_.type, start, depth, a_.data(), tile_depth);
      read(*job_.b, job_.type, {start, col, depth, cols},
           [&](std::int64_t l, std::int64_t j, double x) {
             b_[(j - j % product_cols) * tile_depth + l * product_cols + j % product_cols] = x;
             if (job_.rescales()) b_squares_[j] += static_cast<long double>(x) * x;
           });
      for (std::size_t i = 0; job_.rescales() && i < samples_.size(); ++i) {
        for (const long double x : std::span(&a_[i * tile_depth], depth)) a_squares_[i] += x * x;
      }
      add_products(exact, depth, cols);
      for (double& x : a_) x = std::abs(x);
      for (double& x : b_) x = std::abs(x);
      add_products(sizes, depth, cols);
    }

    // Centring moves an entry by a rounding in f64 of the size of its whole vector.
    const double centring = unit_roundoff(Type::f64) / unit_roundoff(job_.type);
    double* added = b_.data();
    if (job_.addend) read_samples(*job_.addend, job_.addend_type(), col, cols, added, tile_cols);
    for (std::size_t i = 0; i < samples_.size() * tile_cols; ++i) {
      if (job_.rescales()) {
        sizes[i] += static_cast<double>(
            centring * std::sqrt(a_squares_[i / tile_cols] * b_squares_[i % tile_cols]));
      }
      const double term = job_.addend ? job_.beta.real * added[i] : 0;
      exact[i] = job_.alpha.real * exact[i] + term;
      sizes[i] = std::abs(job_.alpha.real) * sizes[i] + std::abs(term);
    }
  }

  std::vector<double> exact = std::vector<double>(most_samples * tile_cols);
  std::vector<double> sizes = exact;

 private:
  void form_pairs(std::int64_t col, std::int64_t cols) {
    std::vector<std::int64_t> rows;
    std::ranges::transform(samples_, std::back_inserter(rows), &Sample::row);
    pairs_.form(
        rows, col, cols,
        [&](std::int64_t i, std::int64_t j, const verify::PairEntry& entry) {
          exact[i * tile_cols + j] = entry.value.real();
          sizes[i * tile_cols + j] = entry.size;
        },
        reader_);
  }

  // Calls take(i, j, entry) for a window, with its entries rounded to `type`.
  template <class Take>
  void read(const Source& source, Type type, const Window& window, const Take& take) {
    reader_.scan(source, type, window, [&](const verify::Strip& strip) {
      for (std::int64_t i = 0; i < strip.rows; ++i) {
        for (std::int64_t j = 0; j < strip.cols; ++j) {
          take(strip.row - window.row + i, strip.col - window.col + j, strip.line(i)[j]);
        }
      }
    });
  }

  void read_samples(const Source& source, Type type, std::int64_t col, std::int64_t cols,
                    double* to, std::int64_t stride) {
    for (std::int64_t top = 0, rows = 0; top < std::ssize(samples_); top += rows) {
      rows = 1;
      while (top + rows < std::ssize(samples_) &&
             samples_[top + rows].row == samples_[top].row + rows) {
        ++rows;
      }
      read(source, type, {samples_[top].row, col, rows, cols},
           [&](std::int64_t i, std::int64_t j, double x) { to[(top + i) * stride + j] = x; });
    }
  }

  void add_products(std::vector<double>& sums, std::int64_t depth, std::int64_t cols) const {
    for (std::int64_t i = 0; i < std::ssize(samples_); i += product_rows) {
      verify::RowPointers rows{};
      for (std::int64_t r = 0; r < product_rows; ++r) rows[r] = &a_[(i + r) * tile_depth];
      for (std::int64_t j = 0; j < cols; j += product_cols) {
        verify::Products<double> part;
        verify::multiply(rows, &b_[j * tile_depth], depth, part);
        for (std::int64_t r = 0; r < product_rows; ++r) {
          for (std::int64_t c = 0; c < product_cols; ++c) {
            sums[(i + r) * tile_cols + j + c] += part[r][c];
          }
        }
      }
    }
  }

  const Job& job_;
  const verify::Pairs& pairs_;
  const std::vector<Sample>& samples_;
  verify::Reader& reader_;
  std::vector<double> a_ = std::vector<double>(most_samples * tile_depth);
  std::vector<double> b_ = std::vector<double>(tile_depth * tile_cols);  // By product_cols.
  std::array<long double, most_samples> a_squares_{};
  std::array<long double, tile_cols> b_squares_{};
};

HostDemand row_check_memory(const Job& job) {
  const auto bytes = [&](std::int64_t threads, std::int64_t kept) {
    return static_cast<std::uint64_t>(threads * thread_bytes(job) +
                                      batch_rows(job) * kept_for_each(job, kept) * kept_bytes) +
           statistics_bytes(job);
  };
  const std::int64_t tiles = std::max<std::int64_t>(ceil_div(job.n(), tile_cols), 1);
  return {bytes(1, least_kept), bytes(std::min<std::int64_t>(host_threads(), tiles), ample_kept)};
}

RowCheck::RowCheck(const Job& job, std::int64_t allowance, Poll poll, double work)
    : given_(job),
      pairs_(job),
      poll_(std::move(poll)),
      sample_count_(affordable_rows(job, work)),
      cutoff_(job.threshold ? exact_value(threshold_cutoff(job), job.out_type) : 0),
      relative_error_(verify::classical_error(job_)) {
  static_assert(sizeof(Entry) <= kept_bytes);
  allowance -= static_cast<std::int64_t>(statistics_bytes(job));
  const std::int64_t rows = std::max<std::int64_t>(batch_rows(job), 1);
  const std::int64_t each = rows * kept_bytes;
  const std::int64_t kept = kept_for_each(
      job, std::clamp((allowance - thread_bytes(job)) / 2 / each, least_kept, ample_kept));
  room_ = static_cast<std::size_t>(rows * kept);
  entries_.reserve(room_);
  threads_ = static_cast<int>(
      std::clamp<std::int64_t>((allowance - kept * each) / thread_bytes(job), 1, host_threads()));
}

std::int64_t RowCheck::sampled_row(std::int64_t index) const {
  if (sample_count_ == job_.m()) return index;
  const std::int64_t gaps = sample_count_ / product_rows - 1;
  const std::int64_t run = index / product_rows;
  const std::int64_t skipped = job_.m() - sample_count_;
  return index + skipped / gaps * run + skipped % gaps * run / gaps;
}

std::span<RowCheck::Entry> RowCheck::entries_of(std::size_t sample) {
  const std::size_t first = samples_[sample].first_entry;
  const std::size_t end =
      sample + 1 < samples_.size() ? samples_[sample + 1].first_entry : entries_.size();
  return std::span(entries_).subspan(first, end - first);
}

long double RowCheck::rank(long double value) const {
  return job_.absolute ? std::abs(value) : value;
}

long double RowCheck::shown(long double value) const { return job_.negates() ? 0 - value : value; }

bool RowCheck::is_candidate(std::int64_t row, std::int64_t col) const {
  return !job_.gram || col > row || (col < row && !job_.threshold);
}

bool RowCheck::outranks(const Entry& x, const Entry& y) const {
  if (x.col < 0 || y.col < 0) return y.col < 0;
  return rank(x.value) > rank(y.value) || (rank(x.value) == rank(y.value) && x.col < y.col);
}

void RowCheck::observe(std::int64_t row, std::int64_t col, const Pick& pick) {
  const Entry entry{col, exact_value(pick, job_.out_type)};
  if (col >= 0 && (!is_candidate(row, col) || std::isnan(entry.value) ||
                   (job_.threshold && rank(entry.value) < cutoff_))) {
    fault(row, "has {} in column {}, which cannot be selected", shown(entry.value), col);
  }
  if (!job_.threshold && row == previous_row_ && !outranks(previous_, entry)) {
    fault(row, "has column {} ahead of column {}, which is out of order", previous_.col, col);
  }
  previous_row_ = row;
  previous_ = entry;

  sample_up_to(row);
  if (!samples_.empty() && samples_.back().row == row) keep(entry);
}

// A row may have no entries at all, and is checked none the less.
void RowCheck::sample_up_to(std::int64_t row) {
  for (; next_sample_ < sample_count_ && sampled_row(next_sample_) <= row; ++next_sample_) {
    if (std::ssize(samples_) == most_samples) check_samples([&](double) { poll_(); });
    samples_.push_back({sampled_row(next_sample_), 0, job_.n(), entries_.size()});
  }
}

// There is always room for top-k's rows.
void RowCheck::keep(const Entry& entry) {
  samples_.back().last = entry;
  if (entry.col < 0) return;
  if (entries_.size() == room_) {
    const std::int64_t row = samples_.back().row;
    samples_.back().end_col = entry.col;
    check_samples([&](double) { poll_(); });
    samples_.push_back({row, entry.col, job_.n(), 0});
  }
  entries_.push_back(entry);
}

// Returns the error that the entry was allowed.
double RowCheck::judge(const Sample& sample, std::span<const Entry> entries, std::int64_t col,
                       double exact, double size) const {
  const bool integer = is_integer(job_.out_type);
  double allowed = relative_error_ * size + absolute_error_.value();
  if ((integer && size < 0x1p53) || !std::isfinite(exact)) allowed = 0;
  if (!std::isfinite(allowed)) {
    fail(MATMILL_VERIFICATION_FAILED,
         "verification cannot vouch for row {}, column {}, whose terms overflow f64; scale the "
         "inputs down",
         sample.row, col);
  }

  const auto found = std::ranges::lower_bound(entries, col, {}, &Entry::col);
  if (found != entries.end() && found->col == col) {
    // A sum that has overflowed stays infinite, so the terms of its sign must reach that far.
    const double reach = size / 2 + (found->value < 0 ? -exact : exact) / 2 + allowed;
    const bool overflowed =
        std::isinf(found->value) && std::isfinite(exact) &&
        reach >= verify::largest(job_.out_type) * std::min(1.0, std::abs(job_.alpha.real));
    if (found->value != exact && !overflowed && !(std::abs(found->value - exact) <= allowed)) {
      fault(sample.row, "has {:.9g} in column {}, but that should be {:.9g}{}", shown(found->value),
            col, shown(exact),
            std::isfinite(size) ? "" : "; if its terms overflow f64, scale the inputs down");
    }
    if (overflowed) return 0;
  } else if (!std::isnan(exact)) {
    const long double least = rank(exact) - allowed;
    const Entry& last = sample.last;
    if (job_.threshold ? least >= cutoff_
                       : last.col < 0 || least > rank(last.value) ||
                             (least == rank(last.value) && col < last.col)) {
      const bool overflows =
          !integer && std::isfinite(exact) && size > verify::largest(job_.out_type);
      fault(sample.row, "lacks column {}, whose value is {:.9g}{}", col, shown(exact),
            overflows ? "; its sum may have overflowed, so use --type f64" : "");
    }
  }
  return std::min(2 * allowed, verify::largest(Type::f64));
}

void RowCheck::check_samples(const VerifyProgress& progress) {
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    const std::span<Entry> entries = entries_of(i);
    std::ranges::sort(entries, {}, &Entry::col);
    const auto twice = std::ranges::adjacent_find(entries, {}, &Entry::col);
    if (twice != entries.end()) fault(samples_[i].row, "has column {} twice", twice->col);
  }

  const verify::Grid grid{.tile_rows = tile_depth, .tile_cols = tile_cols, .threads = threads_};
  const verify::Readers readers(grid, progress);
  const double measured = job_.rescales() && !absolute_error_ ? 0.3 : 0;
  if (!absolute_error_) {
    pairs_.take_statistics(readers, {0, measured});
    const auto moved = static_cast<double>(given_.take_statistics(readers, {0, measured}));
    // What underflow can cost.
    const double tiny =
        (job_.out_type == Type::f64 ? 0x1p-1022 : 0x1p-126) * static_cast<double>(job_.k() + 2);
    absolute_error_ = tiny + std::abs(job_.alpha.real) * (tiny + moved);
  }

  // The upper triangle, or the rest of one long row, need not start at the left.
  std::int64_t first = job_.n();
  std::int64_t end = 0;
  for (const Sample& sample : samples_) {
    const std::int64_t diagonal = job_.gram && job_.threshold ? sample.row : 0;
    first = std::min(first, std::max(sample.first_col, diagonal));
    end = std::max(end, sample.end_col);
  }
  std::mutex mutex;
  const auto check_tile = [&](std::int64_t index, verify::Reader& reader) {
    const std::int64_t left = first + index * tile_cols;
    const std::int64_t right = std::min(left + tile_cols, end);
    Tile tile(*this, reader);
    tile.form(left, right - left);
    double most = 0;
    for (std::size_t i = 0; i < samples_.size(); ++i) {
      const Sample& sample = samples_[i];
      const std::span<const Entry> entries = entries_of(i);
      for (std::int64_t col = std::max(left, sample.first_col);
           col < std::min(right, sample.end_col); ++col) {
        if (!is_candidate(sample.row, col)) continue;
        const std::size_t at = i * tile_cols + col - left;
        most = std::max(most, judge(sample, entries, col, tile.exact[at], tile.sizes[at]));
      }
    }
    const std::scoped_lock lock(mutex);
    detectable_ = std::max(detectable_, most);
  };
  readers.run(ceil_div(std::max<std::int64_t>(end - first, 0), tile_cols), {measured, 1},
              check_tile);
  samples_.clear();
  entries_.clear();
}

double RowCheck::finish(const VerifyProgress& progress) {
  sample_up_to(job_.m());
  check_samples(progress);
  return sample_count_ == job_.m() ? detectable_ : INFINITY;
}

std::string RowCheck::warning() const {
  return sampled_warning(sample_count_, job_.m(), detectable_);
}

}  // namespace mm
