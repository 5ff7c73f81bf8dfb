// The variant for f32 cut into fp16 pieces (split/split.hpp): its main loop, and the guard on its
// sums.
//
// A k-tile takes two stages of the ring: first the lo pieces of A and B, then the hi pieces. If an
// operand has no lo piece, that half of the first stage and its product are left out.
#pragma once

#include "kernels/hopper/finish.cuh"
#include "kernels/split/guard.cuh"

namespace mm::hopper {

// Tensor cores sum one k-tile, and ordinary adders sum the k-tiles. The small products go first, so
// that they are not truncated against the large one. While one consumer adds, the other multiplies.
template <bool lo_a, bool lo_b, class C, class Meanwhile>
__device__ __forceinline__ void multiply_pieces(Ring<C>& ring, const Turns& turns, int row,
                                                int count, Sums<C>& total, Meanwhile&& meanwhile) {
  total = {};
  Sums<C> part{};
#pragma unroll 1
  for (int left = count - 1; left >= 0; --left) {
    const Ring<C> lo = ring;
    if constexpr (lo_a || lo_b) {
      lo.wait_until_full();
      ring.advance();
    }
    ring.wait_until_full();
    turns.await();
    with_form<C::input>(ring.form(), [&](auto start) {
      const int skip = row * line_bytes;
      if constexpr (lo_a) start(lo.a() + skip, ring.b(), part.value, false);
      if constexpr (lo_b) start(ring.a() + skip, lo.b(), part.value, lo_a);
      start(ring.a() + skip, ring.b(), part.value, lo_a || lo_b);
    });
    turns.pass();
    if constexpr (lo_a || lo_b) {
      cute::warpgroup_wait<1>();
      ring.release(lo.stage());
    }
    cute::warpgroup_wait<0>();
    part.pin();
    ring.release(ring.stage());
    ring.advance();
    total.for_each([&](float& sum, int slab, int i) { sum += part.value[slab][i]; });
    meanwhile(left);
  }
}

// Unscales a warp's sums. Those that are doubted become 0, and join the selection. Returns whether
// there are any.
template <class C>
__device__ __forceinline__ bool guard_sums(const split::Cut& cut, const Place& place,
                                           Sums<C>& sums) {
  static_assert(C::slabs == 1);
  const int row = place.row + lane() / 4;
  const int col = place.col + lane() % 4 * 2;
  const split::Scale rows[2] = {cut.a.scales_of(place.matrix)[row],
                                cut.a.scales_of(place.matrix)[row + 8]};
  const auto* pairs = reinterpret_cast<const float4*>(cut.b.scales_of(place.matrix) + col);

  // A word covers 64 columns, and so lies in one cell.
  constexpr int words = Sums<C>::count / 32;
  std::uint32_t doubts[words] = {};
#pragma unroll
  for (int j = 0; j < Sums<C>::count / 4; ++j) {
    const float4 pair = pairs[4 * j];
    const split::Scale cols[2] = {{pair.x, __float_as_uint(pair.y)},
                                  {pair.z, __float_as_uint(pair.w)}};
#pragma unroll
    for (int i = 4 * j; i < 4 * j + 4; ++i) {
      float& sum = sums.value[0][i];
      if (split::doubted(sum, rows[i / 2 % 2], cols[i % 2])) {
        doubts[i / 32] |= 1U << (i % 32);
        sum = 0;
      }
      sum = split::unscaled(sum, rows[i / 2 % 2], cols[i % 2]);
    }
  }

  bool any = false;
#pragma unroll
  for (int word = 0; word < words; ++word) {
    const unsigned count = __reduce_add_sync(~0U, __popc(doubts[word]));
    if (count == 0) continue;
    any = true;
    if (lane() == 0) split::count_selected(cut, row, col + 64 * word, place.matrix, count);
    __syncwarp();
#pragma unroll 1
    for (int i = 0; i < 32; ++i) {
      if ((doubts[word] >> i & 1U) != 0) {
        split::select_entry(cut.selection, row + i / 2 % 2 * 8, col + 64 * word + i / 4 * 8 + i % 2,
                            place.matrix);
      }
      __syncwarp();
    }
  }
  return any;
}

}  // namespace mm::hopper
