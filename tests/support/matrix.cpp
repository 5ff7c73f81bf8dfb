#include "support/matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <thread>
#include <vector>

namespace matmill::test {
namespace {

// The finaliser of Steele, Lea and Flood's SplitMix.
std::uint64_t mix(std::uint64_t x) {
  x = (x ^ x >> 30U) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27U) * 0x94d049bb133111eb;
  return x ^ x >> 31U;
}

std::uint64_t hash(std::uint64_t seed, Index row, Index col, Index matrix) {
  return mix(mix(mix((seed << 32U) + matrix) + row) + col);
}

double fraction(std::uint64_t bits) { return (static_cast<double>(bits >> 12U) + 0.5) * 0x1p-52; }

}  // namespace

void for_each_span(Extent extent, Index cost, const std::function<void(const Span&)>& visit) {
  const Index per_row = (extent.cols + Span::longest - 1) / Span::longest;
  const Index spans = per_row * extent.rows * extent.batch;
  static const Index cores = std::max(std::thread::hardware_concurrency(), 1U);
  const Index threads = std::clamp<Index>(extent.count() * cost / 1'000'000, 1, cores);
  const auto work = [&](Index thread) {
    for (Index i = spans * thread / threads; i < spans * (thread + 1) / threads; ++i) {
      const Index line = i / per_row;
      const Index begin = i % per_row * Span::longest;
      visit({line / extent.rows, line % extent.rows, begin,
             std::min(begin + Span::longest, extent.cols)});
    }
  };
  std::vector<std::jthread> others;
  for (Index thread = 1; thread < threads; ++thread) others.emplace_back(work, thread);
  work(0);
}

Fill constant(double value) {
  return [value](Index, Index, Index) { return value; };
}

Fill integers(std::uint64_t seed) {
  return [seed](Index row, Index col, Index matrix) {
    return static_cast<double>(hash(seed, row, col, matrix) % 7) - 3;
  };
}

Fill uniform(std::uint64_t seed) {
  return
      [seed](Index row, Index col, Index matrix) { return fraction(hash(seed, row, col, matrix)); };
}

Fill normal(std::uint64_t seed) {
  return [seed](Index row, Index col, Index matrix) {
    const std::uint64_t bits = hash(seed, row, col, matrix);
    return std::sqrt(-2 * std::log(fraction(bits))) *
           std::cos(2 * std::numbers::pi * fraction(mix(bits)));
  };
}

Fill with_entry(Fill fill, Index at_row, Index at_col, double value) {
  return [=, others = std::move(fill)](Index row, Index col, Index matrix) {
    return row == at_row && col == at_col ? value : others(row, col, matrix);
  };
}

Matrix filled(Extent extent, const Fill& fill) {
  Matrix values(extent);
  for_each_span(extent, 20, [&](const Span& span) {
    for (Index col = span.begin; col < span.end; ++col) {
      values(span.row, col, span.matrix) = fill(span.row, col, span.matrix);
    }
  });
  return values;
}

}  // namespace matmill::test
