#include "ops/normalize/equals.hpp"

#include <array>
#include <atomic>
#include <cstring>

#include "core/clones.hpp"
#include "cpu/share.hpp"

namespace mm {
namespace {

constexpr std::int64_t side = 256;

// `negative_zero` is what counts as 0 too.
template <class Word>
std::uint64_t term_of(const Word* entry, Word negative_zero, std::uint32_t key) {
  Word word = 0;
  std::memcpy(&word, entry, sizeof word);
  const Word bits = word == negative_zero ? 0 : word;
  const std::uint64_t low = std::uint64_t{static_cast<std::uint32_t>(bits)} * key;
  if constexpr (sizeof word == 8) return low + (bits >> 32U) * std::uint32_t{key * key};
  return low;
}

// Of up to `side` rows.
template <class Word>
MM_CLONED void add_band(const View& band, std::int64_t col, Moments* moments) {
  const Word zero = band.type == Type::i8 ? 0 : Word{1} << (8 * sizeof(Word) - 1);
  std::array<std::uint64_t, side> sums{};
  std::array<std::uint32_t, side> keys{};
  for (std::int64_t left = 0; left < band.cols; left += side) {
    const std::int64_t width = std::min(side, band.cols - left);
    const auto* corner = static_cast<const Word*>(band.address(0, left));
    for (std::int64_t j = 0; j < width; ++j) keys[j] = key_of_place(col + left + j);
    for (std::int64_t i = 0; band.col_stride == 1 && i < band.rows; ++i) {
      std::uint64_t sum = 0;
      const Word* line = corner + i * band.row_stride;
#pragma omp simd reduction(+ : sum)
      for (std::int64_t j = 0; j < width; ++j) sum += term_of(line + j, zero, keys[j]);
      sums[i] += sum;
    }
    for (std::int64_t j = 0; band.col_stride != 1 && j < width; ++j) {
      for (std::int64_t i = 0; i < band.rows; ++i)
        sums[i] += term_of(corner + band.offset(i, j), zero, keys[j]);
    }
  }
  for (std::int64_t i = 0; i < band.rows; ++i) moments[i].add_to_fingerprint(sums[i]);
}

// Returns whether any of its sums is nearly 1 in size. It changes none unless it `matches`.
template <class T>
MM_CLONED bool match_row(const MatchEquals& pass, std::int64_t i, bool matches) {
  constexpr std::int64_t group = 64;
  const View& sums = pass.sums;
  const T* line = static_cast<const T*>(sums.address(i, 0));
  const auto is_near = [&](std::int64_t j) {
    return std::abs(line[j * sums.col_stride]) >= static_cast<T>(nearly_one);
  };
  bool any = false;
  for (std::int64_t begin = 0; begin < sums.cols && (matches || !any); begin += group) {
    const std::int64_t end = std::min(begin + group, sums.cols);
    int near = 0;  // Few are, and this loop vectorises.
    for (std::int64_t j = begin; j < end; ++j) near += is_near(j) ? 1 : 0;
    any |= near > 0;
    for (std::int64_t j = begin; matches && near > 0 && j < end; ++j) {
      if (is_near(j)) pass.match<T>(i, j);
    }
  }
  return any;
}

void take_fingerprints(const View& vectors, Moments* moments) {
  for (std::int64_t i = 0; i < vectors.rows; ++i) moments[i].count = 0;
  add_fingerprints(vectors, 0, moments);
}

}  // namespace

void add_fingerprints(const View& panel, std::int64_t col, Moments* moments) {
  const std::int64_t size = size_of(panel.type);
  const auto add = size == 1   ? add_band<std::uint8_t>
                   : size == 2 ? add_band<std::uint16_t>
                   : size == 4 ? add_band<std::uint32_t>
                               : add_band<std::uint64_t>;
  share(0, ceil_div(panel.rows, side), side * panel.cols / 16, [&](std::int64_t index) {
    const std::int64_t top = index * side;
    add(panel.block(top, 0, std::min(side, panel.rows - top), panel.cols), col, moments + top);
  });
}

void MatchEquals::run() const {
  const auto match = sums.type == Type::f64 ? match_row<double> : match_row<float>;
  if (!row_vectors.empty()) {
    std::atomic<bool> any = false;
    share(0, sums.rows, sums.cols / 4, [&](std::int64_t i) {
      if (!any && match(*this, i, false)) any = true;
    });
    if (!any) return;
    take_fingerprints(row_vectors, rows);
    if (cols != rows) take_fingerprints(col_vectors, cols);
  }
  share(0, sums.rows, sums.cols / 4, [&](std::int64_t i) { match(*this, i, true); });
}

}  // namespace mm
