// The end of a product that was split along k.
#include "kernels/fma/output.cuh"
#include "kernels/overlapped.cuh"
#include "kernels/tiling.cuh"

namespace mm::fma {
namespace {

constexpr int threads = 256;
constexpr int resident = 4;

__global__ void __launch_bounds__(threads, resident)
    sum_parts(View sums, int parts, Output output, Selection selection, Tiling tiling) {
  follow_previous_kernel();
  const Duty duty = read_duty(selection);
  if (duty == Duty::none) return;
  tiling.for_each_entry<1>(output.dst,
                           [&](std::int64_t row, std::int64_t col, std::int64_t matrix) {
                             if (duty == Duty::selected && !is_owed(selection, row, col, matrix))
                               return;
                             const float* first = entry(sums, row, col, matrix * parts);
                             float sum = 0;
#pragma unroll 16
                             for (int part = 0; part < parts; ++part)
                               sum += first[part * sums.batch_stride];
                             if (duty == Duty::all) {
                               write_entry(output, row, col, matrix, sum);
                             } else {
                               *entry(output.dst, row, col, matrix) += output.alpha * sum;
                             }
                           });
}

}  // namespace

void launch_sum(const View& sums, int parts, const Output& output, const Selection& selection,
                const Launch& launch) {
  const Tiling tiling = Tiling::fitted(output.dst, threads, threads);
  launch_overlapped(sum_parts, grid_for(tiling.count(), resident, selection, launch.gpu), threads,
                    0, launch, sums, parts, output, selection, tiling);
}

}  // namespace mm::fma
