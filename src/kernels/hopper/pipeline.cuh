// A block's shared memory, and the ring of stages through which k-tiles pass.
//
// A stage's `full` barrier completes when all its bytes have landed, from whichever blocks loaded
// them. Its `empty` barrier completes when the consumers of every block in the cluster are done
// with it, because a load from this block also overwrites that stage in the others.
#pragma once

#include "kernels/hopper/variant.hpp"
#include "kernels/hopper/wgmma.cuh"

namespace mm::hopper {

// All that is fixed at compile time for one instance.
template <class Named>
struct Config {
  static constexpr Shape shape = Named::shape;
  static constexpr Input input = shape.input;
  static constexpr OperandTile a = shape.a(shape.widest_a());
  static constexpr OperandTile b = shape.b(shape.widest_b());
  static constexpr int slabs = shape.consumer_rows() / 64;  // One wgmma covers a slab of 64 rows.

  static_assert(shape.consumer_rows() % 64 == 0 && shape.tile_n % 16 == 0 && shape.tile_n <= 256);
  static_assert(a.strip_lines() % 16 == 0 && b.strip_lines() % 16 == 0,
                "a slice is whole spans of the swizzle");

  // Swizzled buffers start on multiples of 1024 bytes.
  struct alignas(1024) Storage {
    struct Stage {
      char a[Config::a.bytes()];
      char b[Config::b.bytes()];
    } stages[shape.stages];
    char chunks[4 * consumers][shape.chunks][chunk_bytes];
    std::uint64_t full[shape.stages];
    std::uint64_t empty[shape.stages];
  };
  static_assert(sizeof(Storage) <= shared_capacity);
};

// One role's place in the ring.
template <class C>
class Ring {
  using Storage = typename C::Storage;
  static constexpr int stages = C::shape.stages;

 public:
  __device__ Ring(ptx::SharedAddress storage, const Params& params)
      : storage_(storage), blocks_(params.cluster.size()), form_(params.form) {}

  __device__ void initialise() const {
    for (int stage = 0; stage < stages; ++stage) {
      ptx::init_barrier(full(stage), 1);
      ptx::init_barrier(empty(stage), (C::shape.alternates ? 1 : consumers) * blocks_);
    }
  }

  __device__ Form form() const { return form_; }
  __device__ int stage() const { return stage_; }
  __device__ ptx::SharedAddress a() const {
    return storage_ + stage_ * sizeof(typename Storage::Stage);
  }
  __device__ ptx::SharedAddress b() const { return a() + sizeof(Storage::Stage::a); }
  __device__ ptx::SharedAddress full() const { return full(stage_); }

  // On the first lap this waits for a phase before the first, which counts as complete.
  __device__ void wait_until_empty() const { ptx::wait_barrier(empty(stage_), lap_ ^ 1U); }
  __device__ void wait_until_full() const { ptx::wait_barrier(full(stage_), lap_); }

  // Called by a whole warpgroup, once its wgmmas on that stage have completed.
  __device__ void release(int stage) const { ptx::arrive_in_each_block(empty(stage), blocks_); }

  __device__ void advance() {
    if (++stage_ == stages) {
      stage_ = 0;
      lap_ ^= 1U;
    }
  }

  __device__ void skip(int count) {
    const auto ahead = static_cast<unsigned>(stage_ + count);
    stage_ = static_cast<int>(ahead % stages);
    lap_ ^= ahead / stages % 2;
  }

 private:
  __device__ ptx::SharedAddress full(int stage) const {
    return storage_ + offsetof(Storage, full) + 8 * stage;
  }
  __device__ ptx::SharedAddress empty(int stage) const {
    return storage_ + offsetof(Storage, empty) + 8 * stage;
  }

  ptx::SharedAddress storage_;
  int blocks_;  // In the cluster.
  Form form_;
  int stage_ = 0;
  std::uint32_t lap_ = 0;  // Its parity.
};

}  // namespace mm::hopper
