// Moves an operand's steps from global memory, through registers, to shared panels.
#pragma once

#include "kernels/simt/fma/config.cuh"

namespace mm::fma {

// How an operand is read. Quads need aligned runs, whose length is a multiple of four.
enum class Access { quads_along_k, quads_across_lines, singles };

// A step uses only a sector of a line that runs along k, so L2 is asked for the next ones too. The
// condition is a predicate, since a branch would cut the main loop's schedule in two.
__device__ inline void load_piece(float (&to)[4], const float* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %5, 0; @p ld.global.L2::128B.v4.f32 {%0, %1, %2, %3}, [%4]; }"
      : "+f"(to[0]), "+f"(to[1]), "+f"(to[2]), "+f"(to[3])
      : "l"(from), "r"(int{wanted}));
#else
  if (!wanted) return;
  const Quad quad = quad_at(from);
#pragma unroll
  for (int i = 0; i < 4; ++i) to[i] = quad.at[i];
#endif
}

__device__ inline void load_piece(float (&to)[1], const float* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.L2::128B.f32 %0, [%1]; }"
               : "+f"(to[0])
               : "l"(from), "r"(int{wanted}));
#else
  if (wanted) to[0] = *from;
#endif
}

// One thread's share. The main loop checks no bounds: lines past the edge repeat the last one, and
// their sums are never stored; and a step that k does not fill is taken first, padded with zeros.
template <class C, int lines, Access access>
class Loader {
 public:
  // `view` is lines x k. Fetches the job's first step.
  __device__ Loader(const View& view, std::int64_t first_line, const Job& job) {
    const int thread = static_cast<int>(threadIdx.x);
    if (access == Access::singles ? view.runs_along_rows() : access == Access::quads_along_k) {
      line_ = thread / (slab / width);
      k_ = thread % (slab / width) * width;
    } else {
      line_ = thread % (C::threads / slab) * width;
      k_ = thread / (C::threads / slab);
    }
    const std::int64_t last_line = view.rows - (access == Access::quads_across_lines ? 4 : 1);
#pragma unroll
    for (int i = 0; i < pointers; ++i) {
      const std::int64_t line = first_line + line_ + line_of(i);
      next_[i] = entry(view, min(line, last_line), job.first_k + k_ + k_of(i), job.matrix);
    }
    lines_left_ = static_cast<int>(min(view.rows - first_line - line_, std::int64_t{lines}));
    const int ragged = static_cast<int>(job.length % C::depth);
    const std::int64_t detour = ragged != 0 ? (job.length - ragged) * k_stride(view) : 0;
#pragma unroll
    for (int i = 0; i < pieces; ++i) {
#pragma unroll
      for (int j = 0; j < width; ++j) held_[i][j] = 0;
      load(view, i, detour, ragged == 0 || k_ + k_of(i) < ragged);
    }
    if (ragged == 0) advance(view);
  }

  __device__ void fetch(const View& view, bool wanted) {
#pragma unroll
    for (int i = 0; i < pieces; ++i) load(view, i, 0, wanted);
    advance(view);
  }

  __device__ void deposit(Panel<lines, C::depth>& panel) const {
#pragma unroll
    for (int i = 0; i < pieces; ++i) {
      const int k = k_ + k_of(i);
      const int line = line_ + line_of(i);
      if constexpr (access == Access::quads_across_lines) {
        quad_at(&panel[k][line]) = {{held_[i][0], held_[i][1], held_[i][2], held_[i][3]}};
      } else {
#pragma unroll
        for (int j = 0; j < width; ++j) panel[k + j][line] = held_[i][j];
      }
    }
  }

 private:
  static constexpr int width = access == Access::singles ? 1 : 4;
  static constexpr int pass_lines = C::threads * width / slab;  // One piece from every thread.
  static constexpr int pieces = lines / pass_lines * (C::depth / slab);
  // Without registers for a pointer to each piece, lines past the edge are left out instead.
  static constexpr int pointers = C::is_crowded ? 1 : pieces;
  static_assert(lines % pass_lines == 0);

  static __device__ constexpr int line_of(int piece) { return piece * pass_lines % lines; }
  static __device__ constexpr int k_of(int piece) { return piece * pass_lines / lines * slab; }

  static __device__ std::int64_t k_stride(const View& view) {
    return access == Access::quads_along_k ? 1 : view.col_stride;
  }

  __device__ void load(const View& view, int i, std::int64_t ahead, bool wanted) {
    if constexpr (pointers == pieces) {
      load_piece(held_[i], next_[i] + ahead, wanted);
    } else {
      load_piece(held_[i], next_[0] + ahead + view.offset(line_of(i), k_of(i)),
                 wanted && line_of(i) < lines_left_);
    }
  }

  __device__ void advance(const View& view) {
#pragma unroll
    for (const float*& next : next_) next += C::depth * k_stride(view);
  }

  const float* next_[pointers];
  int lines_left_;  // From this thread's first.
  float held_[pieces][width];
  int line_;
  int k_;
};

}  // namespace mm::fma
