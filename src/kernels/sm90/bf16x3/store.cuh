// The epilogue of the bf16x3 kernel. Shared memory is full, so accumulators go straight to dst.
#pragma once

#include "kernels/common/epilogue.cuh"
#include "kernels/sm90/bf16x3/mainloop.cuh"

namespace mm::sm90::bf16x3 {

class DirectStore : public EpilogueDefaults {
 public:
  struct Params {
    explicit Params(const Setup& setup)
        : problem(setup.problem), by_pairs(problem.beta == 0 && divides_into(problem.dst, 2)) {}

    Problem problem;
    bool by_pairs;  // Whether two neighbours in a row can be written as one, with no addend.
  };

  static void reduce(const Problem& problem, const SplitK& split, const Launch& launch) {
    split.reduce(problem, launch.stream);
  }

  __device__ DirectStore(const Params& params, ptx::SharedAddress, int) : params_(params) {}

  // The tile is not gathered.
  template <class Tile, class Accumulator>
  __device__ __forceinline__ void store(const Tile& tile, const Accumulator& accumulator,
                                        bool) const {
    constexpr int count = Accumulator::count / 2;  // In each row.
    const Problem& problem = params_.problem;
    const Job job = tile.job();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = first_row() + 8 * half;
      const int cols = row < job.rows.count ? job.cols.count - column_of(0) : 0;
      const auto each = [&](const View& view, auto&& body) {
        float* entry = static_cast<float*>(view.data) +
                       view.offset(job.rows.first + row, job.cols.first + column_of(0), job.layer);
#pragma unroll
        for (int j = 0; j < count; entry += (j++ % 2 == 0 ? 1 : 7) * view.col_stride)
          body(j, entry, j / 2 * 8 + j % 2 < cols);
      };
      float values[count];
#pragma unroll
      for (int j = 0; j < count; ++j)
        values[j] = accumulator.value[0][j / 2 * 4 + 2 * half + j % 2];
      apply_epilogue<Scope::linear>(problem, values, [&](const View& view, float(&old)[count]) {
        each(view, [&](int j, const float* entry, bool inside) { old[j] = inside ? *entry : 0; });
      });
      if (params_.by_pairs) {
        View dst = problem.dst;
        dst.col_stride = 1;
        each(dst, [&](int j, float* entry, bool inside) {
          if (j % 2 == 0 && inside) *reinterpret_cast<float2*>(entry) = {values[j], values[j + 1]};
        });
      } else {
        each(problem.dst, [&](int j, float* entry, bool inside) {
          if (inside) *entry = values[j];
        });
      }
      __syncwarp();
    }
  }

 protected:
  const Params& params_;
};

}  // namespace mm::sm90::bf16x3
