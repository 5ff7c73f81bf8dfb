// The product of a thin A and a wide B, which is bound by reading B.
//
// B streams through a pipeline of shared stages in the order that it has in memory, with most of
// the pipeline in flight. In each step a thread takes a 4 x 4 block of B, four lines by four k, and
// multiplies it by every row of the tile. The threads that share lines add up their sums at the
// end.
#include "kernels/common/dependent_launch.cuh"
#include "kernels/simt/fma/copy.cuh"

namespace mm::fma {
namespace {

constexpr int threads = 128;
constexpr int resident = 4;
constexpr int stages = 4;

template <int tile_m_, bool b_along_k_>
struct Skinny {
  static constexpr int tile_m = tile_m_;
  static constexpr bool b_along_k = b_along_k_;
  static constexpr int layers = b_along_k ? 8 : 4;  // Threads along k.
  static constexpr int depth = 4 * layers;
  static constexpr int tile_n = 4 * threads / layers;
  static constexpr int b_rows = b_along_k ? tile_n : depth;
  static constexpr int b_cols = b_along_k ? depth : tile_n;

  struct Stage {
    float b[b_rows][b_cols];
    float a[tile_m][depth + 4];
  };
  using Layers = float[layers][tile_m][tile_n + 4];
  union alignas(128) Storage {
    Stage pipeline[stages];
    Layers sums;
  };
  static_assert(sizeof(Storage) <= 48 << 10, "every GPU gives a block this much");

  using CopierA = BoxCopier<threads, tile_m, depth, depth + 4, true>;
  using CopierB = BoxCopier<threads, b_rows, b_cols, b_cols, b_along_k>;

  // The corner of the calling thread's block in a stage's B. Neighbours read neighbouring quads.
  static __device__ int b_row() { return static_cast<int>(threadIdx.x) / (b_cols / 4) * 4; }
  static __device__ int b_col() { return static_cast<int>(threadIdx.x) % (b_cols / 4) * 4; }
  static __device__ int line() { return b_along_k ? b_row() : b_col(); }
  static __device__ int k() { return b_along_k ? b_col() : b_row(); }
};

// Which operands can be copied in quads, in the orientation that their stages have.
struct Alignment {
  bool a;
  bool b;
};

template <class C>
__device__ void multiply_step(const typename C::Stage& stage, Quad (&sums)[C::tile_m]) {
  Quad b[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) b[i] = quad_at(&stage.b[C::b_row() + i][C::b_col()]);
#pragma unroll
  for (int row = 0; row < C::tile_m; ++row) {
    const Quad a = quad_at(&stage.a[row][C::k()]);
#pragma unroll
    for (int k = 0; k < 4; ++k) {
#pragma unroll
      for (int line = 0; line < 4; ++line) {
        const float value = C::b_along_k ? b[line].at[k] : b[k].at[line];
        sums[row].at[line] = fmaf(a.at[k], value, sums[row].at[line]);
      }
    }
  }
}

template <class C>
__device__ void multiply(const Params& params, Alignment aligned, const Job& job,
                         typename C::Stage (&pipeline)[stages], Quad (&sums)[C::tile_m]) {
  const View b_view = C::b_along_k ? params.b : params.b.transposed();
  typename C::CopierA a(params.a, aligned.a, job.row, job.first_k, job.matrix);
  typename C::CopierB b(b_view, aligned.b, C::b_along_k ? job.col : job.first_k,
                        C::b_along_k ? job.first_k : job.col, job.matrix);
  constexpr int lead = (stages - 1) * C::depth;  // How far the copies run ahead.
  unsigned turn = 0;
#pragma unroll 1
  for (std::int64_t uncopied = job.length; uncopied > -lead; uncopied -= C::depth, ++turn) {
    // After the barrier the oldest stage is whole, and everyone has left the one to be refilled.
    await_copy_groups<stages - 2>();
    __syncthreads();
    if (uncopied > 0) {
      const int valid_k = uncopied < C::depth ? static_cast<int>(uncopied) : C::depth;
      b.copy(pipeline[turn % stages].b, b_view, valid_k);
      a.copy(pipeline[turn % stages].a, params.a, valid_k);
    }
    end_copy_group();
    if (job.length - uncopied >= lead) multiply_step<C>(pipeline[(turn + 1) % stages], sums);
  }
}

template <class C>
__device__ void store(const Problem& problem, const Job& job, const Quad (&sums)[C::tile_m],
                      typename C::Layers& layers) {
#pragma unroll
  for (int row = 0; row < C::tile_m; ++row) {
    quad_at(&layers[C::k() / 4][row][C::line()]) = swapped_pairs(sums[row].at);
  }
  __syncthreads();
  const bool along_rows = problem.dst.runs_along_rows();
#pragma unroll 1
  for (int place = static_cast<int>(threadIdx.x); place < C::tile_m * C::tile_n; place += threads) {
    const int row = along_rows ? place / C::tile_n : place % C::tile_m;
    const int col = along_rows ? place % C::tile_n : place / C::tile_m;
    if (job.row + row >= problem.dst.rows || job.col + col >= problem.dst.cols) continue;
    float sum = 0;
#pragma unroll
    for (int layer = 0; layer < C::layers; ++layer) sum += layers[layer][row][col ^ 1];
    write_entry(problem, job.row + row, job.col + col, job.output_matrix, sum);
  }
}

template <class C>
__global__ void __launch_bounds__(threads, resident)
    skinny(const __grid_constant__ Params params, Alignment aligned) {
  __shared__ typename C::Storage storage;
  begin_product();
  wait_for_operands();
  for (std::int64_t index = blockIdx.x; index < params.schedule.count; index += gridDim.x) {
    const Job job = params.schedule.job(index);
    Quad sums[C::tile_m] = {};
    multiply<C>(params, aligned, job, storage.pipeline, sums);  // It starts with a barrier.
    __syncthreads();  // The layers share memory with the pipeline.
    store<C>(params.problem, job, sums, storage.sums);
  }
}

// Calls function(config) with the instance that suits the operands. A taller A takes several tiles,
// which run side by side and share B in L2.
template <class Function>
auto with_config(const View& a, const View& b, const Function& function) {
  if (b.runs_along_rows()) {
    return a.rows <= 4 ? function(Skinny<4, true>{}) : function(Skinny<16, true>{});
  }
  return a.rows <= 4 ? function(Skinny<4, false>{}) : function(Skinny<16, false>{});
}

Alignment alignment_of(const View& a, const View& b) {
  return {has_aligned_rows(a), has_aligned_rows(b.runs_along_rows() ? b : b.transposed())};
}

Sizes skinny_sizes(const View& a, const View& b) {
  return with_config(a, b, [&]<class C>(C) {
    return Sizes{C::tile_m, C::tile_n, C::depth, resident, alignment_of(a, b).b, true};
  });
}

void launch_skinny(const Params& params, const Launch& launch) {
  with_config(params.a, params.b, [&]<class C>(C) {
    launch_dependent(skinny<C>, grid_for(params.schedule.count), threads, 0, launch, params,
                     alignment_of(params.a, params.b));
  });
}

}  // namespace

Family skinny_tiles() { return {skinny_sizes, launch_skinny}; }

}  // namespace mm::fma
