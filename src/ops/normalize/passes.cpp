#include "ops/normalize/passes.hpp"

#include <algorithm>
#include <array>

#include "cpu/tiles.hpp"

namespace mm {
namespace {

using namespace tiles;

template <class Value>
void measure_rows(const Measure& measure) {
  const View& panel = measure.reading.panel;
  for_each_band(panel, [&](std::int64_t top) {
    std::array<Moments, side> found{};
    for (std::int64_t left = 0; left < panel.cols; left += side) {
      Tile<Value> tile(panel, top, left);
      for (std::int64_t row = top; row < tile.bottom(); ++row) {
        found[row - top] =
            merged(found[row - top], measure.moments_of(tile.line(row), row, left, 1));
      }
    }
    for (std::int64_t row = top; row < std::min(top + side, panel.rows); ++row) {
      measure.record(row, found[row - top]);
    }
  });
}

template <class Value>
void rescale_tiles(const View& dst, const Reading& reading) {
  for_each_tile(dst, [&](std::int64_t top, std::int64_t left) {
    Tile<Value>(reading.panel, top, left)
        .store(dst, [&](Value x, std::int64_t row, std::int64_t col) {
          return reading.entry(x, row, col);
        });
  });
}

template <class Value>
void clamp_tiles(const ClampCosines& clamp) {
  for_each_tile(clamp.sums, [&](std::int64_t top, std::int64_t left) {
    Tile<Value>(clamp.sums, top, left)
        .store(clamp.sums, [&](Value sum, std::int64_t row, std::int64_t col) {
          return clamp.entry(sum, row, col);
        });
  });
}

}  // namespace

void Measure::run() const {
  (is_complex(reading.panel.type) ? measure_rows<Pair> : measure_rows<double>)(*this);
}

void Rescale::run() const {
  (is_complex(dst.type) ? rescale_tiles<Pair> : rescale_tiles<double>)(dst, reading);
}

void ClampCosines::run() const {
  (is_complex(sums.type) ? clamp_tiles<Pair> : clamp_tiles<double>)(*this);
}

}  // namespace mm
