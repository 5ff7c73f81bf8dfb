#include "stream/execute/blend.hpp"

#include <optional>

#include "cpu/tiles.hpp"

namespace mm {
namespace {

using namespace tiles;

template <class Value>
void blend_tiles(const Blend& blend) {
  for_each_tile(blend.dst, [&](std::int64_t top, std::int64_t left) {
    std::optional<Tile<Value>> added;
    if (blend.beta != 0) added.emplace(blend.addend, top, left);
    Tile<Value>(blend.sums, top, left)
        .store(blend.dst, [&](Value sum, std::int64_t row, std::int64_t col) {
          return blend.entry(sum, added ? (*added)(row, col) : Value{});
        });
  });
}

}  // namespace

void Blend::run() const {
  if (is_integer(dst.type)) return blend_tiles<std::int64_t>(*this);
  (is_complex(dst.type) ? blend_tiles<Pair> : blend_tiles<double>)(*this);
}

}  // namespace mm
