#include "stream/execute/unpack.hpp"

#include "kernels/passes/entrywise.cuh"

namespace mm {
namespace {

using namespace entrywise;

__global__ void __launch_bounds__(threads) unpack_calls(UnpackCalls unpack, Tiling tiling) {
  follow_prerequisite();
  for_each_stored(unpack.lines, tiling, [&](std::int64_t row, std::int64_t col) {
    write(unpack.lines, row, col, unpack.entry(row, col));
  });
}

}  // namespace

void UnpackCalls::launch(cudaStream_t stream) const {
  const Tiling tiling = tiling_for(lines, lines);
  launch_dependent(unpack_calls, tiling.grid(), threads, 0, stream, *this, tiling);
}

}  // namespace mm
