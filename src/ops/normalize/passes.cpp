#include "ops/normalize/passes.hpp"

#include <algorithm>
#include <array>

#include "cpu/tiles.hpp"
#include "ops/normalize/real_passes.hpp"

namespace mm {
namespace {

using namespace tiles;

void measure_rows(const Measure& measure) {
  const View& panel = measure.reading.panel;
  for_each_band(panel, [&](std::int64_t top) {
    std::array<Moments, side> found{};
    std::array<std::uint64_t, side> prints{};
    for (std::int64_t left = 0; left < panel.cols; left += side) {
      Tile<Pair> tile(panel, top, left);
      for (std::int64_t row = top; row < tile.bottom(); ++row) {
        found[row - top] =
            merged(found[row - top], measure.moments_of(tile.line(row), row, left, 1));
      }
      if (!measure.fingerprints) continue;
      tile.for_each([&](Pair x, std::int64_t row, std::int64_t col) {
        prints[row - top] += measure.fingerprint_of(x, col);
      });
    }
    for (std::int64_t row = top; row < std::min(top + side, panel.rows); ++row) {
      measure.record(row, found[row - top]);
      measure.moments[row].add_to_fingerprint(prints[row - top]);
    }
  });
}

void rescale_tiles(const View& dst, const Reading& reading) {
  for_each_tile(dst, [&](std::int64_t top, std::int64_t left) {
    Tile<Pair>(reading.panel, top, left)
        .store(dst, [&](Pair x, std::int64_t row, std::int64_t col) {
          return reading.entry(x, row, col);
        });
  });
}

void clamp_tiles(const ClampCosines& clamp) {
  for_each_tile(clamp.sums, [&](std::int64_t top, std::int64_t left) {
    Tile<Pair>(clamp.sums, top, left)
        .store(clamp.sums, [&](Pair sum, std::int64_t row, std::int64_t col) {
          return clamp.entry(sum, row, col);
        });
  });
}

}  // namespace

void Measure::run() const {
  if (is_complex(reading.panel.type)) return measure_rows(*this);
  run_on_reals(*this);
  if (fingerprints) add_fingerprints(reading.panel, seen, moments);
}

void KeepScales::run() const {
  for (std::int64_t i = 0; i < count; ++i) keep(i);
}

void Rescale::run() const {
  if (exactly) {
    return for_each_tile(dst, [&](std::int64_t top, std::int64_t left) {
      Tile<double>(reading.panel, top, left)
          .store(dst, [&](double x, std::int64_t row, std::int64_t) {
            return x * power_of_two_in(reading.vectors[row].spread);
          });
    });
  }
  is_complex(dst.type) ? rescale_tiles(dst, reading) : run_on_reals(*this);
}

void ClampCosines::run() const { clamp_tiles(*this); }

}  // namespace mm
