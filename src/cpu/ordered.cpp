#include "cpu/ordered.hpp"

#include <array>
#include <memory>

#include "core/clones.hpp"
#include "core/convert.hpp"
#include "cpu/finish.hpp"
#include "cpu/parts.hpp"
#include "cpu/share.hpp"

namespace mm {
namespace {

constexpr int side = 64;

// One tile, and one block of its terms. Entries past an edge are left over from others, and reach
// only sums that are not stored.
template <class T>
struct alignas(32) Tile {
  std::array<std::array<T, scale_block>, side> a;
  std::array<std::array<T, side>, scale_block> b;
  std::array<T, side> row_scales;
  std::array<T, side> col_scales;
  std::array<std::array<T, side>, side> total;

  // Each sum is a chain of its own, so a vector of them has the bits that each would have alone.
  [[gnu::always_inline]] void add(std::int64_t rows, std::int64_t cols, std::int64_t terms) {
    constexpr int lanes = 32 / sizeof(T);
    using Vector [[gnu::vector_size(32)]] = T;
    for (int col = 0; col < cols; col += 2 * lanes) {
      for (int row = 0; row < rows; row += 4) {
        Vector run[4][2] = {};
        for (int term = 0; term < terms; ++term) {
          const auto* y = reinterpret_cast<const Vector*>(&b[term][col]);
          for (int i = 0; i < 8; ++i) run[i / 2][i % 2] += a[row + i / 2][term] * y[i % 2];
        }
        for (int i = 0; i < 8; ++i) {
          const int first = col + i % 2 * lanes;
          *reinterpret_cast<Vector*>(&total[row + i / 2][first]) +=
              run[i / 2][i % 2] *
              (row_scales[row + i / 2] * *reinterpret_cast<const Vector*>(&col_scales[first]));
        }
      }
    }
  }
};

MM_CLONED void add(Tile<float>& tile, std::int64_t rows, std::int64_t cols, std::int64_t terms) {
  tile.add(rows, cols, terms);
}

MM_CLONED void add(Tile<double>& tile, std::int64_t rows, std::int64_t cols, std::int64_t terms) {
  tile.add(rows, cols, terms);
}

template <class T>
void run_tile(const Problem& whole, const Part& part) {
  const Type type = sum_type(whole.type());
  const Problem own = part.of(whole.unscaled());
  const VectorScales of_a = whole.scales_of_a();
  const VectorScales of_b = whole.scales_of_b();
  const auto tile = std::make_unique<Tile<T>>();
  for (std::int64_t k = part.first_k; k < part.end_k;) {
    const std::int64_t block = k / scale_block;
    const std::int64_t terms = std::min(part.end_k, (block + 1) * scale_block) - k;
    convert(View::row_major(tile->a.data(), type, part.rows, terms, scale_block),
            own.a.block(0, k - part.first_k, part.rows, terms));
    convert(View::row_major(tile->b.data(), type, terms, part.cols, side),
            own.b.block(k - part.first_k, 0, terms, part.cols));
    for (int i = 0; i < part.rows; ++i)
      tile->row_scales[i] = of_a.at(part.row + i, block, part.matrix);
    for (int j = 0; j < part.cols; ++j)
      tile->col_scales[j] = of_b.at(part.col + j, block, part.matrix);
    add(*tile, part.rows, part.cols, terms);
    k += terms;
  }
  cpu_finish(own, View::row_major(tile->total.data(), type, part.rows, part.cols, side));
}

}  // namespace

void ordered_product(const Problem& problem) {
  for_each_part(problem, [&](const Part& part) {
    const std::int64_t across = ceil_div(part.cols, side);
    const std::int64_t work = std::int64_t{4} * side * (part.end_k - part.first_k + side);
    share(0, ceil_div(part.rows, side) * across, work, [&](std::int64_t index) {
      Part tile = part;
      tile.row += index / across * side;
      tile.col += index % across * side;
      tile.rows = std::min<std::int64_t>(side, part.row + part.rows - tile.row);
      tile.cols = std::min<std::int64_t>(side, part.col + part.cols - tile.col);
      problem.type() == Type::f64 ? run_tile<double>(problem, tile)
                                  : run_tile<float>(problem, tile);
    });
  });
}

}  // namespace mm
