#include "ops/overflow/count.hpp"

#include "kernels/passes/entrywise.cuh"

namespace mm {
namespace {

using namespace entrywise;

// Atomics are slow, so each warp has at most two, and none if all that it saw is finite.
template <class Value>
__global__ void __launch_bounds__(threads)
    count_entries(View matrix, NonFinite* total, Tiling tiling) {
  follow_prerequisite();
  unsigned long long entries = 0;
  unsigned long long infinite = 0;
  for_each_stored(matrix, tiling, [&](std::int64_t row, std::int64_t col) {
    const Pair x = to_pair(read<Value>(matrix, row, col));
    entries += isfinite(x.real) && isfinite(x.imag) ? 0 : 1;
    infinite += isinf(x.real) || isinf(x.imag) ? 1 : 0;
  });
  for (int half = 16; half > 0; half /= 2) {
    entries += __shfl_down_sync(~0U, entries, half);
    infinite += __shfl_down_sync(~0U, infinite, half);
  }
  if (threadIdx.x % 32 != 0 || entries == 0) return;
  atomicAdd(reinterpret_cast<unsigned long long*>(&total->entries), entries);
  atomicAdd(reinterpret_cast<unsigned long long*>(&total->infinite), infinite);
}

}  // namespace

void CountNonFinite::launch(cudaStream_t stream) const {
  if (matrix.empty()) return;
  const Tiling tiling = tiling_for(matrix, matrix);
  auto* kernel = is_complex(matrix.type) ? count_entries<Pair> : count_entries<double>;
  launch_dependent(kernel, std::min(tiling.grid(), 1U << 14U), threads, 0, stream, matrix, total,
                   tiling);
}

}  // namespace mm
