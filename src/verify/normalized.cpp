#include "verify/normalized.hpp"

#include <cmath>
#include <complex>
#include <limits>
#include <mutex>

#include "core/convert.hpp"
#include "core/error.hpp"
#include "ops/normalize/moments.hpp"
#include "verify/probes/complex.hpp"

namespace mm::verify {
namespace {

using Entry = std::complex<double>;

// Lines that a thread measures at a time.
constexpr std::int64_t band = 48 * product_rows;

using WideEntry = std::complex<long double>;

// What is done to one line. The mean is `origin + offset / scale`, which a double could not hold.
// The scale, a power of two, keeps the offset and the factor in range for entries of any size.
struct Change {
  Entry origin;
  Entry offset;
  double factor = 1;
  double scale = 1;

  [[nodiscard]] Entry of(Entry x) const {
    const Entry distance = scale < 1 ? x * scale - origin * scale : (x - origin) * scale;
    return (distance - offset) * factor;
  }

  [[nodiscard]] WideEntry mean() const {
    return WideEntry(origin) + WideEntry(offset) / static_cast<long double>(scale);
  }
};

// Sums of a line's distances from its first entry, which are all 0 if it is constant.
struct Tally {
  long double count = 0;
  Entry origin;
  WideEntry sum;
  long double squares = 0;
  long double doubts = 0;  // The squared sizes of the features whose rounded means it depends on.

  void add(Entry x, bool centers) {
    if (count++ == 0 && centers) origin = x;
    const WideEntry distance = WideEntry(x) - WideEntry(origin);
    if (centers) sum += distance;
    squares += distance.real() * distance.real() + distance.imag() * distance.imag();
  }

  // Centres the line, and multiplies it by a factor.
  [[nodiscard]] Change change(long double factor) const {
    const int exponent = std::isnormal(squares) ? std::ilogb(squares) / 2 : 0;
    const long double scale = std::ldexp(1.0L, -std::clamp(exponent, -1000, 1000));
    return {origin, Entry(sum / std::max(count, 1.0L) * scale), static_cast<double>(factor / scale),
            static_cast<double>(scale)};
  }

  [[nodiscard]] long double length() const {
    const long double part = sum.real() * sum.real() + sum.imag() * sum.imag();
    return std::sqrt(squares - part / std::max(count, 1.0L));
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

  void measure_features(const Readers& readers, Stage stage) {
    features_.resize(info_.cols);
    const long double root = std::sqrt(static_cast<long double>(info_.rows));
    measure(
        *transposed_source(stored_), readers, stage,
        [&](Tally& tally, Entry x, std::int64_t) {
          if (!is_missing(x)) tally.add(x, true);
        },
        [&](std::int64_t col, const Tally& tally) {
          const long double deviation = tally.length() / root;
          features_[col] = tally.change(deviation == 0 ? 0 : 1 / deviation);
        });
  }

  void measure_vectors(const Readers& readers, Stage stage) {
    vectors_.resize(job_.normalize == Normalize::none ? 0 : info_.rows);
    const long double root = std::sqrt(static_cast<long double>(info_.cols));
    std::mutex mutex;
    measure(
        *stored_, readers, stage,
        [&](Tally& tally, Entry x, std::int64_t col) {
          tally.add(standardized(x, col), job_.normalize == Normalize::center ||
                                              job_.normalize == Normalize::correlation);
          if (job_.standardize_features || is_missing(x)) tally.doubts += squared_size(col);
        },
        [&](std::int64_t row, const Tally& tally) {
          const long double length = tally.length();
          const bool flat = !(length > (tally.doubts > 0 ? noise_ * root : 0));
          const long double factor = !makes_unit_vectors(job_.normalize) ? 1
                                     : flat ? std::numeric_limits<long double>::quiet_NaN()
                                            : 1 / length;
          if (!vectors_.empty()) vectors_[row] = tally.change(factor);
          if (!std::isfinite(length * factor)) return;
          const std::scoped_lock lock(mutex);
          longest = std::max(longest, length * factor);
          most_doubt = std::max(most_doubt, std::sqrt(tally.doubts) * factor);
        });
  }

  // Over all finite vectors, as they are multiplied: their length, and that of their doubts.
  long double longest = 0;
  long double most_doubt = 0;

 private:
  [[nodiscard]] bool is_missing(Entry x) const {
    if (!job_.missing) return false;
    return std::isnan(*job_.missing) ? std::isnan(x.real()) || std::isnan(x.imag())
                                     : x == *job_.missing;
  }

  // Of a feature's entries, as they are multiplied. Subnormals round as the least normal value
  // does.
  [[nodiscard]] long double squared_size(std::int64_t col) const {
    if (job_.standardize_features) return 1;
    const Change& feature = features_[col];
    const long double deviation =
        feature.factor == 0 ? 0 : 1 / (static_cast<long double>(feature.factor) * feature.scale);
    const long double size = deviation + std::abs(feature.mean()) + 0x1p-1022L;
    return size * size;
  }

  [[nodiscard]] Entry standardized(Entry x, std::int64_t col) const {
    if (features_.empty()) return x;
    const Change& feature = features_[col];
    if (is_missing(x)) return job_.standardize_features ? 0 : Entry(feature.mean());
    return job_.standardize_features ? feature.of(x) : x;
  }

  // Calls add(tally, entry, column) along each row of a matrix, and then done(row, tally).
  template <class Add, class Done>
  void measure(const Source& matrix, const Readers& readers, Stage stage, Add add,
               Done done) const {
    const std::int64_t parts = is_complex(job_.type) ? 2 : 1;
    const SourcePtr split = parts == 2 ? real_result(matrix) : nullptr;
    const SourceInfo& shape = matrix.info();
    readers.run(ceil_div(shape.rows, band), stage, [&](std::int64_t index, Reader& reader) {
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
  double noise_ = noise_of_mean(job_.m());
  std::vector<Change> features_;  // Each is empty if the job has no use for it.
  std::vector<Change> vectors_;
};

Normalized::Normalized(const Job& job) : job_(job) {
  job_.type = job.product_type();
  if (!job.rescales() || job.is_checked_by_pairs()) return;
  job_.a = a_ = std::make_shared<Rows>(job, job.a);
  if (!job.gram) b_ = std::make_shared<Rows>(job, transposed_source(job.b));
  job_.b = job.gram ? conjugated_source(transposed_source(a_)) : transposed_source(b_);
}

std::uint64_t Normalized::bytes(const Job& job) {
  if (job.is_checked_by_pairs()) return 0;
  const std::int64_t vectors =
      job.normalize == Normalize::none ? 0 : job.m() + (job.gram ? 0 : job.n());
  const auto lines = static_cast<std::uint64_t>(vectors + (job.measures_features() ? job.k() : 0));
  return std::min(lines, std::uint64_t{1} << 56U) * sizeof(Change);
}

long double Normalized::take_statistics(const Readers& readers, Stage stage) {
  if (!a_ || job_.alpha == 0 || job_.k() == 0) return 0;
  const bool features = job_.measures_features();
  const bool vectors = job_.normalize != Normalize::none || !job_.standardize_features;
  const std::int64_t passes = int{features} + int{vectors} + int{b_ != nullptr};
  std::int64_t done = 0;
  const auto next = [&] {
    ++done;
    return Stage{stage.at(done - 1, passes), stage.at(done, passes)};
  };
  if (features) a_->measure_features(readers, next());
  if (vectors) a_->measure_vectors(readers, next());
  if (b_) b_->measure_vectors(readers, next());

  // A mean gathers roundings as a random walk does, and both vectors of an entry are moved by it.
  // The roundings of different features are unrelated, so they too add up that way.
  const long double root = std::sqrt(static_cast<long double>(job_.k()));
  const long double sizes = !vectors                    ? root
                            : job_.standardize_features ? a_->most_doubt * a_->longest / root
                                                        : a_->most_doubt * a_->longest;
  const long double moved =
      2 * unit_roundoff(Type::f64) * (8 + std::sqrt(static_cast<double>(job_.m()))) * sizes;
  if (makes_unit_vectors(job_.normalize) && moved > 1.0L / 64) {
    fail(MATMILL_VERIFICATION_FAILED,
         "verification cannot vouch for C: a row of A differs from its features' means by little "
         "more than their rounding, so its {}s are mostly noise; leave that row out",
         name(job_.normalize));
  }
  return moved;
}

}  // namespace mm::verify
