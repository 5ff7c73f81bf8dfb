// Each bound is tried only if the one before it fails: from the stored types, from the largest
// entries, from the norms of bands of rows and columns, and from the terms of each entry.
#include "ops/integers.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <span>

#include "core/error.hpp"
#include "cpu/host.hpp"
#include "stream/plan/budget.hpp"
#include "stream/transfer/scan.hpp"
#include "verify/readers.hpp"

namespace mm {
namespace {

using Wide = long double;  // It holds any i64.

constexpr std::int64_t side = 32;  // Of a tile of C.
constexpr std::int64_t depth = 128;
constexpr std::int64_t thread_bytes = std::int64_t{512} << 10;

// The largest power of two that divides a whole number, or infinity for 0.
double lowest_bit(double x) {
  if (x == 0) return INFINITY;
  int exponent = 0;
  const auto digits = static_cast<std::int64_t>(std::ldexp(std::frexp(x, &exponent), 53));
  return std::ldexp(static_cast<double>(digits & -digits), exponent - 53);
}

Wide largest_of_type(const SourceInfo& source) {
  const auto bits = static_cast<int>(8 * size_of(source.integers.value_or(source.type)));
  return std::ldexp(1.0L, source.integers ? std::min(bits, source.integer_bits) : bits - 1);
}

// The largest of each norm over some vectors.
struct Norms {
  Wide sum = 0;
  Wide length = 0;
  Wide largest = 0;

  void cover(const Norms& other) {
    sum = std::max(sum, other.sum);
    length = std::max(length, other.length);
    largest = std::max(largest, other.largest);
  }

  // On the sum of the sizes of the terms of a dot product, by Hölder's inequality.
  [[nodiscard]] Wide bound_with(const Norms& other) const {
    return std::min({sum * other.largest, length * other.length, largest * other.sum});
  }
};

// Every partial sum of an entry lies between these two, and is a multiple of `step`.
struct Terms {
  Wide positive = 0;
  Wide negative = 0;
  double step = INFINITY;

  void add(Wide term, double term_step) {
    (term > 0 ? positive : negative) += term;
    step = std::min(step, term_step);
  }
};

class Exactness {
 public:
  Exactness(const Job& job, std::int64_t bytes, const Poll& poll)
      : job_(job),
        columns_(transposed_source(job.b)),
        scanner_(bytes, poll),
        progress_([&poll](double) { poll(); }),
        grid_{.tile_rows = side,
              .tile_cols = 4 * depth,
              .threads = std::clamp<std::int64_t>(bytes / thread_bytes, 1, host_threads())} {}

  // Returns a bound on the length of a vector, or 0 if the largest entries settled the matter.
  Wide check() {
    const auto k = static_cast<Wide>(job_.k());
    Wide a = largest_of_type(job_.a->info());
    Wide b = largest_of_type(job_.b->info());
    if (job_.addend) addend_ = largest_of_type(job_.addend->info());
    if (is_safe(k * a * b)) return 0;
    if (job_.addend) addend_ = largest_in(*job_.addend, job_.addend_type());
    if (is_safe(k * a * b)) return 0;
    a = largest_in(*job_.a, Type::f64);
    if (is_safe(k * a * b)) return 0;
    b = job_.gram ? a : largest_in(*job_.b, Type::f64);
    if (is_safe(k * a * b)) return 0;

    const std::vector<Norms> rows = norms_of(*job_.a);
    const std::vector<Norms> cols = job_.gram ? rows : norms_of(*columns_);
    Norms all_cols;
    for (const Norms& norms : cols) all_cols.cover(norms);
    readers_.run(std::ssize(rows), {}, [&](std::int64_t i, verify::Reader& reader) {
      if (is_safe(rows[i].bound_with(all_cols))) return;
      for (std::int64_t j = 0; j < std::ssize(cols); ++j) {
        if (!is_safe(rows[i].bound_with(cols[j]))) check_tile(i * side, j * side, reader);
      }
    });
    Norms all = all_cols;
    for (const Norms& norms : rows) all.cover(norms);
    return all.length;
  }

 private:
  [[nodiscard]] bool wraps() const { return is_integer(job_.out_type); }

  // With a margin for the rounding of the bound itself.
  [[nodiscard]] bool is_safe(Wide terms) const {
    const Wide reach = std::abs(job_.alpha.real) * terms + std::abs(job_.beta.real) * addend_;
    return reach * (1 + 0x1p-30L) <= (wraps() ? 0x1p63L : 0x1p53L);
  }

  [[nodiscard]] Wide largest_in(const Source& source, Type type) const {
    std::mutex mutex;
    double largest = 0;
    scanner_.scan(source, type, [&](const View& piece, const Window&) {
      double own = 0;
      const auto look = [&]<class T>(T) {
        for (const T x : std::span(static_cast<const T*>(piece.data), piece.rows * piece.cols)) {
          own = std::max(own, std::abs(static_cast<double>(x)));
        }
      };
      type == Type::i64 ? look(std::int64_t{}) : look(double{});
      const std::scoped_lock lock(mutex);
      largest = std::max(largest, own);
    });
    return largest;
  }

  // For each band of rows.
  [[nodiscard]] std::vector<Norms> norms_of(const Source& matrix) const {
    const std::int64_t rows = matrix.info().rows;
    std::vector<Norms> bands(ceil_div(rows, side));
    readers_.run(std::ssize(bands), {}, [&](std::int64_t band, verify::Reader& reader) {
      const std::int64_t top = band * side;
      std::array<Norms, side> lines{};
      reader.scan(matrix, Type::f64, {top, 0, std::min(side, rows - top), job_.k()},
                  [&](const verify::Strip& strip) {
                    for (std::int64_t i = 0; i < strip.rows; ++i) {
                      for (const Wide x : std::span(strip.line(i), strip.cols)) {
                        lines[i].sum += std::abs(x);
                        lines[i].length += x * x;
                        lines[i].largest = std::max(lines[i].largest, std::abs(x));
                      }
                    }
                  });
      for (const Norms& line : lines) {
        bands[band].cover({line.sum, std::sqrt(line.length), line.largest});
      }
    });
    return bands;
  }

  struct Panel {
    std::vector<double> values = std::vector<double>(side * depth);
    std::vector<double> steps = values;

    void read(const Source& source, const Window& window, verify::Reader& reader) {
      reader.scan(source, Type::f64, window, [&](const verify::Strip& strip) {
        std::copy_n(strip.data, strip.rows * strip.cols, values.begin());
        std::transform(strip.data, strip.data + strip.rows * strip.cols, steps.begin(), lowest_bit);
      });
    }
  };

  void check_tile(std::int64_t top, std::int64_t left, verify::Reader& reader) const {
    const std::int64_t rows = std::min(side, job_.m() - top);
    const std::int64_t cols = std::min(side, job_.n() - left);
    std::vector<Terms> sums(rows * cols);
    Panel a;
    Panel b;
    for (std::int64_t first = 0; first < job_.k() && job_.alpha != 0; first += depth) {
      const std::int64_t count = std::min(depth, job_.k() - first);
      a.read(*job_.a, {top, first, rows, count}, reader);
      b.read(*columns_, {left, first, cols, count}, reader);
      for (std::int64_t at = 0; at < rows * cols; ++at) {
        const std::int64_t i = at / cols * count;
        const std::int64_t j = at % cols * count;
        for (std::int64_t l = 0; l < count; ++l) {
          sums[at].add(static_cast<Wide>(a.values[i + l]) * b.values[j + l],
                       a.steps[i + l] * b.steps[j + l]);
        }
      }
    }
    std::vector<double> added(wraps() ? 0 : sums.size());
    std::vector<std::int64_t> whole(wraps() ? sums.size() : 0);
    if (job_.addend) {
      void* data = wraps() ? static_cast<void*>(whole.data()) : added.data();
      job_.addend->read(View::row_major(data, job_.addend_type(), rows, cols, cols), top, left);
    }
    for (std::int64_t at = 0; at < rows * cols; ++at) {
      judge(top + at / cols, left + at % cols, sums[at],
            wraps() ? static_cast<Wide>(whole[at]) : added[at]);
    }
  }

  void judge(std::int64_t row, std::int64_t col, const Terms& sums, Wide added) const {
    const double alpha = job_.alpha.real;
    const double beta = job_.beta.real;
    Terms entry;
    entry.add(alpha * sums.positive, lowest_bit(alpha) * sums.step);
    entry.add(alpha * sums.negative, INFINITY);
    entry.add(beta * added, lowest_bit(beta) * lowest_bit(static_cast<double>(added)));
    const Wide value = entry.positive + entry.negative;
    const Wide reach = std::max(entry.positive, -entry.negative);
    if (wraps() ? value >= -0x1p63L && value < 0x1p63L : reach <= 0x1p53L * entry.step) return;
    fail(
        MATMILL_INVALID_ARGUMENT,
        "the inputs are integers, but the sum for entry ({}, {}) of the result reaches {:.3g}, {}; "
        "use --type f64 to accept rounding",
        row, col, static_cast<double>(reach),
        wraps() ? "which i64 cannot hold" : "and f64 rounds integers past 2^53");
  }

  const Job& job_;
  SourcePtr columns_;  // B's, as rows.
  Scanner scanner_;
  VerifyProgress progress_;
  verify::Grid grid_;
  verify::Readers readers_{grid_, progress_};
  Wide addend_ = 0;  // No entry of it is larger.
};

}  // namespace

Job exact_job(Job job, Device& device, std::uint64_t host_memory, const Poll& poll) {
  if (job.m() == 0 || job.n() == 0) return job;
  const Job readable = readable_on_host(job, device);
  const Budget budget = host_budget(host_memory, mm::host_memory().free_bytes);
  // Emulation on int8 tensor cores may round the entries of longer vectors.
  if (Exactness(readable, budget.bytes, poll).check() > 0x1p52L) job.precision = Precision::strict;
  return job;
}

}  // namespace mm
