// A line here is a row or a column of the panel, whichever is stored in one piece. The arithmetic
// is that of moments.hpp, with each choice turned into a factor.
#include "ops/normalize/real_passes.hpp"

#include <span>
#include <utility>

#include "core/clones.hpp"
#include "core/convert.hpp"
#include "cpu/share.hpp"

namespace mm {
namespace {

constexpr std::int64_t tile_lines = 32;
constexpr std::int64_t tile_width = 256;

using Run = std::span<double>;

// Reading::is_missing, with no branch.
struct Missing {
  double code;
  bool is_nan;

  explicit Missing(const Reading& reading)
      : code(reading.has_missing ? reading.missing : NAN),
        is_nan(reading.has_missing && std::isnan(reading.missing)) {}

  bool operator()(double x) const {
    return (int{x == code} | (int{is_nan} & int{std::isnan(x)})) != 0;
  }
};

// scaled_difference, for each place in a run, or with a count of 1 for all alike.
template <std::size_t count>
struct Distances {
  std::array<double, count> before, pivot, after;

  void set(std::size_t j, double from, int range) {
    before[j] = range > 0 ? scale_of(range) : 1;
    pivot[j] = from * before[j];
    after[j] = range > 0 ? 1 : scale_of(range);
  }

  template <class Value>
  Value operator()(Value x, std::size_t j) const {
    j = count == 1 ? 0 : j;
    return (x * before[j] - pivot[j]) * after[j];
  }
};

// Likewise, what settled moments do to an entry.
template <std::size_t count>
struct Maps {
  Distances<count> distance;
  std::array<double, count> mean, factor, fill;

  // Moments that do not rescale only fill in.
  void set(std::size_t j, const Moments& moments, bool rescales) {
    distance.set(j, rescales ? moments.pivot.real : 0,
                 rescales ? static_cast<int>(moments.range) : 0);
    mean[j] = rescales ? moments.mean.real : 0;
    factor[j] = rescales ? moments.spread : 1;
    fill[j] = rescales ? 0 : moments.center().real;
  }

  template <class IsMissing>
  void apply(Run run, IsMissing is_missing) const {
    for (std::size_t j = 0; j < run.size(); ++j) {
      const std::size_t at = count == 1 ? 0 : j;
      const double mapped = (distance(run[j], j) - mean[at]) * factor[at];
      const double filled = fill[at];
      run[j] = is_missing(run[j]) ? filled : mapped;
    }
  }
};

// Some lines of a panel, from one place to another along them.
class Tile {
 public:
  explicit Tile(const Reading& reading)
      : reading_(reading),
        by_rows_(reading.panel.runs_along_rows()),
        lines_(by_rows_ ? reading.panel : reading.panel.transposed()) {}

  // Returns how many lines it has.
  std::int64_t load(std::int64_t top, std::int64_t left) {
    const std::int64_t width = std::min(tile_width, lines_.cols - left);
    view_ = View::row_major(entries_.data(), Type::f64, std::min(tile_lines, lines_.rows - top),
                            width, width);
    convert(view_, lines_.block(top, left, view_.rows, width));
    top_ = top;
    const Moments* along = by_rows_ ? reading_.features : reading_.vectors;
    if (std::exchange(left_, left) == left || along == nullptr) return view_.rows;
    for (std::int64_t j = 0; j < width; ++j) {
      along_.set(j, along[left + j], !by_rows_ || reading_.standardizes);
    }
    return view_.rows;
  }

  Run line(std::int64_t i) { return Run(entries_).subspan(i * view_.cols, view_.cols); }

  // Makes a line's entries what Reading::entry gives.
  void read(std::int64_t i) {
    prefetch_for(i);
    const auto apply = [&](const Moments* moments, bool along, bool rescales, auto is_missing) {
      if (moments == nullptr) return;
      if (along) return along_.apply(line(i), is_missing);
      Maps<1> map{};
      map.set(0, moments[top_ + i], rescales);
      map.apply(line(i), is_missing);
    };
    apply(reading_.features, by_rows_, reading_.standardizes, Missing(reading_));
    apply(reading_.vectors, !by_rows_, true, [](double) { return false; });
  }

  void store(const View& dst) const {
    convert((by_rows_ ? dst : dst.transposed()).block(top_, left_, view_.rows, view_.cols), view_);
  }

 private:
  // A line of a tile to come, so that memory is busy during the arithmetic.
  void prefetch_for(std::int64_t i) const {
    const bool below = lines_.cols <= tile_width;
    const std::int64_t line = top_ + i + (below ? tile_lines : 0);
    const std::int64_t left = below ? 0 : left_ + tile_width;
    if (line >= lines_.rows || left >= lines_.cols || lines_.col_stride != 1) return;
    const auto* first = static_cast<const char*>(lines_.address(line, left));
    const std::int64_t bytes = std::min(tile_width, lines_.cols - left) * size_of(lines_.type);
    for (std::int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(first + at, 0, 2);
  }

  const Reading& reading_;
  bool by_rows_;
  View lines_;
  View view_;
  std::int64_t top_ = 0;
  std::int64_t left_ = -1;
  Maps<tile_width> along_;
  alignas(64) std::array<double, tile_lines * tile_width> entries_;
};

// In an order that no processor changes. Both functions take numbers, and vectors of them.
template <class Real, class Join, class Term>
double fold(std::span<Real> run, Join join, Term term) {
  using Four [[gnu::vector_size(4 * sizeof(double))]] = double;
  const auto four_at = [&](std::size_t first) {
    return term(Four{run[first], run[first + 1], run[first + 2], run[first + 3]});
  };
  Four even{};
  Four odd{};
  std::size_t done = 0;
  for (; done + 16 <= run.size(); done += 16) {
    even = join(even, join(four_at(done), four_at(done + 8)));
    odd = join(odd, join(four_at(done + 4), four_at(done + 12)));
  }
  const Four lanes = join(even, odd);
  double all = join(join(lanes[0], lanes[1]), join(lanes[2], lanes[3]));
  for (const double x : run.subspan(done)) all = join(all, term(x));
  return all;
}

constexpr auto larger = [](auto so_far, auto x) { return x > so_far ? x : so_far; };
constexpr auto square = [](auto x) { return x * x; };

Moments moments_of(Run run, Goal goal) {
  if (run.empty()) return {};
  if (goal == Goal::cosine) {
    // Only the sum of squares counts, which is the spread of a line whose mean is 0.
    const double squares = fold(run, std::plus(), square);
    if (squares > 0x1p-700 && squares < 0x1p700) {
      return {std::ssize(run), 0, {}, {}, squares};
    }
  }
  const double pivot = run[0];
  const int range =
      range_of(fold(run, larger, [=](auto x) { return larger(x - pivot, pivot - x); }));
  Distances<1> distance{};
  distance.set(0, pivot, range);
  const double sum = fold(run, std::plus(), [=](auto x) { return distance(x, 0); });
  const double mean = sum * (1 / static_cast<double>(run.size()));
  const double spread =
      fold(run, std::plus(), [=](auto x) { return square(distance(x, 0) - mean); });
  return {std::ssize(run), range, to_pair(pivot), to_pair(mean), spread};
}

// Vectors of f32 that are whole and contiguous, as embeddings are, need no tile.
bool is_plain(const Reading& reading) {
  return reading.panel.type == Type::f32 && reading.panel.col_stride == 1 &&
         reading.panel.runs_along_rows() && reading.features == nullptr && !reading.has_missing;
}

std::span<float> plain_row(const View& matrix, std::int64_t row) {
  return {static_cast<float*>(matrix.address(row, 0)), static_cast<std::size_t>(matrix.cols)};
}

// False, with nothing recorded, if one of the rows is zero or is not finite.
bool measure_plain_lengths(const Measure& measure, std::int64_t top) {
  const View& panel = measure.reading.panel;
  const std::int64_t rows = std::min(tile_lines, panel.rows - top);
  std::array<double, tile_lines> squares{};
  for (std::int64_t i = 0; i < rows; ++i) {
    squares[i] = fold(plain_row(panel, top + i), std::plus(), square);
    if (squares[i] == 0 || !std::isfinite(squares[i])) return false;
  }
  for (std::int64_t i = 0; i < rows; ++i)
    measure.record(top + i, {panel.cols, 0, {}, {}, squares[i]});
  return true;
}

// The rows from `top` on, which are lines.
MM_CLONED void measure_lines(const Measure& measure, std::int64_t top) {
  const Reading& reading = measure.reading;
  if (measure.goal == Goal::cosine && is_plain(reading) && measure_plain_lengths(measure, top))
    return;
  const Missing is_missing(reading);
  Tile tile(reading);
  std::array<Moments, tile_lines> found{};
  for (std::int64_t left = 0; left < reading.panel.cols; left += tile_width) {
    for (std::int64_t i = 0, lines = tile.load(top, left); i < lines; ++i) {
      Run run = tile.line(i);
      const bool skips = reading.has_missing && reading.features == nullptr &&
                         std::ranges::any_of(run, is_missing);
      if (skips) run = run.first(run.size() - std::ranges::remove_if(run, is_missing).size());
      tile.read(i);
      found[i] = merged(found[i], moments_of(run, measure.goal));
    }
  }
  for (std::int64_t row = top; row < std::min(top + tile_lines, reading.panel.rows); ++row) {
    measure.record(row, found[row - top]);
  }
}

// The rows from `left` on, which run across the lines.
MM_CLONED void measure_places(const Measure& measure, std::int64_t left) {
  const Reading& reading = measure.reading;
  const Missing is_skipped(reading.features == nullptr ? reading : Reading{});
  const std::int64_t width = std::min(tile_width, reading.panel.rows - left);
  Tile tile(reading);
  std::array<Moments, tile_width> found{};
  for (std::int64_t top = 0; top < reading.panel.cols; top += tile_lines) {
    const std::int64_t lines = tile.load(top, left);
    const auto each = [&](auto visit) {
      for (std::int64_t i = lines - 1; i >= 0; --i) {
        const double* line = tile.line(i).data();
        for (std::int64_t j = 0; j < width; ++j) visit(line[j], j, is_skipped(line[j]));
      }
    };
    using Each = std::array<double, tile_width>;
    Each gaps{};
    if (reading.has_missing && reading.features == nullptr) {
      each([&](double, std::int64_t j, bool skipped) { gaps[j] += skipped ? 1 : 0; });
    }
    for (std::int64_t i = 0; i < lines; ++i) tile.read(i);
    const auto count = [&](std::int64_t j) { return lines - static_cast<std::int64_t>(gaps[j]); };

    Each pivot{};
    Each farthest{};
    Each mean{};
    Each spread{};
    Distances<tile_width> distance{};
    const auto unless = [](bool skipped, double x) { return skipped ? 0 : x; };
    for (std::int64_t j = 0; j < width; ++j) {
      std::int64_t first = 0;
      while (first + 1 < lines && is_skipped(tile.line(first)[j])) ++first;
      pivot[j] = tile.line(first)[j];
    }
    each([&](double x, std::int64_t j, bool skipped) {
      farthest[j] = larger(farthest[j], unless(skipped, std::abs(x - pivot[j])));
    });
    for (std::int64_t j = 0; j < width; ++j) distance.set(j, pivot[j], range_of(farthest[j]));
    each([&](double x, std::int64_t j, bool skipped) {
      mean[j] += unless(skipped, distance(x, j));
    });
    for (std::int64_t j = 0; j < width; ++j) {
      mean[j] *= 1 / static_cast<double>(std::max<std::int64_t>(count(j), 1));
    }
    each([&](double x, std::int64_t j, bool skipped) {
      spread[j] += unless(skipped, squared(distance(x, j) - mean[j]));
    });
    for (std::int64_t j = 0; j < width; ++j) {
      if (count(j) == 0) continue;
      found[j] = merged(found[j], {count(j), range_of(farthest[j]), to_pair(pivot[j]),
                                   to_pair(mean[j]), spread[j]});
    }
  }
  for (std::int64_t j = 0; j < width; ++j) measure.record(left + j, found[j]);
}

void rescale_plain_row(const Rescale& rescale, std::int64_t row) {
  const Moments moments = rescale.reading.vectors[row];
  const std::span<const float> from = plain_row(rescale.reading.panel, row);
  const std::span<float> to = plain_row(rescale.dst, row);
  Distances<1> distance{};
  distance.set(0, moments.pivot.real, static_cast<int>(moments.range));
  for (std::size_t j = 0; j < to.size(); ++j) {
    to[j] = static_cast<float>((distance(double{from[j]}, 0) - moments.mean.real) * moments.spread);
  }
}

// The lines from `top` to `bottom`.
MM_CLONED void rescale_lines(const Rescale& rescale, std::int64_t top, std::int64_t bottom,
                             std::int64_t length) {
  if (is_plain(rescale.reading) && rescale.dst.col_stride == 1) {
    for (std::int64_t row = top; row < bottom; ++row) rescale_plain_row(rescale, row);
    return;
  }
  Tile tile(rescale.reading);
  for (std::int64_t left = 0; left < length; left += tile_width) {
    for (std::int64_t line = top; line < bottom; line += tile_lines) {
      for (std::int64_t i = 0, lines = tile.load(line, left); i < lines; ++i) tile.read(i);
      tile.store(rescale.dst);
    }
  }
}

}  // namespace

void run_on_reals(const Measure& measure) {
  const View& panel = measure.reading.panel;
  const bool by_rows = panel.runs_along_rows();
  const std::int64_t rows = by_rows ? tile_lines : tile_width;
  share(0, ceil_div(panel.rows, rows), rows * panel.cols, [&](std::int64_t index) {
    (by_rows ? measure_lines : measure_places)(measure, index * rows);
  });
}

void run_on_reals(const Rescale& rescale) {
  constexpr std::int64_t band = 2 * tile_lines;
  const View& panel = rescale.reading.panel;
  const View lines = panel.runs_along_rows() ? panel : panel.transposed();
  share(0, ceil_div(lines.rows, band), band * lines.cols, [&](std::int64_t index) {
    rescale_lines(rescale, index * band, std::min((index + 1) * band, lines.rows), lines.cols);
  });
}

}  // namespace mm
