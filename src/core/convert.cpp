#include "core/convert.hpp"

#include <algorithm>

#include "core/element.hpp"

namespace mm {
namespace {

// dst runs along its rows.
template <class To, class From>
void convert_as(const View& dst, const View& src) {
  if (dst.col_stride == 1 && src.col_stride == 1) {
    for (std::int64_t i = 0; i < dst.rows; ++i) {
      const auto* from = static_cast<const From*>(src.address(i, 0));
      auto* to = static_cast<To*>(dst.address(i, 0));
      if constexpr (std::is_same_v<To, From>) {
        std::copy_n(from, dst.cols, to);
      } else {
        std::transform(from, from + dst.cols, to, [](From x) { return round_to<To>(x); });
      }
    }
    return;
  }
  // Square tiles keep both sides in cache when one is the other's transpose.
  constexpr std::int64_t tile = 32;
  const auto* from = static_cast<const From*>(src.data);
  auto* to = static_cast<To*>(dst.data);
  for (std::int64_t top = 0; top < dst.rows; top += tile) {
    for (std::int64_t left = 0; left < dst.cols; left += tile) {
      for (std::int64_t i = top; i < std::min(top + tile, dst.rows); ++i) {
        for (std::int64_t j = left; j < std::min(left + tile, dst.cols); ++j) {
          to[dst.offset(i, j)] = round_to<To>(from[src.offset(i, j)]);
        }
      }
    }
  }
}

}  // namespace

void convert(const View& dst, const View& src) {
  if (dst.empty()) return;
  const bool swap = !dst.runs_along_rows();
  with_element(dst.type, [&]<class To>(To) {
    with_element(src.type, [&]<class From>(From) {
      convert_as<To, From>(swap ? dst.transposed() : dst, swap ? src.transposed() : src);
    });
  });
}

}  // namespace mm
