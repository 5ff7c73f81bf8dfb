// The CPU scores every pair. It searches only to continue a job that a GPU began.
#include <algorithm>
#include <vector>

#include "core/convert.hpp"
#include "cpu/share.hpp"
#include "ops/search/search.hpp"

namespace mm::search {
namespace {

std::vector<double> widened(const View& vectors, std::int64_t first, std::int64_t count) {
  std::vector<double> entries(count * vectors.cols);
  convert(View::row_major(entries.data(), Type::f64, count, vectors.cols, vectors.cols),
          vectors.block(first, 0, count, vectors.cols));
  return entries;
}

float score_of(const double* x, const double* y, std::int64_t length, Score score) {
  double sum = 0;
  double xx = 0;
  double yy = 0;
#pragma omp simd reduction(+ : sum, xx, yy)
  for (std::int64_t l = 0; l < length; ++l) {
    sum += is_distance(score) ? (x[l] - y[l]) * (x[l] - y[l]) : x[l] * y[l];
    xx += x[l] * x[l];
    yy += y[l] * y[l];
  }
  return finished(score, sum, xx, yy);
}

}  // namespace

void Search::run() const {
  const std::int64_t length = queries.cols;
  const std::int64_t band = ceil_div(std::int64_t{1} << 14, length);
  if (afresh) std::fill_n(picks, queries.rows * k, no_pick<float>());
  for (std::int64_t first = 0; first < corpus.rows; first += band) {
    const std::int64_t count = std::min(band, corpus.rows - first);
    const std::vector<double> some = widened(corpus, first, count);
    share(0, queries.rows, count * length, [&](std::int64_t i) {
      const std::vector<double> query = widened(queries, i, 1);
      const Precedes<float> precedes{false};
      Pick* const kept = picks + i * k;
      for (std::int64_t j = 0; j < count; ++j) {
        const float value = score_of(query.data(), &some[j * length], length, score);
        const Pick pick = make_pick(col + first + j, value);
        if (std::isnan(value) || (omits_diagonal && pick.index == row + i)) continue;
        Pick* const place = std::upper_bound(kept, kept + k, pick, precedes);
        if (place != kept + k) *(std::shift_right(place, kept + k, 1) - 1) = pick;
      }
    });
  }
}

void MarkZeros::run() const {
  share(0, vectors.rows, vectors.cols, [&](std::int64_t i) {
    if (std::ranges::count(widened(vectors, i, 1), 0) == vectors.cols) marks[i] = 1;
  });
}

}  // namespace mm::search
