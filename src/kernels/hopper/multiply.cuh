// The main loop: a consumer warpgroup runs wgmma over the k-tiles in the ring.
#pragma once

#include "kernels/hopper/pipeline.cuh"

namespace mm::hopper {

// A thread's share of its consumer's sums, laid out in each slab as Start says.
template <class C>
struct Sums {
  static constexpr int slabs = C::slabs;
  static constexpr int count = C::shape.tile_n / 2;
  TensorSum<C::input> value[slabs][count];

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
    for_each([](auto& sum, int, int) { cute::warpgroup_fence_operand(sum); });
  }
};

// `row` is the consumer's first within the tile.
template <class C>
__device__ __forceinline__ void start_product(const Ring<C>& ring, int row, Sums<C>& sums,
                                              bool accumulate) {
  with_form<C::input>(ring.form(), [&](auto start) {
    start(ring.a() + row * line_bytes, ring.b(), sums.value, accumulate);
  });
}

// sums = the product over the next `count` k-tiles. While each is in the tensor cores, the
// warpgroup is free, and calls meanwhile(k-tiles still to start).
template <class C, class Meanwhile>
__device__ __forceinline__ void multiply(Ring<C>& ring, int row, int count, Sums<C>& sums,
                                         Meanwhile&& meanwhile) {
  const auto loop = [&](const auto& start) {
    int previous = 0;
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      ring.wait_until_full();
      start(i > 0);
      cute::warpgroup_wait<1>();
      if (i > 0) ring.release(previous);
      previous = ring.stage();
      ring.advance();
      meanwhile(count - 1 - i);
    }
    cute::warpgroup_wait<0>();
    sums.pin();
    ring.release(previous);
  };
  if constexpr (C::shape.is_small() && C::slabs == 1) {
    // So small a batch is too short to hide the choice of its form.
    with_form<C::input>(ring.form(), [&](auto start) {
      loop([&](bool accumulate) {
        start(ring.a() + row * line_bytes, ring.b(), sums.value, accumulate);
      });
    });
  } else {
    loop([&](bool accumulate) { start_product(ring, row, sums, accumulate); });
  }
}

// The same, but tensor cores sum only `run` k-tiles at a time, and ordinary adders sum the runs.
// While one consumer adds, the other has the tensor cores.
template <class C, class Meanwhile>
__device__ __forceinline__ void multiply_in_runs(Ring<C>& ring, int row, int count, int run,
                                                 Sums<C>& total, Meanwhile&& meanwhile) {
  total = {};
  Sums<C> part{};
  while (count > 0) {
    const int length = min(count, run);
    count -= length;
    multiply(ring, row, length, part, [&](int left) { meanwhile(count + left); });
    total.for_each([&](float& sum, int slab, int i) { sum += part.value[slab][i]; });
  }
}

// The same for runs so long that there is no need to keep registers for their total. It waits at
// `parking`, which is the block's own.
template <class C, class Meanwhile>
__device__ __forceinline__ void multiply_parking(Ring<C>& ring, int row, int count, int run,
                                                 float* parking, Sums<C>& sums,
                                                 Meanwhile&& meanwhile) {
  constexpr int quads = Sums<C>::count / 4;
  constexpr int at_once = 6;
  auto* const mine = reinterpret_cast<float4*>(parking) +
                     blockIdx.x * (C::slabs * quads * 128 * consumers) +
                     threadIdx.x % (128 * consumers);
#pragma unroll 1
  for (bool parked = false;; parked = true) {
    const int length = min(count, run);
    count -= length;
    multiply(ring, row, length, sums, [&](int left) { meanwhile(count + left); });
#pragma unroll
    for (int first = 0; first < C::slabs * quads; first += at_once) {
      // A vote ends the compiler's view of the branch, so it cannot start more loads and spill.
      if (!__any_sync(~0U, parked)) continue;
#pragma unroll
      for (int i = first; i < first + at_once; ++i) {
        const float4 old = mine[i * 128 * consumers];
        float* four = sums.value[i / quads] + i % quads * 4;
        four[0] += old.x;
        four[1] += old.y;
        four[2] += old.z;
        four[3] += old.w;
      }
    }
    if (count == 0) return;
#pragma unroll
    for (int i = 0; i < C::slabs * quads; ++i) {
      const float* four = sums.value[i / quads] + i % quads * 4;
      mine[i * 128 * consumers] = {four[0], four[1], four[2], four[3]};
    }
    sums = {};
    sums.pin();
  }
}

// Makes the two consumers start their batches of wgmmas in turn. Left alone they can fall into
// step, finish together, and leave the tensor cores idle while both add, which costs over a tenth.
class Turns {
 public:
  explicit __device__ Turns(int consumer) : mine_(1 + consumer) {}

  __device__ void await() const { ptx::named_barrier_sync(mine_, 128 * consumers); }
  __device__ void pass() const { ptx::named_barrier_arrive(3 - mine_, 128 * consumers); }

  // The first consumer is given the first turn, and takes up the last.
  __device__ void begin() const {
    if (mine_ == 2) pass();
  }
  __device__ void end() const {
    if (mine_ == 1) await();
  }

 private:
  int mine_;  // Barrier 0 is the block's own.
};

// The same with runs of one k-tile, for fp8, whose tensor sums keep only about 14 bits. A consumer
// has to add while the other multiplies, so it does all else while its own batch runs.
template <class C, class Meanwhile>
__device__ void multiply_in_turns(Ring<C>& ring, const Turns& turns, int row, int count,
                                  Sums<C>& total, Meanwhile&& meanwhile) {
  Sums<C> part{};
  ring.wait_until_full();
#pragma unroll 1
  for (int left = count - 1; left >= 0; --left) {
    turns.await();
    start_product(ring, row, part, false);
    turns.pass();
    const int stage = ring.stage();
    ring.advance();
    meanwhile(left);
    if (left > 0) ring.wait_until_full();
    cute::warpgroup_wait<0>();
    part.pin();
    ring.release(stage);
    total.for_each([&](float& sum, int slab, int i) { sum += part.value[slab][i]; });
  }
}

}  // namespace mm::hopper
