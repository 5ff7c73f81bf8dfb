// An operand's way from global memory to a stage, and from there to a warp's registers.
//
// A stage has lines of 128 bytes, in which unit u of 16 bytes lies at u ^ (line % 8), so that
// neither way meets a bank twice. K-major, a line is one vector's. MN-major, it is one k of 64
// vectors, and each 64 lines are a square. Either way a stage is four steps of 32 bytes along k;
// with hi and lo, the first two are hi and the others lo.
#pragma once

#include "kernels/common/dependent_launch.cuh"
#include "kernels/common/warp.cuh"
#include "kernels/sm80/mma/ptx.cuh"

namespace mm::mma {
inline namespace MM_FORM {

// A thread copies one unit of every 32nd line. `depth` is a stage's k, and `terms` is how much of k
// is left from the stage that is being filled. Past that, or the last vector, copies give zeros.
template <int extent, bool along_k, bool planes, int depth>
class Loader {
 public:
  __device__ Loader(const Source& source, const tile_plan::Job& job, int first)
      : source_(source),
        own_(static_cast<int>((threadIdx.x ^ threadIdx.x / 8 % 8) * 16)),
        vectors_(source.vectors - first - (along_k ? line() : unit() * 8)),
        from_(source.data + job.matrix * source.matrix_pitch) {
    if constexpr (along_k) {
      from_ += (first + line()) * source.pitch + (job.first_k + first_term()) * size +
               (planes ? unit() / 4 * source.plane_pitch : 0);
    } else {
      from_ += (job.first_k + line()) * source.pitch + first * std::int64_t{size} + unit() * 16;
    }
  }

  // Begins a quarter of a stage's copies.
  __device__ __forceinline__ void start(int quarter, SharedAddress tile, int terms) {
#pragma unroll
    for (int i = quarter * count / 4; i < (quarter + 1) * count / 4; ++i) {
      if constexpr (form == Form::turing) {
        copies_.start(i, place(i, tile), from(i), bytes_of(i, terms));
      } else {
        copy_unit_if(whole(terms), place(i, tile), from(i));
      }
    }
  }

  // Ends a stage, and moves on to the next. A cp.async that may be short takes several more
  // instructions, so those are left until here.
  __device__ __forceinline__ void finish(SharedAddress tile, int terms) {
    if constexpr (form == Form::turing) {
#pragma unroll
      for (int i = 0; i < count; ++i) copies_.finish(i, place(i, tile));
    } else if (!whole(terms)) [[unlikely]] {
      // Or else all that only these need would be kept in registers.
      Loader here = *this;
      settle(here.own_);
      settle(here.vectors_);
#pragma unroll 1
      for (int i = 0; i < count; ++i)
        copies_.start(i, here.place(i, tile), from(i), here.bytes_of(i, terms));
    }
    from_ += along_k ? depth * size : source_.stage_pitch;
  }

 private:
  static constexpr int count = extent / 32;
  static constexpr int size = line_bytes / depth / (planes ? 2 : 1);  // Of an element.
  static constexpr int unit_entries = 16 / size;

  __device__ int line() const { return own_ / line_bytes; }
  __device__ int unit() const { return (own_ / 16 ^ line()) % 8; }
  __device__ int first_term() const {
    return along_k ? unit() % (planes ? 4 : 8) * unit_entries : line();
  }

  __device__ bool whole(int terms) const {
    return terms >= depth &&
           vector_of_copy(count - 1, along_k) + (along_k ? 1 : unit_entries) <= vectors_;
  }

  __device__ const char* from(int i) const {
    return i == 0 ? from_ : from_ + source_.copy_offsets[i];
  }

  __device__ __forceinline__ int bytes_of(int i, int terms) const {
    const int of_k = terms - first_term() - term_of_copy(i, along_k, planes);
    const int of_vectors = vectors_ - vector_of_copy(i, along_k);
    const int entries = max(min(along_k ? of_k : of_vectors, unit_entries), 0);
    return (along_k ? of_vectors : of_k) > 0 ? entries * size : 0;
  }

  __device__ SharedAddress place(int i, SharedAddress tile) const {
    return tile + own_ + i * 32 * line_bytes;
  }

  const Source& source_;
  int own_;
  int vectors_;  // From this thread's first on.
  const char* from_;
  Copies<count> copies_;
};

// Reads 16 of a warp's vectors for one step: as one `a` of multiply_add(), or as two of `b`.
template <bool along_k, bool is_a>
class Reader {
 public:
  // The warp has up to 64 vectors, and `first` is a multiple of their number.
  __device__ explicit Reader(int first) {
    const int group = is_a ? lane() / 8 % 2 : lane() / 16;
    const int half = is_a ? lane() / 16 : lane() / 8 % 2;
    const int line = lane() % 8 + (along_k ? first + 8 * group : first / 64 * 64 + 8 * half);
    const int unit = along_k ? half : first % 64 / 8 + group;
    own_ = line * line_bytes + (unit ^ lane() % 8) * 16;
  }

  __device__ __forceinline__ void read(SharedAddress tile, int step, int index,
                                       Word (&words)[4]) const {
    const int across = along_k ? step : index;
    const int down = along_k ? index : step;
    load_matrices<!along_k>(((tile + own_) ^ 32 * across) + 16 * down * line_bytes, words);
  }

 private:
  int own_;
};

}  // namespace MM_FORM
}  // namespace mm::mma
