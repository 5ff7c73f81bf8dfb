#include "stream/execute/blend.hpp"

#include "kernels/passes/entrywise.cuh"

namespace mm {
namespace {

using namespace entrywise;

template <class Value>
__global__ void __launch_bounds__(threads) blend_entries(Blend blend, Tiling tiling) {
  follow_prerequisite();
  for_each_stored(blend.dst, tiling, [&](std::int64_t row, std::int64_t col) {
    const Value added = blend.beta == 0 ? Value{} : read<Value>(blend.addend, row, col);
    write(blend.dst, row, col, blend.entry(read<Value>(blend.sums, row, col), added));
  });
}

}  // namespace

void Blend::launch(cudaStream_t stream) const {
  if (dst.empty()) return;
  const Tiling tiling = tiling_for(dst, sums);
  auto* kernel = is_integer(dst.type)   ? blend_entries<std::int64_t>
                 : is_complex(dst.type) ? blend_entries<Pair>
                                        : blend_entries<double>;
  launch_dependent(kernel, tiling.grid(), threads, 0, stream, *this, tiling);
}

}  // namespace mm
