// What the passes that visit each entry of a matrix share, whatever its type and strides. A `Value`
// is double, Pair or std::int64_t.
#pragma once

#include "core/pair.hpp"
#include "kernels/common/dependent_launch.cuh"
#include "kernels/common/element.cuh"
#include "kernels/common/tiling.cuh"

namespace mm::entrywise {

inline constexpr int threads = 256;
inline constexpr int tile_side = 32;
inline constexpr int entries_each = tile_side * tile_side / threads;

template <class Element>
__device__ auto widened(Element x, bool conjugate) {
  if constexpr (is_complex_number<Element>) {
    return Pair{x.real, conjugate ? -x.imag : x.imag};
  } else if constexpr (std::is_same_v<Element, double>) {
    return x;
  } else {
    return static_cast<double>(static_cast<float>(x));
  }
}

template <class Value>
__device__ Value read(const View& view, std::int64_t row, std::int64_t col) {
  const std::int64_t offset = view.offset(row, col);
  if constexpr (std::is_same_v<Value, Pair>) {
    return view.type == Type::c64
               ? widened(element_at<ComplexOf<float>>(view, offset), view.conjugate)
               : widened(element_at<ComplexOf<double>>(view, offset), view.conjugate);
  } else {
    return load<Value>(view, offset);
  }
}

template <class Value>
__device__ void write(const View& view, std::int64_t row, std::int64_t col, Value x) {
  const std::int64_t offset = view.offset(row, col);
  if constexpr (std::is_same_v<Value, double>) {
    store(view, offset, x);
  } else if constexpr (std::is_same_v<Value, Pair>) {
    if (view.type == Type::c128) {
      element_at<Pair>(view, offset) = x;
    } else {
      element_at<ComplexOf<float>>(view, offset) = {static_cast<float>(x.real),
                                                    static_cast<float>(x.imag)};
    }
  } else if (view.type == Type::i32) {
    element_at<std::int32_t>(view, offset) = static_cast<std::int32_t>(x);
  } else {
    element_at<std::int64_t>(view, offset) = x;
  }
}

// Calls body(row, col) for the calling thread's entries of dst. The tiling is of its stored lines.
template <class Body>
__device__ void for_each_stored(const View& dst, const Tiling& tiling, Body body) {
  const bool by_rows = dst.runs_along_rows();
  tiling.for_each_entry<entries_each>(by_rows ? dst : dst.transposed(),
                                      [&](std::int64_t line, std::int64_t along, std::int64_t) {
                                        body(by_rows ? line : along, by_rows ? along : line);
                                      });
}

// Tiles are square if `src` lies the other way round, so that the L1 cache can turn it.
inline Tiling tiling_for(const View& dst, const View& src) {
  return Tiling::fitted(dst.runs_along_rows() ? dst : dst.transposed(), tile_side * tile_side,
                        dst.runs_along_rows() == src.runs_along_rows() ? threads : tile_side);
}

}  // namespace mm::entrywise
