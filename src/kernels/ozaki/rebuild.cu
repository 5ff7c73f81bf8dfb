// From the residues of C to its entries.
#include "kernels/element.cuh"
#include "kernels/overlapped.cuh"
#include "kernels/ozaki/ozaki.hpp"
#include "kernels/runs.hpp"

namespace mm::ozaki {
namespace {

__constant__ const auto gpu_bases = bases;

constexpr int block_cells = 2;

// A thread takes one word of a cell from every plane: two neighbours in each of two rows. If
// `by_pairs`, those are aligned in dst and the addend, and there is no epilogue.
template <bool by_pairs>
__global__ void __launch_bounds__(block_cells* Cells::words, 4)
    rebuild(const __grid_constant__ Problem problem, const __grid_constant__ Strip strip,
            unsigned across) {
  follow_previous_kernel();
  const int count = strip.findings->count;
  const auto word = static_cast<int>(threadIdx.x % Cells::words);
  const auto cell_row = static_cast<int>(blockIdx.x / across);
  const auto cell_col =
      static_cast<int>(blockIdx.x % across * block_cells + threadIdx.x / Cells::words);
  const int row = cell_row * Cells::rows + word / 16;
  const int col = cell_col * Cells::cols + word % 4 * 8 + word / 4 % 4 * 2;
  if (count == 0 || row >= problem.m() || col >= problem.n()) return;

  std::uint32_t words[most_moduli];
  const std::uint32_t* from = strip.cells.at(cell_row, cell_col, 0) + word;
#pragma unroll
  for (int plane = 0; plane < most_moduli; ++plane, from += strip.cells.plane_words()) {
    words[plane] = plane < count ? *from : 0;
  }
  const int rows = row + 8 < problem.m() ? 2 : 1;
  const int cols = col + 1 < problem.n() ? 2 : 1;
  const double row_unscales[2] = {strip.a.unscales[row], strip.a.unscales[row + 8 * (rows - 1)]};
  const double col_unscales[2] = {strip.b.unscales[col], strip.b.unscales[col + cols - 1]};

  const Basis& basis = gpu_bases[count - 1];
  Limbs limbs[4] = {};
#pragma unroll
  for (int plane = 0; plane < most_moduli; ++plane) {
#pragma unroll
    for (int i = 0; i < 4; ++i) basis.add(plane, words[plane] >> 8 * i & 255U, limbs[i]);
  }
  double sums[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    sums[i] = basis.rebuilt(limbs[i]) * (row_unscales[i / 2] * col_unscales[i % 2]);
  }

  if constexpr (by_pairs) {
    const auto pair = [&](const View& view, int half) {
      return reinterpret_cast<double2*>(
          &element_at<double>(view, view.offset(row + 8 * half, col)));
    };
    double2 old[2] = {};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (half < rows && problem.beta.real != 0) old[half] = *pair(problem.addend, half);
    }
    const auto finished = [&](double sum, double addend) {
      sum *= problem.alpha.real;
      return problem.beta.real != 0 ? ::fma(problem.beta.real, addend, sum) : sum;
    };
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (half >= rows) break;
      *pair(problem.dst, half) = {finished(sums[2 * half], old[half].x),
                                  finished(sums[2 * half + 1], old[half].y)};
    }
  } else {
#pragma unroll 1
    for (int i = 0; i < 2 * rows; i += 3 - cols) {
      const double sum = i == 0 ? sums[0] : i == 1 ? sums[1] : i == 2 ? sums[2] : sums[3];
      finish_entry(problem, row + i / 2 * 8, col + i % 2, 0, sum);
    }
  }
}

}  // namespace

void launch_rebuild(const Problem& problem, const Strip& strip, cudaStream_t stream) {
  const auto across = static_cast<unsigned>(ceil_div(problem.n(), block_cells * Cells::cols));
  const auto down = static_cast<unsigned>(ceil_div(problem.m(), Cells::rows));
  const bool by_pairs =
      problem.epilogue.empty() && divides_into(problem.dst, 2) && divides_into(problem.addend, 2);
  launch_overlapped(by_pairs ? rebuild<true> : rebuild<false>, down * across,
                    block_cells * Cells::words, 0, stream, problem, strip, across);
}

}  // namespace mm::ozaki
