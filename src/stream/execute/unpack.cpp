#include "stream/execute/unpack.hpp"

#include "cpu/tiles.hpp"

namespace mm {

void UnpackCalls::run() const {
  tiles::for_each_tile(lines, [&](std::int64_t top, std::int64_t left) {
    tiles::Tile<double>(lines, top, left)
        .store(lines, [&](double, std::int64_t row, std::int64_t col) { return entry(row, col); });
  });
}

}  // namespace mm
