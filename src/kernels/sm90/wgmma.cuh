// One k-tile's worth of wgmma on operands in shared memory, for any element type.
#pragma once

#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED
#include <cute/arch/mma_sm90.hpp>

#include <utility>

#include "kernels/sm90/ptx.cuh"
#include "kernels/sm90/tile.hpp"

namespace mm::sm90 {

// What tensor cores keep sums in. Integer sums wrap.
template <Input input>
using AccumulatorOf = std::conditional_t<is_integer(input), std::uint32_t, float>;

// A thread's accumulators, for slabs of 64 rows. In a slab, [4 * j + 2 * h + e] is at row
// 16 * warp + 8 * h + lane / 4 and column 8 * j + 2 * (lane % 4) + e.
template <Input input, int slabs_, int cols>
struct Accumulator {
  static constexpr int slabs = slabs_;
  static constexpr int count = cols / 2;
  AccumulatorOf<input> value[slabs][count];

  template <class Body>
  __device__ void for_each(Body&& body) {
#pragma unroll
    for (int slab = 0; slab < slabs; ++slab) {
#pragma unroll
      for (int i = 0; i < count; ++i) body(value[slab][i], slab, i);
    }
  }

  // Promotes a run that the tensor cores have summed.
  __device__ void add(const Accumulator& run) {
    for_each([&](auto& sum, int slab, int i) { sum += run.value[slab][i]; });
  }

  // Keeps the compiler from moving uses across this point: wgmma writes them later than its
  // instruction says.
  __device__ void pin() {
    for_each([](auto& sum, int, int) { cute::warpgroup_fence_operand(sum); });
  }
};

template <Type type, bool is_unsigned = false>
constexpr auto cute_element() {
  if constexpr (type == Type::f32) return cute::tfloat32_t{};
  if constexpr (type == Type::f16) return cute::half_t{};
  if constexpr (type == Type::bf16) return cute::bfloat16_t{};
  if constexpr (type == Type::e4m3) return cute::float_e4m3_t{};
  if constexpr (type == Type::e5m2) return cute::float_e5m2_t{};
  if constexpr (type == Type::i8)
    return std::conditional_t<is_unsigned, std::uint8_t, std::int8_t>{};
}

// TMA's 128-byte swizzle: the line's number permutes its 16-byte units.
__device__ inline std::uint32_t swizzled(int line, int byte) {
  return line * line_bytes + (byte ^ line % 8 * 16);
}

// wgmma's description of one step, a quarter of a k-tile, in a tile with the 128-byte swizzle.
// Groups of 8 lines are 1024 bytes apart, and the strips of an MN-major tile 8192.
template <Major major>
__device__ std::uint64_t describe(ptx::SharedAddress tile, int step) {
  constexpr std::uint32_t step_bytes = major == Major::k ? 32 : 16 * line_bytes;
  constexpr std::uint32_t strip_bytes = major == Major::k ? 16 : 64 * line_bytes;
  constexpr std::uint64_t swizzle_128 = 1;
  const std::uint32_t low =
      (tile % (1U << 18U) >> 4U) + (step * step_bytes >> 4U) + (strip_bytes >> 4U << 16U);
  return swizzle_128 << 62U | std::uint64_t{8 * line_bytes >> 4U} << 32U | low;
}

template <Type type, Major major_a, Major major_b, bool is_unsigned, class Register,
          std::size_t... i>
__device__ void wgmma(std::uint64_t a, std::uint64_t b, Register* sums, bool accumulate,
                      std::index_sequence<i...>) {
  namespace gmma = cute::SM90::GMMA;
  using Element = decltype(cute_element<type, is_unsigned>());
  using Sum = std::conditional_t<type == Type::i8, std::int32_t, float>;
  using Step = cute::Shape<cute::_64, cute::Int<2 * sizeof...(i)>, cute::Int<32 / size_of(type)>>;
  constexpr auto along_a = major_a == Major::k ? gmma::Major::K : gmma::Major::MN;
  constexpr auto along_b = major_b == Major::k ? gmma::Major::K : gmma::Major::MN;
  using Atom = decltype(gmma::ss_op_selector<Element, Element, Sum, Step, along_a, along_b>());
  Atom::fma(a, b, sums[i]..., accumulate ? gmma::ScaleOut::One : gmma::ScaleOut::Zero);
}

// The same with A in four registers.
template <Type type, Major major_b = Major::k, std::size_t... i>
__device__ void wgmma(const std::uint32_t* a, std::uint64_t b, float* sums, bool accumulate,
                      std::index_sequence<i...>) {
  namespace gmma = cute::SM90::GMMA;
  using Element = decltype(cute_element<type>());
  using Step = cute::Shape<cute::_64, cute::Int<2 * sizeof...(i)>, cute::Int<32 / size_of(type)>>;
  constexpr auto along_b = major_b == Major::k ? gmma::Major::K : gmma::Major::MN;
  using Atom =
      decltype(gmma::rs_op_selector<Element, Element, float, Step, gmma::Major::K, along_b>());
  Atom::fma(a[0], a[1], a[2], a[3], b, sums[i]...,
            accumulate ? gmma::ScaleOut::One : gmma::ScaleOut::Zero);
}

// Starts one batch of wgmmas for a k-tile.
template <Type type, Major major_a, Major major_b, bool is_unsigned = false>
struct Start {
  static constexpr Major of_a = major_a;

  template <class Sum, int slabs, int count>
  __device__ __forceinline__ void operator()(ptx::SharedAddress a, ptx::SharedAddress b,
                                             Sum (&sums)[slabs][count], bool accumulate) const {
    cute::warpgroup_arrive();
#pragma unroll
    for (int step = 0; step < 4; ++step) {
#pragma unroll
      for (int slab = 0; slab < slabs; ++slab) {
        wgmma<type, major_a, major_b, is_unsigned>(
            describe<major_a>(a + 64 * slab * line_bytes, step), describe<major_b>(b, step),
            sums[slab], accumulate || step > 0, std::make_index_sequence<count>{});
      }
    }
    cute::warpgroup_commit_batch();
  }

  // With A in registers, and from zero.
  template <int count>
  __device__ __forceinline__ void operator()(const std::uint32_t (&a)[16], ptx::SharedAddress b,
                                             float (&sums)[count]) const {
    cute::warpgroup_arrive();
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      wgmma<type, major_b>(a + 4 * step, describe<major_b>(b, step), sums, step > 0,
                           std::make_index_sequence<count>{});
    }
    cute::warpgroup_commit_batch();
  }
};

template <Type type, class Body>
__device__ __forceinline__ void with_layouts(Form form, Body&& body) {
  using enum Major;
  if (form.a == k) return form.b == k ? body(Start<type, k, k>{}) : body(Start<type, k, mn>{});
  return form.b == k ? body(Start<type, mn, k>{}) : body(Start<type, mn, mn>{});
}

// Calls body(Start{}). Type and layouts are fixed in the instruction, but a branch costs nothing
// while the last batch runs, and a kernel for each would take eight times as long to compile.
template <Input input, class Body>
__device__ __forceinline__ void with_form(Form form, Body&& body) {
  using enum Major;
  if constexpr (input == Input::tf32) {
    body(Start<Type::f32, k, k>{});
  } else if constexpr (is_integer(input)) {
    body(Start<Type::i8, k, k, input == Input::uint8>{});
  } else if constexpr (input == Input::fp8) {
    form.type == Type::e4m3 ? body(Start<Type::e4m3, k, k>{}) : body(Start<Type::e5m2, k, k>{});
  } else {
    if constexpr (input == Input::half) {
      if (form.type == Type::bf16) return with_layouts<Type::bf16>(form, body);
    }
    with_layouts<Type::f16>(form, body);
  }
}

}  // namespace mm::sm90
