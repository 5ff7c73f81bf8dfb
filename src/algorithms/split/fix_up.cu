// After the product: add up a split k, supply the sums of short vectors, and either fix up the
// flagged entries singly or list them for the fallback.
#include <algorithm>

#include "algorithms/split/guard.cuh"
#include "algorithms/split/short_vectors.cuh"
#include "kernels/common/hi_lo.hpp"
#include "kernels/common/reducer.cuh"

namespace mm::split {
namespace {

constexpr int threads = 2 * Mask::side;

// Guards the totals of a split k, as the product's epilogue would have.
struct GuardedSink {
  using Sum = float;
  using Partial = float;
  static constexpr int length = 1;

  __device__ bool begin() const { return *cancelled == 0; }
  __device__ bool wants(std::int64_t, std::int64_t, std::int64_t) const { return true; }
  __device__ void store(int row, int col, int matrix, const Run<float, 1>& total) const {
    const float sum = total.at[0];
    const Scale row_scale = work.a.scales_of(matrix)[row];
    const Scale col_scale = work.b.scales_of(matrix)[col];
    const bool flagged = is_flagged(sum, row_scale, col_scale);
    if (flagged) flag(work.mask, {row, col / 32 * 32, matrix}, 1U << (col % 32));
    store_entry(problem, row, col, matrix, flagged ? 0 : unscaled(sum, row_scale, col_scale));
  }

  Problem problem;
  Workspace work;
  const std::uint32_t* cancelled;
};

// Takes the totals of a fallback that split k.
struct FallbackSink {
  using Sum = float;
  using Partial = float;
  static constexpr int length = 1;

  __device__ bool gave_up() const { return mask.verdict->gave_up != 0; }
  __device__ bool begin() const { return gave_up() || mask.verdict->gathers != 0; }
  __device__ bool wants(int row, int col, int matrix) const {
    return gave_up() || mask.has({row, col, matrix});
  }
  __device__ void store(int row, int col, int matrix, const Run<float, 1>& total) const {
    if (gave_up()) return store_entry(problem, row, col, matrix, total.at[0]);
    add_to(problem, {row, col, matrix}, total.at[0]);
  }

  Problem problem;
  Mask mask;
};

// The whole block forms one entry's sum, in a fixed order.
__device__ void fix_up_single(const Problem& problem, const Entry& entry) {
  const auto* a = static_cast<const float*>(problem.a.address(entry.row, 0, entry.matrix));
  const auto* b = static_cast<const float*>(problem.b.address(0, entry.col, entry.matrix));
  float sum = 0;
#pragma unroll 16
  for (int k = static_cast<int>(threadIdx.x); k < static_cast<int>(problem.k()); k += threads) {
    sum = fmaf(a[k * problem.a.col_stride], b[k * problem.b.row_stride], sum);
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  __shared__ float warp_sums[threads / 32];
  __syncthreads();  // The last entry's sums have been read.
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < threads / 32; ++warp) sum += warp_sums[warp];
  add_to(problem, entry, sum);
}

// By a warp, of which the lanes in `chosen` each add a vector. Whoever starts a tile's worth of the
// list announces it.
__device__ void append(const Mask& mask, const Strip& strip, std::uint32_t chosen, int vector) {
  if (chosen == 0) return;
  const unsigned lane = threadIdx.x % 32;
  const std::uint32_t start = lane == 0 ? atomicAdd(&mask.length(strip), __popc(chosen)) : 0;
  const int place = static_cast<int>(__shfl_sync(~0U, start, 0)) + __popc(chosen % (1U << lane));
  if ((chosen >> lane & 1U) == 0) return;
  mask.list(strip)[place] = vector;
  if (place % Mask::side == 0) mask.gathers[atomicAdd(&mask.verdict->gathers, 1)] = {strip, place};
}

// Covers a cell's flagged entries with few rows and columns. Rows with many are listed; the rest go
// by rows or by columns, whichever costs less. Gathering across an operand's lines costs more.
__device__ void list_cell(const Workspace& work, const Entry& corner) {
  constexpr int words = Mask::row_words;
  const Mask& mask = work.mask;
  const int own = static_cast<int>(threadIdx.x) % Mask::side;
  const bool has_row = threadIdx.x < Mask::side;  // The other threads have a column.
  const Entry start{corner.row + own, corner.col, corner.matrix};
  std::uint32_t bits[words] = {};
  if (has_row) *reinterpret_cast<uint4*>(bits) = reinterpret_cast<const uint4&>(mask.word(start));
  int flagged = 0;
  for (const std::uint32_t word : bits) flagged += __popc(word);
  const bool light = flagged > 0 && flagged < Mask::side / 4;

  __shared__ std::uint32_t columns[words];  // That light rows have flags in.
  __syncthreads();                          // The last cell's have been read.
  if (threadIdx.x < words) columns[threadIdx.x] = 0;
  const int light_rows = __syncthreads_count(light);
#pragma unroll
  for (int i = 0; i < words; ++i) {
    if (light && bits[i] != 0) atomicOr(&columns[i], bits[i]);
  }
  __syncthreads();
  int light_columns = 0;
  for (const std::uint32_t word : columns) light_columns += __popc(word);
  const bool by_rows =
      light_rows * (work.a.along_k ? 1 : 2) <= light_columns * (work.b.along_k ? 1 : 2);

  if (has_row) {
    const std::uint32_t chosen = __ballot_sync(~0U, flagged > 0 && (by_rows || !light));
    if (own % 32 == 0) mask.listed_word(start) = chosen;
    append(mask, {corner.matrix, corner.col / Mask::side, true}, chosen, start.row);
  } else if (!by_rows) {
    append(mask, {corner.matrix, corner.row / Mask::side, false}, columns[own / 32],
           corner.col + own);
  }
}

// A warp takes a run of a line at a time.
__device__ void copy_aligned(const Side& side) {
  constexpr int in_flight = 16;
  if (side.copy.data == nullptr) return;
  const View from = side.along_k ? side.vectors : side.vectors.transposed();
  const View to = side.along_k ? side.copy : side.copy.transposed();
  const std::int64_t runs = ceil_div(from.cols, 32 * in_flight);
  for (std::int64_t run = (blockIdx.x * threads + threadIdx.x) / 32;
       run < from.batch * from.rows * runs; run += gridDim.x * threads / 32) {
    const std::int64_t line = run / runs;
    const std::int64_t first = run % runs * 32 * in_flight + threadIdx.x % 32;
    const auto start = [&](const View& view) {
      return static_cast<float*>(view.data) +
             view.offset(line % from.rows, first, line / from.rows);
    };
    const auto left = static_cast<int>(from.cols - first);
    float values[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      values[i] = 32 * i < left ? start(from)[32 * i * from.col_stride] : 0;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (32 * i < left) start(to)[32 * i] = values[i];
    }
  }
}

__global__ void __launch_bounds__(threads, 4)
    fix_up(const __grid_constant__ Problem problem, const __grid_constant__ Workspace work) {
  follow_prerequisite();
  const Mask& mask = work.mask;
  const std::uint32_t flagged = mask.verdict->flagged;
  const bool has_short = work.findings->has_short_vectors != 0;
  if (mask.verdict->gave_up != 0) {
    copy_aligned(work.a);
    if (!work.shared) copy_aligned(work.b);
    return;
  }
  const bool singly = flagged <= mask.most_singles;
  for (unsigned i = blockIdx.x; singly && i < flagged; i += gridDim.x)
    fix_up_single(problem, mask.singles[i]);
  if (singly && !has_short) return;

  const unsigned each = mask.down * mask.across;
  for (unsigned cell = blockIdx.x; cell < problem.batch() * each; cell += gridDim.x) {
    const Entry corner{static_cast<int>(cell % each / mask.across) * Mask::side,
                       static_cast<int>(cell % mask.across) * Mask::side,
                       static_cast<int>(cell / each)};
    if (!singly) list_cell(work, corner);
    if (has_short && problem.needed.meets(corner.row, corner.col, Mask::side, Mask::side))
      add_short_sums(problem, work, corner);
  }
}

const Workspace& workspace_of(const Launch& launch) {
  return *std::any_cast<const Workspace*>(launch.fused.epilogue);
}

}  // namespace

void launch_guarded_reducer(const Problem& problem, const SplitK& split, const Launch& launch) {
  const HiLoFlags& flags = *std::any_cast<const HiLoFlags*>(launch.fused.mainloop);
  launch_reducer_into(GuardedSink{problem, workspace_of(launch), flags.cancelled}, split.partials,
                      split.slices, launch.stream);
}

// There is usually nothing to do, and one wave of blocks finds that out soonest.
void launch_fallback_reducer(const Problem& problem, const SplitK& split, const Launch& launch) {
  launch_reducer_into(FallbackSink{problem, workspace_of(launch).mask}, split.partials,
                      split.slices, launch.stream, 4 * launch.gpu.processors);
}

void launch_fix_up(const Problem& problem, const Workspace& work, const Launch& launch) {
  launch_dependent(fix_up, 4 * launch.gpu.processors, threads, 0, launch, problem, work);
}

}  // namespace mm::split
