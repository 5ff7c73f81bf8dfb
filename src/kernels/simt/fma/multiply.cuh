// The main loop of the register-tiled kernel.
#pragma once

#include "kernels/simt/fma/load.cuh"

namespace mm::fma {

// A thread's values of A and B at one k.
template <class C>
struct Fragments {
  Quad a[C::quads_m];
  Quad b[C::quads_n];

  __device__ void read(const typename C::Stage& stage, int k) {
#pragma unroll
    for (int i = 0; i < C::quads_m; ++i) {
      a[i] = quad_at(&stage.a[k][C::warp_row() + C::lane_row() + i * span_m]);
    }
#pragma unroll
    for (int j = 0; j < C::quads_n; ++j) {
      b[j] = quad_at(&stage.b[k][C::warp_col() + C::lane_col() + j * span_n]);
    }
  }

  // The register file supplies two operands a cycle, so the third must come from the reuse cache.
  // Going to and fro lets every multiply-add share one with the one before it.
  __device__ void add_product_to(Accumulators<C>& sums) const {
    constexpr int rows = 4 * C::quads_m;
    constexpr int cols = 4 * C::quads_n;
#pragma unroll
    for (int i = 0; i < rows; ++i) {
#pragma unroll
      for (int turn = 0; turn < cols; ++turn) {
        const int j = i % 2 == 0 ? turn : cols - 1 - turn;
        sums[i][j] = fmaf(a[i / 4].at[i % 4], b[j / 4].at[j % 4], sums[i][j]);
      }
    }
  }
};

// Global loads run a step ahead of the arithmetic, and shared loads one k ahead.
template <class C, Access a_access, Access b_access>
__device__ void multiply(const Params& params, const Job& job, typename C::Stage (&stages)[2],
                         Accumulators<C>& sums) {
  Loader<C, C::tile_m, a_access> a(params.a, job.row, job);
  Loader<C, C::tile_n, b_access> b(params.b, job.col, job);
  auto unfetched = static_cast<int>(ceil_div(job.length, C::depth)) - 1;
  int stage = 0;
  // One barrier a step is enough: the last reads of this stage came before the previous barrier.
  // The fetch stands before the barrier because ptxas would otherwise sink it towards its use.
  const auto publish = [&] {
    a.deposit(stages[stage].a);
    b.deposit(stages[stage].b);
    a.fetch(params.a, unfetched > 0);
    b.fetch(params.b, unfetched > 0);
    __syncthreads();
  };
  publish();
  Fragments<C> fragments[2];
  fragments[0].read(stages[0], 0);

  // The last step publishes and reads stale values, which nothing uses.
#pragma unroll 1
  do {
    --unfetched;
#pragma unroll
    for (int k = 0; k < C::depth; ++k) {
      if (k == C::depth - 1) {
        stage ^= 1;
        publish();
      }
      fragments[(k + 1) % 2].read(stages[stage], (k + 1) % C::depth);
      fragments[k % 2].add_product_to(sums);
    }
  } while (unfetched >= 0);
}

}  // namespace mm::fma
