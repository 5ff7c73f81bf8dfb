// The main loop: a consumer warpgroup runs wgmma over the k-tiles in the ring.
#pragma once

#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED
#include <cute/arch/mma_sm90.hpp>

#include <utility>

#include "kernels/hopper/pipeline.cuh"

namespace mm::hopper {

// A thread's share of its consumer's sums. In each slab, value[4 * j + 2 * h + e] is the entry at
// row 16 * warp + 8 * h + lane / 4 and column 8 * j + 2 * (lane % 4) + e.
template <class C>
struct Sums {
  static constexpr int slabs = C::slabs;
  static constexpr int count = C::shape.tile_n / 2;
  float value[slabs][count];

  template <class Body>
  __device__ void for_each(Body&& body) {
#pragma unroll
    for (int slab = 0; slab < slabs; ++slab) {
#pragma unroll
      for (int i = 0; i < count; ++i) body(value[slab][i], slab, i);
    }
  }

  // Keeps the compiler from moving uses of the sums across this point: wgmma writes them later than
  // its instruction says.
  __device__ void pin() {
    for_each([](float& sum, int, int) { cute::warpgroup_fence_operand(sum); });
  }
};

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

template <class C, std::size_t... i>
__device__ void wgmma(std::uint64_t a, std::uint64_t b, float* sums, bool accumulate,
                      std::index_sequence<i...>) {
  namespace gmma = cute::SM90::GMMA;
  using Element = std::conditional_t<std::is_same_v<typename C::Element, float>, cute::tfloat32_t,
                                     std::conditional_t<std::is_same_v<typename C::Element, __half>,
                                                        cute::half_t, cute::bfloat16_t>>;
  using Atom =
      decltype(gmma::ss_op_selector < Element, Element, float,
               cute::Shape<cute::_64, cute::Int<C::shape.tile_n>, cute::Int<C::shape.tile_k() / 4>>,
               C::a.major == Major::k ? gmma::Major::K : gmma::Major::MN,
               C::b.major == Major::k ? gmma::Major::K : gmma::Major::MN > ());
  Atom::fma(a, b, sums[i]..., accumulate ? gmma::ScaleOut::One : gmma::ScaleOut::Zero);
}

// Starts the wgmmas for one k-tile. `row` is the consumer's first within the tile.
template <class C>
__device__ void start_product(ptx::SharedAddress a, ptx::SharedAddress b, int row, Sums<C>& sums,
                              bool accumulate) {
#pragma unroll
  for (int step = 0; step < 4; ++step) {
#pragma unroll
    for (int slab = 0; slab < C::slabs; ++slab) {
      wgmma<C>(describe<C::a.major>(a + (row + 64 * slab) * line_bytes, step),
               describe<C::b.major>(b, step), sums.value[slab], accumulate || step > 0,
               std::make_index_sequence<Sums<C>::count>{});
    }
  }
}

// sums = the product over the next `count` k-tiles. While each is in the tensor cores, the
// warpgroup is free, and calls meanwhile(k-tiles still to start).
template <class C, class Meanwhile>
__device__ void multiply(Ring<C>& ring, int row, int count, Sums<C>& sums, Meanwhile&& meanwhile) {
  int previous = 0;
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
    ring.wait_until_full();
    cute::warpgroup_arrive();
    start_product(ring.a(), ring.b(), row, sums, i > 0);
    cute::warpgroup_commit_batch();
    cute::warpgroup_wait<1>();
    if (i > 0) ring.release(previous);
    previous = ring.stage();
    ring.advance();
    meanwhile(count - 1 - i);
  }
  cute::warpgroup_wait<0>();
  sums.pin();
  ring.release(previous);
}

// The same, but tensor cores sum only `run` k-tiles at a time, and ordinary adders sum the runs.
// While one consumer adds, the other has the tensor cores.
template <class C, class Meanwhile>
__device__ void multiply_in_runs(Ring<C>& ring, int row, int count, int run, Sums<C>& total,
                                 Meanwhile&& meanwhile) {
  total = {};
  Sums<C> part{};
  while (count > 0) {
    const int length = min(count, run);
    count -= length;
    multiply(ring, row, length, part, [&](int left) { meanwhile(count + left); });
    total.for_each([&](float& sum, int slab, int i) { sum += part.value[slab][i]; });
  }
}

}  // namespace mm::hopper
