#include "verify/pairs/pairs.hpp"

#include <utility>

#include "core/clones.hpp"
#include "ops/distance/cancellation.hpp"
#include "ops/missing/outline.hpp"
#include "verify/probes/complex.hpp"

namespace mm::verify {
namespace {

using Complex = std::complex<double>;

constexpr std::int64_t width = 64;
constexpr std::int64_t depth = 64;

bool is_missing(const Job& job, Complex x) {
  if (!job.missing) return false;
  return std::isnan(*job.missing) ? std::isnan(x.real()) || std::isnan(x.imag())
                                  : x == *job.missing;
}

template <class Number>
Number as(Complex x) {
  if constexpr (std::is_same_v<Number, Complex>) {
    return x;
  } else {
    return x.real();
  }
}

double square(double x) { return x * x; }
double square(Complex x) { return square(x.real()) + square(x.imag()); }

// A place along k, for each of some vectors. A missing value is 0.
template <class Number, std::int64_t count>
struct Slice {
  std::array<Number, count> values;
  std::array<double, count> present;
};

// Of one row and `width` columns, over the places that they share.
template <class Number>
struct Totals {
  std::array<Number, width> x, y, xy;
  std::array<double, width> count, xx, yy;

  void add_to_means(Number of_row, const Slice<Number, width>& cols) {
    for (std::int64_t j = 0; j < width; ++j) {
      count[j] += cols.present[j];
      x[j] += of_row * cols.present[j];
      y[j] += cols.values[j];
    }
  }

  void add_about_means(Number of_row, const Slice<Number, width>& cols) {
    for (std::int64_t j = 0; j < width; ++j) {
      const Number dx = (of_row - x[j]) * cols.present[j];
      const Number dy = (cols.values[j] - y[j]) * cols.present[j];
      xy[j] += dx * dy;
      xx[j] += square(dx);
      yy[j] += square(dy);
    }
  }

  // Here xx gathers the sizes of the terms.
  void add_genotypes(Number of_row, const Slice<Number, width>& cols) {
    for (std::int64_t j = 0; j < width; ++j) {
      count[j] += cols.present[j];
      xy[j] += of_row * cols.values[j];
      xx[j] += std::abs(of_row * cols.values[j]);
    }
  }

  void add_differences(Number of_row, const Slice<Number, width>& cols) {
    for (std::int64_t j = 0; j < width; ++j) xx[j] += square(of_row - cols.values[j]);
  }
};

enum class Round { means, spreads, genotypes, differences };

template <class Number>
void add_places(Round round, std::span<Totals<Number>> totals,
                std::span<const Slice<Number, Pairs::most_rows>> a, const Slice<Number, width>* b) {
  for (std::size_t i = 0; i < totals.size(); ++i) {
    Totals<Number> own = totals[i];
    for (std::size_t l = 0; l < a.size(); ++l) {
      if (a[l].present[i] == 0) continue;
      if (round == Round::means) own.add_to_means(a[l].values[i], b[l]);
      if (round == Round::spreads) own.add_about_means(a[l].values[i], b[l]);
      if (round == Round::genotypes) own.add_genotypes(a[l].values[i], b[l]);
      if (round == Round::differences) own.add_differences(a[l].values[i], b[l]);
    }
    totals[i] = own;
  }
}

// For reals, this is preferred to the template.
MM_CLONED void add_places(Round round, std::span<Totals<double>> totals,
                          std::span<const Slice<double, Pairs::most_rows>> a,
                          const Slice<double, width>* b) {
  add_places<double>(round, totals, a, b);
}

}  // namespace

// The pivots are a device's, since how far its sums cancel depends on them. No value does.
template <class Number>
class Pairs::Tile {
 public:
  Tile(const Pairs& pairs, std::span<const std::int64_t> rows, const Window& cols, Reader& reader)
      : job_(pairs.job_),
        frequencies_(pairs.frequencies_),
        rows_(rows),
        cols_(cols),
        reader_(reader),
        totals_(rows.size()) {
    if (!job_.pairwise()) {
      add(job_.kinship ? Round::genotypes : Round::differences);
      return;
    }
    find_origins();
    if (centers_) add(Round::means);
    for (Totals<Number>& row : totals_) {
      for (std::int64_t j = 0; j < width; ++j) {
        row.x[j] /= std::max(row.count[j], 1.0);
        row.y[j] /= std::max(row.count[j], 1.0);
      }
    }
    add(Round::spreads);
  }

  [[nodiscard]] PairEntry at(std::int64_t i, std::int64_t j) const {
    const Totals<Number>& sums = totals_[i];
    if (job_.measures_distances()) return distance(sums.xx[j]);
    const double count = sums.count[j];
    const Complex xy = sums.xy[j];
    const PairEntry none{{NAN, NAN}, 0};
    if (job_.kinship) {
      // The last term is for the rounding of the frequencies to f64.
      return count == 0 ? none
                        : PairEntry{xy / count,
                                    sums.xx[j] / count + (job_.type == Type::f64 ? 1 : 0x1p-20)};
    }
    const double scale_x = origins_[i].scale;
    const double scale_y = origins_[most_rows + j].scale;
    if (std::isnan(scale_x) || std::isnan(scale_y) || (centers_ && count < 2)) return none;

    // The squares about the pivots.
    const double far_x = sums.xx[j] + count * square(sums.x[j]);
    const double far_y = sums.yy[j] + count * square(sums.y[j]);
    if (job_.normalize == Normalize::center) {
      const int exponent = -std::ilogb(scale_x) - std::ilogb(scale_y);
      const auto unscaled = [&](double x) {
        return std::ldexp(x * static_cast<double>(job_.k() - 1) / (count - 1), exponent);
      };
      return {{unscaled(xy.real()), unscaled(xy.imag())},
              unscaled(3 * std::sqrt(far_x) * std::sqrt(far_y))};
    }
    const double cancels = std::max(far_x / sums.xx[j], far_y / sums.yy[j]);
    const double limit = 1 / least_spread(job_.k());
    if (sums.xx[j] == 0 || sums.yy[j] == 0 || cancels > 2 * limit) return none;
    const bool vague = cancels > limit / 2;
    return {xy / std::sqrt(sums.xx[j]) / std::sqrt(sums.yy[j]), vague ? 0x1p55 : 4 * cancels,
            vague};
  }

 private:
  // A root halves the relative error. The last term is for what underflows.
  [[nodiscard]] PairEntry distance(double square) const {
    const bool root = job_.metric == Metric::euclidean;
    const double value = root ? std::sqrt(square) : square;
    return {job_.negates() ? -value : value, value * (most_cancellation / (root ? 2 : 1)) +
                                                 (job_.type == Type::f64 ? 0x1p-480 : 0x1p-125)};
  }

  // Calls take(vector, place, entry) for the entries that are not missing in up to `depth` places.
  // The columns' vectors are numbered from most_rows on.
  template <class Take>
  void read(std::int64_t start, const Take& take) {
    const std::int64_t places = std::min(depth, job_.k() - start);
    const auto scan = [&](const Source& source, const Window& window, const auto& visit) {
      constexpr std::int64_t parts = std::is_same_v<Number, Complex> ? 2 : 1;
      const SourcePtr split = parts == 2 ? real_result(source) : nullptr;
      reader_.scan(split ? *split : source, real_type(job_.type),
                   {window.row, window.col * parts, window.rows, window.cols * parts},
                   [&](const Strip& strip) {
                     for (std::int64_t i = 0; i < strip.rows; ++i) {
                       for (std::int64_t j = 0; j < strip.cols; j += parts) {
                         const Complex x(strip.line(i)[j], parts == 2 ? strip.line(i)[j + 1] : 0);
                         if (!is_missing(job_, x)) visit(strip.row + i, (strip.col + j) / parts, x);
                       }
                     }
                   });
    };
    for (std::int64_t top = 0, run = 0; top < std::ssize(rows_); top += run) {
      for (run = 1; top + run < std::ssize(rows_) && rows_[top + run] == rows_[top] + run;) ++run;
      scan(*job_.a, {rows_[top], start, run, places},
           [&](std::int64_t row, std::int64_t place, Complex x) {
             take(top + row - rows_[top], place, x);
           });
    }
    scan(*job_.b, {start, cols_.col, places, cols_.cols},
         [&](std::int64_t place, std::int64_t col, Complex x) {
           take(most_rows + col - cols_.col, place, x);
         });
  }

  void find_origins() {
    std::vector<Outline> outlines(origins_.size());
    for (std::int64_t start = 0; start < job_.k(); start += depth) {
      read(start, [&](std::int64_t vector, std::int64_t place, Complex x) {
        outlines[vector].add({x.real(), x.imag()}, place);
      });
    }
    std::ranges::transform(outlines, origins_.begin(),
                           [&](const Outline& outline) { return outline.origin(centers_); });
  }

  [[nodiscard]] Number prepared(std::int64_t vector, std::int64_t place, Complex x) const {
    if (job_.measures_distances()) return as<Number>(x);
    if (job_.kinship) {
      const double p = frequencies_[place];
      return p > 0 && p < 1 ? (x.real() - 2 * p) / std::sqrt(2 * p * (1 - p)) : 0;
    }
    const auto& [pivot, scale, fingerprint] = origins_[vector];
    if (std::isnan(scale)) return 0;
    return as<Number>(x) * scale - as<Number>({pivot.real, pivot.imag}) * scale;
  }

  void add(Round round) {
    for (std::int64_t start = 0; start < job_.k(); start += depth) {
      a_.assign(std::min(depth, job_.k() - start), {});
      b_.assign(a_.size(), {});
      read(start, [&](std::int64_t vector, std::int64_t place, Complex x) {
        const auto keep = [&](auto& slice, std::int64_t at) {
          slice.values[at] = prepared(vector, place, x);
          slice.present[at] = 1;
        };
        vector < most_rows ? keep(a_[place - start], vector)
                           : keep(b_[place - start], vector - most_rows);
      });
      add_places(round, std::span(totals_), std::span(std::as_const(a_)), std::as_const(b_).data());
    }
  }

  const Job& job_;
  const std::vector<double>& frequencies_;
  std::span<const std::int64_t> rows_;
  Window cols_;
  Reader& reader_;
  bool centers_ = job_.normalize != Normalize::cosine;
  std::array<Origin, most_rows + width> origins_{};
  std::vector<Totals<Number>> totals_;
  std::vector<Slice<Number, most_rows>> a_;
  std::vector<Slice<Number, width>> b_;
};

std::uint64_t Pairs::bytes(const Job& job) {
  return job.kinship ? std::min(job.k(), std::int64_t{1} << 56) * sizeof(double) : 0;
}

std::int64_t Pairs::thread_bytes(const Job& job) {
  const std::int64_t doubles = 6 * most_rows * width + 2 * depth * (most_rows + width);
  return doubles * (is_complex(job.type) ? 12 : 8) +
         (most_rows + width) * std::int64_t{sizeof(Outline)};
}

void Pairs::take_statistics(const Readers& readers, Stage stage) {
  if (!job_.kinship || !job_.multiplies()) return;
  frequencies_.resize(job_.k());
  readers.run(ceil_div(job_.k(), strip_cols), stage, [&](std::int64_t index, Reader& reader) {
    const std::int64_t left = index * strip_cols;
    const std::int64_t cols = std::min(strip_cols, job_.k() - left);
    std::array<long double, strip_cols> counted{};
    std::array<double, strip_cols> alleles{};
    reader.scan(*job_.a, job_.type, {0, left, job_.m(), cols}, [&](const Strip& strip) {
      for (std::int64_t i = 0; i < strip.rows; ++i) {
        for (std::int64_t j = 0; j < cols; ++j) {
          if (is_missing(job_, strip.line(i)[j])) continue;
          counted[j] += strip.line(i)[j];
          alleles[j] += 2;
        }
      }
    });
    for (std::int64_t j = 0; j < cols; ++j) {
      frequencies_[left + j] = static_cast<double>(counted[j] / std::max(alleles[j], 1.0));
    }
  });
}

void Pairs::form(std::span<const std::int64_t> rows, std::int64_t col, std::int64_t cols,
                 const Take& take, Reader& reader) const {
  for (std::int64_t left = 0; left < cols; left += width) {
    const Window part{0, col + left, job_.k(), std::min(width, cols - left)};
    const auto give = [&](const auto& at) {
      for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
        for (std::int64_t j = 0; j < part.cols; ++j) take(i, left + j, at(i, j));
      }
    };
    const auto give_tile = [&](const auto& tile) {
      give([&](std::int64_t i, std::int64_t j) { return tile.at(i, j); });
    };
    if (!job_.multiplies()) {
      give([](std::int64_t, std::int64_t) { return PairEntry{}; });
    } else if (is_complex(job_.type)) {
      give_tile(Tile<Complex>(*this, rows, part, reader));
    } else {
      give_tile(Tile<double>(*this, rows, part, reader));
    }
  }
}

}  // namespace mm::verify
