#include "core/generator.hpp"

#include <algorithm>

#include "core/element.hpp"

namespace mm {

void generate(const View& dst, const Generator& generator, std::int64_t row, std::int64_t col) {
  if (dst.empty()) return;
  with_element(dst.type, [&]<class T>(T) {
    using Drawn = decltype(widen(T{}));
    auto* data = static_cast<T*>(dst.data);
    for (std::int64_t i = 0; i < dst.rows; ++i) {
      for (std::int64_t j = 0; j < dst.cols;) {
        const Quad<Drawn> quad = generate_quad<Drawn>(generator, row + i, (col + j) / 4);
        for (std::int64_t lane = (col + j) % 4; lane < 4 && j < dst.cols; ++lane, ++j) {
          data[dst.offset(i, j)] = round_to<T>(quad.value[lane]);
        }
      }
    }
  });
}

}  // namespace mm
