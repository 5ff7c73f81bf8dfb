// A tile's accumulators as fragments for the epilogue (common/epilogue.cuh), and what the stores
// share. What lies past the edge of C is read from inside it, or is 0, and is never stored.
#pragma once

#include <bit>

#include "kernels/common/epilogue.cuh"
#include "kernels/common/reducer.hpp"
#include "kernels/sm90/persistent/mainloop.cuh"

namespace mm::sm90 {

// What a store need not define.
struct StoreDefaults : EpilogueDefaults {
  static constexpr bool fuses = false;  // Whether it has Scope::whole.

  static void reduce(const Problem& problem, const SplitK& split, const Launch& launch) {
    split.reduce(problem, launch.stream);
  }

  // Says that the next tile must all be stored, whatever a filter would make of it.
  __device__ void keep_all() {}
};

// Calls body(value) on a register as a Value. Integer sums that go to a floating-point dst become
// floats in the registers where they are.
template <class Value, class Register, class Body>
__device__ __forceinline__ void update_as(Register& word, Body&& body) {
  auto value = std::bit_cast<Value>(word);
  body(value);
  word = std::bit_cast<Register>(value);
}

template <class Register, class Stored, class Body>
__device__ __forceinline__ void update_with(Register& word, Stored entry, Body&& body) {
  using Value = std::conditional_t<std::is_integral_v<Stored>, std::uint32_t, float>;
  update_as<Value>(word, [&](Value& value) { body(value, static_cast<Value>(entry)); });
}

// Calls function(T{}) for a 16-bit type.
template <class Function>
__device__ void with_narrow(Type type, Function&& function) {
  if (type == Type::f16) {
    function(__half{});
  } else {
    function(__nv_bfloat16{});
  }
}

// The same for any type that this instance can write.
template <class Config, class Function>
__device__ void with_stored(Type type, Function&& function) {
  if constexpr (Config::shape.input == Input::int8) {
    if (type == Type::i32) return function(std::int32_t{});
  }
  constexpr bool only_f32 = Config::shape.only_f32();
  if (only_f32 || type == Type::f32) return function(float{});
  with_narrow(type, function);
}

// All that a thread has of a tile.
template <class Config>
struct TileFragment {
  using Accumulator = TileAccumulator<Config>;
  static constexpr bool is_large = true;

  template <class Body>
  __device__ __forceinline__ void each(Body&& body) const {
    accumulator.for_each([&](auto& word, int, int) { update_as<float>(word, body); });
  }

  // The view's rows are aligned, and the tile's columns are inside it. All the loads are in flight
  // at once.
  template <class Body>
  __device__ __forceinline__ void with(const View& view, Body&& body) const {
    with_stored<Config>(view.type, [&]<class Stored>(Stored) {
      struct alignas(2 * sizeof(Stored)) Pair {
        Stored x, y;
      };
#pragma unroll
      for (int half = 0; half < 2 * Accumulator::slabs; ++half) {
        const Pair* from = static_cast<const Pair*>(view.data) +
                           view.offset(row_in(view, half), place.col, place.matrix) / 2 +
                           lane() % 4;
#pragma unroll
        for (int j = 0; j < Accumulator::count / 4; ++j) {
          const Pair pair = from[4 * j];
          update_with(accumulator.value[half / 2][4 * j + half % 2 * 2], pair.x, body);
          update_with(accumulator.value[half / 2][4 * j + half % 2 * 2 + 1], pair.y, body);
        }
      }
    });
  }

  // Scales for the columns are contiguous, or all the same.
  template <class Body>
  __device__ __forceinline__ void with_scales(const View& of_a, const View& of_b,
                                              Body&& body) const {
    static_assert(Accumulator::slabs == 1);
    const auto first = [&](const View& view, int row) {
      return static_cast<const float*>(view.data) + view.offset(row, 0, place.matrix);
    };
    float rows[2] = {1, 1};
#pragma unroll
    for (int half = 0; half < 2 && of_a.data != nullptr; ++half)
      rows[half] = *first(of_a, row_in(of_a, half));
    const auto apply = [&](auto scale_of_column) {
#pragma unroll
      for (int j = 0; j < Accumulator::count / 2; ++j) {
        const float column = scale_of_column(j / 2 * 8 + j % 2);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          update_as<float>(accumulator.value[0][j / 2 * 4 + 2 * half + j % 2],
                           [&](float& value) { body(value, rows[half] * column); });
        }
      }
    };
    if (of_b.data == nullptr || of_b.col_stride == 0) {
      const float common = of_b.data != nullptr ? *first(of_b, 0) : 1;
      for (float& row : rows) row *= common;
      return apply([](int) { return 1.0F; });
    }
    const int own = place.col + lane() % 4 * 2;
    const float* from = first(of_b, 0) + own;
    apply([&](int col) { return col < static_cast<int>(of_b.cols) - own ? from[col] : 0; });
  }

  // The first step of the epilogue. With an i32 dst, alpha is 1.
  __device__ __forceinline__ void apply_factors(const Problem& problem) const {
    constexpr Input input = Config::shape.input;
    if constexpr (input == Input::int8) {
      if (problem.dst.type == Type::i32) return;
      accumulator.for_each([](std::uint32_t& word, int, int) {
        word = __float_as_uint(__int2float_rn(static_cast<int>(word)));
      });
    }
    mm::apply_factors<Config::shape.scales()>(problem, *this);
  }

  __device__ int row_in(const View& view, int half) const {
    return min(place.row + half / 2 * 64 + half % 2 * 8 + lane() / 4,
               static_cast<int>(view.rows) - 1);
  }

  Accumulator& accumulator;
  const Place& place;
};

// What a thread has of 32 columns of a slab, for views of any strides. One copy of the epilogue's
// code then serves a whole tile.
template <class Config>
struct GroupFragment {
  static constexpr bool is_large = true;

  template <class Body>
  __device__ __forceinline__ void each(Body&& body) const {
#pragma unroll
    for (auto& word : group) update_as<float>(word, body);
  }

  template <class Body>
  __device__ __forceinline__ void with(const View& view, Body&& body) const {
    with_stored<Config>(view.type, [&]<class T>(T) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int row = min(corner.row + 8 * half + lane() / 4, static_cast<int>(view.rows) - 1);
        const int first = corner.col + lane() % 4 * 2;
        const T* from = static_cast<const T*>(view.data) + view.offset(row, first, corner.matrix);
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          const bool inside = j / 2 * 8 + j % 2 < static_cast<int>(view.cols) - first;
          update_with(group[j / 2 * 4 + 2 * half + j % 2], inside ? *from : T{}, body);
          from += (j % 2 == 0 ? 1 : 7) * view.col_stride;
        }
      }
    });
  }

  AccumulatorOf<Config::shape.input> (&group)[16];
  Place corner;
};

// A group as pairs of 16-bit values.
template <class Narrow, class Register>
__device__ void round_group(const Register* sixteen, std::uint32_t* eight) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float2 two{std::bit_cast<float>(sixteen[2 * i]),
                     std::bit_cast<float>(sixteen[2 * i + 1])};
    if constexpr (std::is_same_v<Narrow, __half>) {
      eight[i] = std::bit_cast<std::uint32_t>(__half2_raw(__float22half2_rn(two)));
    } else {
      eight[i] = std::bit_cast<std::uint32_t>(__nv_bfloat162_raw(__float22bfloat162_rn(two)));
    }
  }
}

// A consumer warp's chunks of shared memory.
template <class Config>
__device__ ptx::SharedAddress chunks_of(ptx::SharedAddress storage, int warp) {
  constexpr int offset = Config::shape.chunks_offset();
  return storage + offset + warp * Config::shape.chunks * chunk_bytes;
}

// Once the stages are free, each warp has this many more chunks there, which need not wait in turn.
inline constexpr int spare_chunks = 8;
inline constexpr ptx::SharedAddress no_spare_chunks = ~0U;

// How many k-tiles before the end of a tile to ask for what its epilogue reads: about the latency
// of memory.
__device__ inline bool is_time_to_prefetch(const Tile& tile, int k_tiles_left) {
  return k_tiles_left == min(3, tile.k_tiles - 1);
}

}  // namespace mm::sm90
