#include "ops/missing/passes.hpp"

#include <atomic>
#include <mutex>
#include <optional>

#include "cpu/tiles.hpp"

namespace mm {
namespace {

using namespace tiles;

// Calls visit(top, left, found) for each tile, and adds what that spots to the total.
template <class Visit>
void spot_in_tiles(const View& matrix, Spotted& total, Visit visit) {
  std::mutex mutex;
  for_each_tile(matrix, [&](std::int64_t top, std::int64_t left) {
    Spotted found{};
    visit(top, left, found);
    if (found.count == 0) return;
    const std::scoped_lock lock(mutex);
    total.add(found);
  });
}

template <class Value>
void spot_entries(const Spot& spot) {
  const View& panel = spot.reading.panel;
  std::atomic<bool> enough = !spot.non_genotypes && spot.found->count > 0;
  spot_in_tiles(panel, *spot.found, [&](std::int64_t top, std::int64_t left, Spotted& found) {
    if (enough) return;
    Tile<Value>(panel, top, left).for_each([&](Value x, std::int64_t row, std::int64_t col) {
      if (spot.spots(to_pair(x))) found.add(spot.place.number(row, col));
    });
    if (!spot.non_genotypes && found.count > 0) enough = true;
  });
}

template <class Value>
void trace_rows(const Trace& trace) {
  const View& panel = trace.reading.panel;
  for_each_band(panel, [&](std::int64_t top) {
    std::array<Outline, side> found{};
    for (std::int64_t left = 0; left < panel.cols; left += side) {
      Tile<Value>(panel, top, left).for_each([&](Value x, std::int64_t row, std::int64_t col) {
        if (!trace.reading.is_missing(x))
          found[row - top].add(to_pair(x), trace.first_col + col, trace.conjugated);
      });
    }
    for (std::int64_t row = top; row < std::min(top + side, panel.rows); ++row) {
      trace.record(row, found[row - top]);
    }
  });
}

template <class Value>
void expand_tiles(const Expand& expand) {
  for_each_tile(expand.dst[0], [&](std::int64_t top, std::int64_t left) {
    for (int part = 0; part < 3 && expand.dst[part].data != nullptr; ++part) {
      Tile<Value>(expand.reading.panel, top, left)
          .store(expand.dst[part], [&](Value x, std::int64_t row, std::int64_t) {
            return expand.entry(part, x, row);
          });
    }
  });
}

template <class Value>
void finish_tiles(const FinishPairs& finish) {
  const PairBlock& block = finish.block;
  const auto finish_tile = [&](std::int64_t top, std::int64_t left, Spotted& found) {
    if (block.skips(top, left + side - 1)) return;
    std::array<std::optional<Tile<Value>>, FinishPairs::sum_kinds> others;
    for (std::size_t kind = 0; kind < others.size(); ++kind) {
      if (finish.sums[kind].data != nullptr) others[kind].emplace(finish.sums[kind], top, left);
    }
    Tile<Value>(block.sums, top, left)
        .store(block.sums, [&](Value xy, std::int64_t i, std::int64_t j) {
          return finish.entry(
              xy, [&](int kind) { return others[kind].value()(i, j); }, i, j, found);
        });
  };
  spot_in_tiles(block.sums, *block.undefined, finish_tile);
}

}  // namespace

void Spot::run() const {
  (is_complex(reading.panel.type) ? spot_entries<Pair> : spot_entries<double>)(*this);
}

void MarkCalls::run() const {
  for_each_tile(dst, [&](std::int64_t top, std::int64_t left) {
    Tile<double>(reading.panel, top, left).for_each([&](double x, std::int64_t i, std::int64_t j) {
      static_cast<std::int8_t*>(dst.data)[dst.offset(i, j)] = reading.is_missing(x) ? 0 : 1;
    });
  });
}

void Trace::run() const {
  (is_complex(reading.panel.type) ? trace_rows<Pair> : trace_rows<double>)(*this);
}

void Expand::run() const {
  (is_complex(reading.panel.type) ? expand_tiles<Pair> : expand_tiles<double>)(*this);
}

void DivideByCounts::run() const {
  const auto divide_tile = [&](std::int64_t top, std::int64_t left, Spotted& found) {
    if (block.skips(top, left + side - 1)) return;
    Tile<double> shared(counts, top, left);
    Tile<double>(block.sums, top, left)
        .store(block.sums, [&](double sum, std::int64_t i, std::int64_t j) {
          return entry(sum, shared(i, j), i, j, found);
        });
  };
  spot_in_tiles(block.sums, *block.undefined, divide_tile);
}

void FinishPairs::run() const {
  (is_complex(block.sums.type) ? finish_tiles<Pair> : finish_tiles<double>)(*this);
}

}  // namespace mm
