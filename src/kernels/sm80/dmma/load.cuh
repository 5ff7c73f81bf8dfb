// How an operand's k-tiles get to shared memory, and lie there.
#pragma once

#include "kernels/sm80/dmma/ptx.cuh"
#include "kernels/sm80/dmma/variant.hpp"

namespace mm::dmma {

// A k-tile keeps the lines that it has in global memory. They are further apart than they are
// long, so that the 4 x 4 doubles that half a warp reads lie in different banks. The `parts` of a
// complex entry are neighbours, and count as two steps along k.
template <int extent, bool along_k, int parts>
struct Tile {
  static constexpr int length = along_k ? depth : parts * extent;
  static constexpr int lines = along_k ? extent : depth / parts;
  static constexpr int pitch = length + (along_k ? 4 : 4 * parts);

  // `place` is along m or n.
  static __device__ constexpr int offset(int place, int k) {
    return along_k ? place * pitch + k : k / parts * pitch + parts * place + k % parts;
  }
};

// Enough for either layout.
constexpr int tile_elements(int extent) { return extent * (depth + 4); }

// A thread's share of the copying: two doubles in each of several lines. They are neighbours if
// they can move as a pair or are the `parts` of a complex entry, and otherwise half a line apart.
template <int extent, bool along_k, int threads, int parts>
class Loader {
  using T = Tile<extent, along_k, parts>;
  static constexpr int half = T::length / 2;
  static constexpr int lines_at_once = threads / half;
  static_assert(threads % half == 0 && T::lines % lines_at_once == 0);
  static_assert(T::lines * T::pitch <= tile_elements(extent));

 public:
  // `first` is the tile's first place along m or n.
  __device__ Loader(const Operand& operand, std::int64_t first, const tile_plan::Job& job)
      : operand_(operand) {
    const View& view = operand.lines;
    from_ = static_cast<const double*>(view.data) +
            parts * view.offset((along_k ? first : job.first_k) + line(),
                                (along_k ? job.first_k : first) + element() / parts, job.matrix);
    to_ = line() * T::pitch + element();
    const std::int64_t rest = (along_k ? view.rows : view.cols) - first;
    places_ =
        static_cast<int>(rest < extent ? rest : extent) - (along_k ? line() : element() / parts);
  }

  // Starts on the next whole k-tile. Places past the edge are left as they were, since their sums
  // are never stored.
  __device__ __forceinline__ void start(double* tile) {
    const double* from = from_;
    from_ += depth * k_stride();
    const auto copy_pairs = [&](auto through_l1) {
#pragma unroll
      for (int i = 0; i < T::lines; i += lines_at_once, from += offset(lines_at_once, 0)) {
        ptx::copy_if<16, through_l1>(places_ > (along_k ? i : 0), tile + to_ + i * T::pitch, from);
      }
    };
    if (operand_.by_pairs) {
      if (along_k && parts == 1 && operand_.through_l1) return copy_pairs(std::true_type{});
      return copy_pairs(std::false_type{});
    }
    constexpr int apart = parts == 2 ? 1 : half;
#pragma unroll 1
    for (int e = 0; e <= apart; e += apart) {
      const double* next = from + offset(0, e);
#pragma unroll
      for (int i = 0; i < T::lines; i += lines_at_once, next += offset(lines_at_once, 0)) {
        ptx::copy_if<8>(places_ > (along_k ? i : e / parts), tile + to_ + i * T::pitch + e, next);
      }
    }
  }

  // Starts on the `count` doubles along k that come `skipped` after the next, and pads them with
  // zeros.
  __device__ __forceinline__ void start_part(double* tile, int skipped, int count) const {
    const int terms = count - (along_k ? element() : parts * line());
#pragma unroll 1
    for (int i = 0; i < T::lines; i += lines_at_once) {
#pragma unroll
      for (const int e : {0, has_neighbours() ? 1 : half}) {
        double* to = tile + to_ + i * T::pitch + e;
        const bool is_term = terms > (along_k ? e : parts * i);
        if (!is_term) *to = 0;
        ptx::copy_if<8>(is_term && places_ > (along_k ? i : e / parts), to,
                        from_ + skipped * k_stride() + offset(i, e));
      }
    }
  }

 private:
  __device__ bool has_neighbours() const { return parts == 2 || operand_.by_pairs; }
  static __device__ int line() { return static_cast<int>(threadIdx.x) / half; }
  __device__ int element() const {
    return static_cast<int>(threadIdx.x) % half * (has_neighbours() ? 2 : 1);
  }

  // These two are in doubles. `e` leads to the thread's second.
  __device__ std::int64_t offset(int lines, int e) const {
    return parts == 2 ? 2 * operand_.lines.offset(lines, 0) + e : operand_.lines.offset(lines, e);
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
