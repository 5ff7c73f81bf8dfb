// How an operand's k-tiles get to shared memory, and lie there.
#pragma once

#include "kernels/dmma/ptx.cuh"
#include "kernels/dmma/variant.hpp"

namespace mm::dmma {

// A k-tile keeps the lines that it has in global memory. They are 4 elements further apart than
// they are long, so that the 4 x 4 elements that half a warp reads lie in different banks.
template <int extent, bool along_k>
struct Tile {
  static constexpr int length = along_k ? depth : extent;
  static constexpr int lines = along_k ? extent : depth;
  static constexpr int pitch = length + 4;

  // `place` is along m or n.
  static __device__ constexpr int offset(int place, int k) {
    return along_k ? place * pitch + k : k * pitch + place;
  }
};

// Enough for either layout.
constexpr int tile_elements(int extent) { return extent * (depth + 4); }

// A thread's share of the copying: two elements in each of several lines. They are neighbours if
// they can move as a pair, and otherwise half a line apart.
template <int extent, bool along_k, int threads>
class Loader {
  using T = Tile<extent, along_k>;
  static constexpr int half = T::length / 2;
  static constexpr int lines_at_once = threads / half;
  static_assert(threads % half == 0 && T::lines % lines_at_once == 0);
  static_assert(T::lines * T::pitch <= tile_elements(extent));

 public:
  // `first` is the tile's first place along m or n.
  __device__ Loader(const Operand& operand, std::int64_t first, const fma::Job& job)
      : operand_(operand) {
    const View& view = operand.lines;
    from_ = static_cast<const double*>(view.data) +
            view.offset((along_k ? first : job.first_k) + line(),
                        (along_k ? job.first_k : first) + element(), job.matrix);
    to_ = line() * T::pitch + element();
    const std::int64_t rest = (along_k ? view.rows : view.cols) - first;
    places_ = static_cast<int>(rest < extent ? rest : extent) - (along_k ? line() : element());
  }

  // Starts on the next whole k-tile. Places past the edge are left as they were, since their sums
  // are never stored.
  __device__ __forceinline__ void start(double* tile) {
    const View& view = operand_.lines;
    const double* from = from_;
    from_ += depth * k_stride();
    if (operand_.by_pairs) {
#pragma unroll
      for (int i = 0; i < T::lines; i += lines_at_once, from += lines_at_once * view.row_stride) {
        ptx::copy_if<16>(places_ > (along_k ? i : 0), tile + to_ + i * T::pitch, from);
      }
      return;
    }
#pragma unroll 1
    for (int e = 0; e < T::length; e += half) {
      const double* next = from + e * view.col_stride;
#pragma unroll
      for (int i = 0; i < T::lines; i += lines_at_once, next += lines_at_once * view.row_stride) {
        ptx::copy_if<8>(places_ > (along_k ? i : e), tile + to_ + i * T::pitch + e, next);
      }
    }
  }

  // Starts on the `count` terms that come `skipped` after the next, and pads them with zeros.
  __device__ __forceinline__ void start_part(double* tile, int skipped, int count) const {
    const View& view = operand_.lines;
    const int terms = count - (along_k ? element() : line());
#pragma unroll 1
    for (int i = 0; i < T::lines; i += lines_at_once) {
#pragma unroll
      for (const int e : {0, operand_.by_pairs ? 1 : half}) {
        double* to = tile + to_ + i * T::pitch + e;
        if (terms <= (along_k ? e : i)) *to = 0;
        ptx::copy_if<8>(terms > (along_k ? e : i) && places_ > (along_k ? i : e), to,
                        from_ + skipped * k_stride() + view.offset(i, e));
      }
    }
  }

 private:
  static __device__ int line() { return static_cast<int>(threadIdx.x) / half; }
  __device__ int element() const {
    return static_cast<int>(threadIdx.x) % half * (operand_.by_pairs ? 2 : 1);
  }
  __device__ std::int64_t k_stride() const {
    return along_k ? operand_.lines.col_stride : operand_.lines.row_stride;
  }

  const Operand& operand_;
  const double* from_;
  int to_;
  int places_;  // Those inside the matrix, from this thread's first on.
};

}  // namespace mm::dmma
