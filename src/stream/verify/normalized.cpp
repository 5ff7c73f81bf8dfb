#include "stream/verify/normalized.hpp"

#include <cmath>
#include <complex>
#include <limits>
#include <mutex>

#include "core/convert.hpp"
#include "stream/verify/complex.hpp"

namespace mm::verify {
namespace {

using Entry = std::complex<double>;

// Lines that a thread measures at a time.
constexpr std::int64_t band = 48 * product_rows;

// What is done to one line. The mean is `origin + offset`, which a double could not hold.
struct Change {
  Entry origin;
  Entry offset;
  double factor = 1;

  [[nodiscard]] Entry of(Entry x) const { return (x - origin - offset) * factor; }
};

// Sums of a line's distances from its first entry, which are all 0 if it is constant.
struct Tally {
  long double count = 0;
  Entry origin;
  std::complex<long double> sum;
  long double squares = 0;

  void add(Entry x, bool centers) {
    if (count++ == 0 && centers) origin = x;
    const auto distance = std::complex<long double>(x) - std::complex<long double>(origin);
    if (centers) sum += distance;
    squares += distance.real() * distance.real() + distance.imag() * distance.imag();
  }

  [[nodiscard]] Change centering() const { return {origin, Entry(sum / std::max(count, 1.0L))}; }

  [[nodiscard]] double length() const {
    const long double part = sum.real() * sum.real() + sum.imag() * sum.imag();
    return static_cast<double>(std::sqrt(squares - part / std::max(count, 1.0L)));
  }
};

}  // namespace

// A matrix whose rows are the vectors, as they are multiplied.
class Normalized::Rows final : public Source {
 public:
  Rows(Job job, SourcePtr stored) : job_(std::move(job)), stored_(std::move(stored)) {
    info_.rows = stored_->info().rows;
    info_.cols = stored_->info().cols;
    info_.type = job_.product_type();
    info_.column_major = stored_->info().column_major;
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  // Each line is read into the start of its place, and widened from its end.
  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    const bool by_rows = dst.col_stride == 1 && (dst.row_stride != 1 || dst.rows == 1);
    const View lines = by_rows ? dst : dst.transposed();
    const View narrow = View::row_major(dst.data, job_.type, lines.rows, lines.cols,
                                        lines.row_stride * size_of(dst.type) / size_of(job_.type));
    stored_->read(by_rows ? narrow : narrow.transposed(), row, col);
    std::array<Entry, strip_cols> entries{};
    for (std::int64_t line = 0; line < lines.rows; ++line) {
      for (std::int64_t end = lines.cols; end > 0; end -= strip_cols) {
        const std::int64_t start = std::max<std::int64_t>(end - strip_cols, 0);
        View wide = View::row_major(entries.data(), Type::c128, 1, end - start, 0);
        convert(wide, narrow.block(line, start, 1, wide.cols));
        for (std::int64_t at = start; at < end; ++at) {
          Entry& x = entries[at - start];
          x = standardized(x, col + (by_rows ? at : line));
          if (!vectors_.empty()) x = vectors_[row + (by_rows ? line : at)].of(x);
          if (!is_complex(dst.type)) x.imag(0);
        }
        convert(lines.block(line, start, 1, wide.cols), wide);
      }
    }
  }

  // Returns the largest root mean square of a column, once it is filled in and standardised.
  double survey_features(const Workers& workers, Stage stage) {
    features_.resize(info_.cols);
    const double root = std::sqrt(static_cast<double>(info_.rows));
    std::mutex mutex;
    double largest = 0;
    measure(
        *transposed_source(stored_), workers, stage,
        [&](Tally& tally, Entry x, std::int64_t) {
          if (!is_missing(x)) tally.add(x, true);
        },
        [&](std::int64_t col, const Tally& tally) {
          Change& change = features_[col] = tally.centering();
          const double deviation = tally.length() / root;
          change.factor = deviation == 0 ? 0 : 1 / deviation;
          const std::scoped_lock lock(mutex);
          largest =
              std::max(largest, std::hypot(deviation, std::abs(change.origin + change.offset)));
        });
    return job_.standardize_features ? 1 : largest;
  }

  // Returns the largest factor.
  double survey_vectors(const Workers& workers, Stage stage) {
    vectors_.resize(info_.rows);
    measure(
        *stored_, workers, stage,
        [&](Tally& tally, Entry x, std::int64_t col) {
          tally.add(standardized(x, col), job_.normalize != Normalize::cosine);
        },
        [&](std::int64_t row, const Tally& tally) {
          vectors_[row] = tally.centering();
          if (job_.normalize == Normalize::center) return;
          const double length = tally.length();
          vectors_[row].factor = length > 0 ? 1 / length : std::numeric_limits<double>::quiet_NaN();
        });
    double largest = 0;
    for (const Change& change : vectors_) largest = std::max(largest, change.factor);
    return largest;
  }

 private:
  [[nodiscard]] bool is_missing(Entry x) const {
    if (!job_.missing) return false;
    return std::isnan(*job_.missing) ? std::isnan(x.real()) || std::isnan(x.imag())
                                     : x == *job_.missing;
  }

  [[nodiscard]] Entry standardized(Entry x, std::int64_t col) const {
    if (features_.empty()) return x;
    const Change& feature = features_[col];
    if (is_missing(x)) return job_.standardize_features ? 0 : feature.origin + feature.offset;
    return job_.standardize_features ? feature.of(x) : x;
  }

  // Calls add(tally, entry, column) along each row of a matrix, and then done(row, tally).
  template <class Add, class Done>
  void measure(const Source& matrix, const Workers& workers, Stage stage, Add add,
               Done done) const {
    const std::int64_t parts = is_complex(job_.type) ? 2 : 1;
    const SourcePtr split = parts == 2 ? real_result(matrix) : nullptr;
    const SourceInfo& shape = matrix.info();
    workers.run(ceil_div(shape.rows, band), stage, [&](std::int64_t index, Reader& reader) {
      const std::int64_t top = index * band;
      const std::int64_t rows = std::min(band, shape.rows - top);
      std::array<Tally, band> tallies{};
      reader.scan(split ? *split : matrix, real_type(job_.type), {top, 0, rows, shape.cols * parts},
                  [&](const Strip& strip) {
                    for (std::int64_t i = 0; i < strip.rows; ++i) {
                      const double* line = strip.line(i);
                      for (std::int64_t j = 0; j < strip.cols; j += parts) {
                        add(tallies[strip.row + i - top], {line[j], parts == 2 ? line[j + 1] : 0},
                            (strip.col + j) / parts);
                      }
                    }
                  });
      for (std::int64_t i = 0; i < rows; ++i) done(top + i, tallies[i]);
    });
  }

  Job job_;
  SourcePtr stored_;
  SourceInfo info_;
  std::vector<Change> features_;  // Each is empty if the job has no use for it.
  std::vector<Change> vectors_;
};

Normalized::Normalized(const Job& job) : job_(job) {
  if (!job.rescales()) return;
  job_.a = a_ = std::make_shared<Rows>(job, job.a);
  if (!job.gram) b_ = std::make_shared<Rows>(job, transposed_source(job.b));
  job_.b = job.gram ? conjugated_source(transposed_source(a_)) : transposed_source(b_);
  job_.type = job.product_type();
}

std::uint64_t Normalized::bytes(const Job& job) {
  const std::int64_t vectors =
      job.normalize == Normalize::none ? 0 : job.m() + (job.gram ? 0 : job.n());
  const auto lines = static_cast<std::uint64_t>(vectors + (job.measures_features() ? job.k() : 0));
  return std::min(lines, std::uint64_t{1} << 56U) * sizeof(Change);
}

double Normalized::survey(const Workers& workers, Stage stage) {
  if (!a_ || job_.alpha == 0 || job_.k() == 0) return 0;
  const bool features = job_.measures_features();
  const bool vectors = job_.normalize != Normalize::none;
  const std::int64_t passes = int{features} + int{vectors} + int{b_ != nullptr};
  std::int64_t done = 0;
  const auto next = [&] {
    ++done;
    return Stage{stage.at(done - 1, passes), stage.at(done, passes)};
  };
  const double size = features ? a_->survey_features(workers, next()) : 0;
  const double factor = vectors ? a_->survey_vectors(workers, next()) : 1;
  if (b_) b_->survey_vectors(workers, next());

  // A mean gathers roundings as a random walk does, and both vectors of an entry are moved by it.
  const double moved =
      unit_roundoff(Type::f64) * (8 + std::sqrt(static_cast<double>(job_.m()))) * size * factor;
  const double length =
      makes_unit_vectors(job_.normalize) ? 1 : size * std::sqrt(static_cast<double>(job_.k()));
  return features ? 2 * moved * length : 0;
}

}  // namespace mm::verify
