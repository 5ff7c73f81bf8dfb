// The loader of the bf16x3 kernel. What TMA cannot take, because it is unaligned, strided or
// gathered, its 128 threads copy an entry at a time into the same layout.
#pragma once

#include "kernels/sm90/bf16x3/scheduler.cuh"
#include "kernels/sm90/wgmma.cuh"

namespace mm::sm90::bf16x3 {

// Where an entry lies in the k-tile of an operand that has `extent` vectors in a tile.
template <int extent>
__device__ std::uint32_t offset_of(Major major, int vector, int k) {
  return major == Major::k
             ? k / line_entries * extent * line_bytes + swizzled(vector, k % line_entries * 4)
             : vector / line_entries * strip_bytes + swizzled(k, vector % line_entries * 4);
}

// One operand of one job.
template <int extent>
class Loader {
 public:
  __device__ Loader(const Source& source, const Vectors& vectors, const Job& job)
      : source_(source),
        by_tma_(source.by_tma && (source.copied ? !job.is_gathered() : vectors.list == nullptr)),
        matrix_(source.vectors.batch_stride != 0 ? job.matrix : 0),
        vector_(by_tma_ ? vectors.first : own_vector(vectors)) {}

  __device__ bool by_tma() const { return by_tma_; }
  __device__ int tma_bytes() const { return by_tma_ ? 4 * extent * tile_k : 0; }

  // By one thread.
  __device__ void load(ptx::SharedAddress to, int k, ptx::SharedAddress barrier) const {
    if (!by_tma_) return;
    const auto load_box = [&](int offset, int x, int y) {
      ptx::load_box(to + offset, source_.map, x, y, matrix_, barrier, Policy::normal);
    };
    if (source_.major == Major::k) {
      load_box(0, k, vector_);
      return load_box(extent * line_bytes, k + line_entries, vector_);
    }
#pragma unroll
    for (int strip = 0; strip < extent / line_entries; ++strip)
      load_box(strip * strip_bytes, vector_ + strip * line_entries, k);
  }

  // By all.
  __device__ void copy(ptx::SharedAddress to, int k, int end_k) const {
    if (by_tma_) return;
    const View& view = source_.vectors;
    const int depth = min(static_cast<int>(view.cols), end_k) - k;
    auto thread = static_cast<int>(threadIdx.x);
    settle(thread);  // There are no registers to keep addresses from one k-tile to the next.
    const float* from = static_cast<const float*>(view.data) + view.offset(0, k, matrix_);
    if (source_.major == Major::k) {
      const int lane = thread % 32;
      from += lane * view.col_stride;
#pragma unroll 4
      for (int i = 0; i < extent / 4; ++i) {
        const float* line = from + __shfl_sync(~0U, vector_, i) * view.row_stride;
#pragma unroll
        for (int first = 0; first < tile_k; first += 32) {
          ptx::copy_word(to + offset_of<extent>(Major::k, 4 * i + thread / 32, first + lane),
                         line + first * view.col_stride, first + lane < depth);
        }
      }
    } else {
      constexpr int terms = tile_k * extent / 128;
      const int wanted = vector_ == absent ? 0 : depth;
      const int first = thread / extent * terms;
      from += view.offset(vector_, first);
#pragma unroll 1
      for (int eight = first; eight < first + terms; eight += 8) {
#pragma unroll
        for (int i = 0; i < 8; ++i, from += view.col_stride) {
          ptx::copy_word(to + eight * line_bytes + offset_of<extent>(Major::mn, thread % extent, i),
                         from, eight + i < wanted);
        }
      }
    }
  }

 private:
  static constexpr int absent = -1;

  // Neighbouring lanes copy neighbours in memory. Along k, a lane holds the place of one of the
  // vectors that its warp copies. Across k, lanes that all copied some vector that exists would
  // take turns.
  __device__ int own_vector(const Vectors& vectors) const {
    const auto thread = static_cast<int>(threadIdx.x);
    if (source_.major == Major::k) return vectors[thread % 32 * 4 + thread / 32];
    return thread % extent < vectors.count ? vectors[thread % extent] : absent;
  }

  const Source& source_;
  bool by_tma_;
  int matrix_;
  int vector_;  // The first for TMA, or else this thread's.
};

}  // namespace mm::sm90::bf16x3
