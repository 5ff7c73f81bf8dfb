// Splits both operands into planes, keeping their order in memory. A vector's largest entry must be
// known before any of it can be split, so each slab is read twice, by two blocks of one launch. The
// second follows closely enough behind the first to find its slab still in the L2 cache.
#include <cuda_fp16.h>

#include <algorithm>
#include <cuda/atomic>

#include "algorithms/split/guard.cuh"
#include "algorithms/split/spot.cuh"
#include "kernels/common/dependent_launch.cuh"
#include "kernels/common/hi_lo.hpp"

namespace mm::split {
namespace {

constexpr int warps = 8;
constexpr int threads = 32 * warps;
constexpr int reads = 8;         // Quads of entries that a thread has in flight.
constexpr int read_width = 128;  // Entries of a line that a warp reads at once.

// One operand, in slabs of 8192 entries. Where lines are vectors, a warp takes 1024 entries of one
// line. Otherwise it takes 128 vectors on 8 lines, and the block on 64. The slabs that cover one
// group of vectors are numbered in a row.
struct Sweep {
  Side side;
  View lines;
  bool by_quads;  // Whether four neighbours can be read as one.
  unsigned group_slabs;
  unsigned groups;  // In each matrix.
  unsigned slabs;

  explicit Sweep(const Side& given)
      : side(given),
        lines(side.along_k ? side.vectors : side.vectors.transposed()),
        by_quads(lines.col_stride == 1 && lines.row_stride % 4 == 0 &&
                 lines.batch_stride % 4 == 0 &&
                 reinterpret_cast<std::uintptr_t>(lines.data) % 16 == 0),
        group_slabs(static_cast<unsigned>(
            ceil_div(side.vectors.cols, reads * (side.along_k ? read_width : warps)))),
        groups(
            static_cast<unsigned>(ceil_div(side.vectors.rows, side.along_k ? warps : read_width))),
        slabs(group_slabs * groups * static_cast<unsigned>(lines.batch)) {}

  [[nodiscard]] __device__ std::uint32_t* measured(unsigned slab) const {
    return side.measured + slab / group_slabs;
  }
};
static_assert(warps >= smallest_group);

// A thread's entries of a slab; those outside the operand are 0.
template <bool along_k, bool last_use>
struct Share {
  __device__ Share(const Sweep& sweep, unsigned slab) {
    const int warp = static_cast<int>(threadIdx.x / 32);
    const auto group = static_cast<int>(slab / sweep.group_slabs % sweep.groups);
    const auto depth = static_cast<int>(slab % sweep.group_slabs);
    matrix = static_cast<int>(slab / sweep.group_slabs / sweep.groups);
    first_line = along_k ? group * warps + warp : (depth * warps + warp) * reads;
    first_place =
        (along_k ? depth * reads : group) * read_width + static_cast<int>(threadIdx.x % 32) * 4;
    const View& lines = sweep.lines;
    const float* first =
        static_cast<const float*>(lines.data) + lines.offset(first_line, first_place, matrix);
    const std::int64_t step = along_k ? read_width * lines.col_stride : lines.row_stride;
    const bool whole =
        sweep.by_quads && line(reads - 1) < lines.rows && place(reads - 1) + 4 <= lines.cols;
    if (whole) {
#pragma unroll
      for (int i = 0; i < reads; ++i) {
        const auto* quad = reinterpret_cast<const float4*>(first + i * step);
        *reinterpret_cast<float4*>(value[i]) = last_use ? __ldcs(quad) : __ldcg(quad);
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < reads; ++i, first += step) {
      const int inside =
          line(i) < static_cast<int>(lines.rows) ? static_cast<int>(lines.cols) - place(i) : 0;
      const float* from = first;
#pragma unroll
      for (int e = 0; e < 4; ++e, from += lines.col_stride) value[i][e] = e < inside ? *from : 0;
    }
  }

  __device__ int line(int i) const { return first_line + (along_k ? 0 : i); }
  __device__ int place(int i) const { return first_place + (along_k ? i * read_width : 0); }

  // The vector that holds the first entry of each quad.
  __device__ int first_vector() const { return along_k ? first_line : first_place; }

  int matrix;
  int first_line;
  int first_place;
  alignas(16) float value[reads][4];
};

template <bool along_k>
__device__ void measure_slab(const Sweep& sweep, unsigned slab) {
  const Share<along_k, false> share(sweep, slab);
  std::uint32_t largest[4] = {};
  std::uint32_t nonzeros[4] = {};
#pragma unroll
  for (int i = 0; i < 4 * reads; ++i) {
    const std::uint32_t bits = magnitude_bits(share.value[i / 4][i % 4]);
    const int e = along_k ? 0 : i % 4;
    largest[e] = max(largest[e], bits);
    nonzeros[e] += min(bits, 1U);
  }

  int vector = share.first_vector();
  bool reports = false;
  if constexpr (along_k) {
    largest[0] = __reduce_max_sync(~0U, largest[0]);
    nonzeros[0] = __reduce_add_sync(~0U, nonzeros[0]);
    reports = threadIdx.x % 32 == 0;
  } else {
    // A thread for each of the slab's vectors gathers what all the warps found.
    __shared__ alignas(16) std::uint32_t found[2][warps][read_width];
    const int place = static_cast<int>(threadIdx.x % 32) * 4;
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      found[0][threadIdx.x / 32][place + e] = largest[e];
      found[1][threadIdx.x / 32][place + e] = nonzeros[e];
    }
    __syncthreads();
    reports = threadIdx.x < read_width;
    vector += static_cast<int>(threadIdx.x) - place;
    largest[0] = nonzeros[0] = 0;
    for (int warp = 0; reports && warp < warps; ++warp) {
      largest[0] = max(largest[0], found[0][warp][threadIdx.x]);
      nonzeros[0] += found[1][warp][threadIdx.x];
    }
  }
  const Side& side = sweep.side;
  if (reports && vector < side.vectors.rows) {
    const std::int64_t tally = side.tally_of(vector, share.matrix);
    atomicMax(&side.tallies.largest[tally], largest[0]);
    atomicAdd(&side.tallies.nonzeros[tally], min(nonzeros[0], few_terms + 1));
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    cuda::atomic_ref<std::uint32_t, cuda::thread_scope_device>(*sweep.measured(slab))
        .fetch_add(1, cuda::memory_order_release);
  }
}

struct Measured {
  std::uint32_t largest = 0;
  bool aside = false;
};

__device__ Measured measured(const Side& side, int vector, int matrix, int planes) {
  if (vector >= side.vectors.rows) return {};
  const std::int64_t tally = side.tally_of(vector, matrix);
  const std::uint32_t largest = __ldcg(&side.tallies.largest[tally]);
  return {largest, is_set_aside(largest, __ldcg(&side.tallies.nonzeros[tally]), planes)};
}

// Notes where the terms are of those of the thread's vectors that are set aside. That is rare, so
// it reads its share again and keeps no registers from the split.
template <bool along_k>
__device__ __noinline__ void note_terms(const Sweep& sweep, unsigned slab, int planes) {
  constexpr int vectors = along_k ? 1 : 4;
  const Share<along_k, true> share(sweep, slab);
  const Side& side = sweep.side;
  std::uint32_t least[vectors];  // The bits of a term's magnitude.
#pragma unroll
  for (int e = 0; e < vectors; ++e) {
    const auto [largest, aside] = measured(side, share.first_vector() + e, share.matrix, planes);
    least[e] = !aside ? ~0U : largest == infinity_bits ? infinity_bits : 1;
  }
  std::uint32_t found = 0;
#pragma unroll
  for (int i = 0; i < 4 * reads; ++i) {
    if (magnitude_bits(share.value[i / 4][i % 4]) >= least[i % vectors]) found |= 1U << i;
  }
  for (; found != 0; found &= found - 1) {
    const int i = __ffs(static_cast<int>(found)) - 1;
    const std::int64_t tally = side.tally_of(share.first_vector() + i % vectors, share.matrix);
    if (__ldcg(&side.tallies.terms[tally]) > few_terms) continue;
    if (const std::uint32_t slot = atomicAdd(&side.tallies.terms[tally], 1); slot < few_terms) {
      side.tallies.places[tally * few_terms + slot] =
          along_k ? share.place(i / 4) + i % 4 : share.line(i / 4);
    }
  }
}

template <bool along_k, Parts parts>
__device__ void split_slab(const Sweep& sweep, unsigned slab, std::uint32_t& has_lo) {
  constexpr int planes = parts == Parts::hi ? 1 : 2;
  constexpr float factor = parts == Parts::hi_scaled_lo ? lo_scale : 1;
  constexpr int vectors = along_k ? 1 : 4;
  const Share<along_k, true> share(sweep, slab);
  // Where the warps share vectors, they gather their losses and norms here.
  __shared__ std::uint32_t gathered[2][read_width];
  static_assert(threads == 2 * read_width);
  const int own = static_cast<int>(threadIdx.x % 32) * 4;
  if constexpr (!along_k) gathered[threadIdx.x / read_width][threadIdx.x % read_width] = 0;
  if (threadIdx.x == 0) {
    const cuda::atomic_ref<std::uint32_t, cuda::thread_scope_device> slabs(*sweep.measured(slab));
    while (slabs.load(cuda::memory_order_acquire) < sweep.group_slabs) __nanosleep(100);
  }
  __syncthreads();
  const Side& side = sweep.side;
  const auto tally = [&] { return side.tally_of(share.first_vector(), share.matrix); };
  float scale[vectors];
  float norm[vectors] = {};
  std::uint32_t lost[vectors] = {};
#pragma unroll
  for (int e = 0; e < vectors; ++e) {
    const auto [largest, aside] = measured(side, share.first_vector() + e, share.matrix, planes);
    scale[e] = aside ? 0 : scale_of(largest);
  }

  const View& to = side.planes;
  __half* out = static_cast<__half*>(to.data) +
                to.offset(share.first_line, share.first_place, share.matrix * planes);
  std::uint32_t lo_bits = 0;
#pragma unroll
  for (int i = 0; i < reads; ++i) {
    const float* x = share.value[i];
    float scaled[4];
    float left[4];
    alignas(8) __half2 plane[planes][2];
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      left[e] = scaled[e] = scale[e % vectors] != 0 ? __fmul_rn(x[e], scale[e % vectors]) : 0;
      norm[e % vectors] += fabsf(scaled[e]);
    }
#pragma unroll
    for (int p = 0; p < 2 * planes; ++p) {
      float* pair = &left[p % 2 * 2];
      const __half2 rounded = plane[p / 2][p % 2] = __floats2half2_rn(pair[0], pair[1]);
      pair[0] = (pair[0] - __low2float(rounded)) * factor;
      pair[1] = (pair[1] - __high2float(rounded)) * factor;
      if (p >= 2) lo_bits |= *reinterpret_cast<const std::uint32_t*>(&rounded);
    }
    if (fminf(fminf(fabsf(scaled[0]), fabsf(scaled[1])),
              fminf(fabsf(scaled[2]), fabsf(scaled[3]))) < losses_of(parts).tiny) {
#pragma unroll
      for (int e = 0; e < 4; ++e) lost[e % vectors] += x[e] != 0 ? loss_of(scaled[e], parts) : 0;
    }
    // A line of planes is padded, so a quad that starts inside it fits.
    if (share.line(i) >= static_cast<int>(to.rows) || share.place(i) >= static_cast<int>(to.cols))
      continue;
#pragma unroll
    for (int p = 0; p < planes; ++p) {
      auto* quad = reinterpret_cast<uint2*>(out + p * to.batch_stride +
                                            i * (along_k ? read_width : to.row_stride));
      __stcs(quad, *reinterpret_cast<const uint2*>(plane[p]));
    }
  }

  if constexpr (!along_k) {
#pragma unroll
    for (int e = 0; e < vectors; ++e) {
      if (lost[e] != 0) atomicAdd(&gathered[0][own + e], lost[e]);
      atomicAdd(&gathered[1][own + e], __float2uint_ru(norm[e]));
    }
  }
  if (__syncthreads_or(static_cast<int>(lo_bits & 0x7fff7fffU)) != 0 && threadIdx.x == 0) {
    has_lo = 1;
  }
  // Vectors past the edge have nothing to add.
  if constexpr (along_k) {
    const std::uint32_t loss = __reduce_add_sync(~0U, lost[0]);
    const std::uint32_t total = __reduce_add_sync(~0U, __float2uint_ru(norm[0]));
    if (own == 0 && loss != 0) atomicAdd(&side.tallies.lost[tally()], loss);
    if (own == 0 && total != 0) atomicAdd(&side.tallies.norm[tally()], total);
  } else {
    const int place = static_cast<int>(threadIdx.x % read_width);
    const std::uint32_t amount = gathered[threadIdx.x / read_width][place];
    auto* totals = threadIdx.x < read_width ? side.tallies.lost : side.tallies.norm;
    if (amount != 0) atomicAdd(&totals[tally() - own + place], amount);
  }
  bool any_aside = false;
  for (const float each : scale) any_aside |= each == 0;
  if (any_aside) note_terms<along_k>(sweep, slab, planes);
}

template <Parts parts>
__device__ void split_slab_as(const Sweep& sweep, unsigned slab, std::uint32_t& has_lo) {
  if (sweep.side.along_k) return split_slab<true, parts>(sweep, slab, has_lo);
  split_slab<false, parts>(sweep, slab, has_lo);
}

struct Sweeps {
  Sweep of[2];
};

__global__ void __launch_bounds__(threads) clear(uint4* memory, std::int64_t count) {
  follow_prerequisite();
  const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  for (std::int64_t i = index; i < count; i += std::int64_t{gridDim.x} * threads) memory[i] = {};
}

// After a block for each spot, the first `lead` measure, then the two kinds alternate, and the
// last `lead` work. A split waits only for blocks before it in the grid, which have started already
// and wait for nothing.
__global__ void __launch_bounds__(threads, 3)
    measure_and_split(const __grid_constant__ Sweeps sweeps, unsigned lead, std::int64_t batch,
                      const __grid_constant__ Workspace work) {
  follow_prerequisite();
  Findings* findings = work.findings;
  if (blockIdx.x < spots) {
    return Spot(sweeps.of[0].side, sweeps.of[1].side, batch)
        .form_sums<threads>(findings->spot_sums[blockIdx.x]);
  }
  const unsigned block = blockIdx.x - spots;
  const unsigned slabs = (gridDim.x - spots) / 2;
  const unsigned since = block - lead;
  const bool alternating = block >= lead && since < 2 * (slabs - lead);
  const bool splits = alternating ? since % 2 == 1 : block >= lead;
  const unsigned index =
      alternating ? since / 2 + (splits ? 0 : lead) : block - (splits ? slabs : 0);

  const int operand = index < sweeps.of[0].slabs ? 0 : 1;
  const Sweep& sweep = sweeps.of[operand];
  const unsigned slab = index - operand * sweeps.of[0].slabs;
  if (!splits) {
    sweep.side.along_k ? measure_slab<true>(sweep, slab) : measure_slab<false>(sweep, slab);
    return;
  }
  std::uint32_t& has_lo = findings->has_lo[operand];
  switch (work.parts()) {
    case Parts::hi: return split_slab_as<Parts::hi>(sweep, slab, has_lo);
    case Parts::hi_lo: return split_slab_as<Parts::hi_lo>(sweep, slab, has_lo);
    case Parts::hi_scaled_lo: return split_slab_as<Parts::hi_scaled_lo>(sweep, slab, has_lo);
  }
}

}  // namespace

void launch_clear(const Workspace& work, const Launch& launch) {
  const std::int64_t quads = work.cleared_bytes / 16;
  const auto clearing = std::min<std::int64_t>(ceil_div(quads, threads), 8 * launch.gpu.processors);
  launch_dependent(clear, static_cast<unsigned>(clearing), threads, 0, launch,
                   reinterpret_cast<uint4*>(work.findings), quads);
}

void launch_split(const Problem& problem, const Workspace& work, const Launch& launch) {
  const Sweeps sweeps{{Sweep(work.a), Sweep(work.b)}};
  const unsigned slabs = sweeps.of[0].slabs + (work.shared ? 0 : sweeps.of[1].slabs);
  // A whole group, and then as many slabs as are being read at one time.
  const unsigned lead =
      std::min(slabs, std::max(sweeps.of[0].group_slabs, sweeps.of[1].group_slabs) +
                          2 * static_cast<unsigned>(launch.gpu.processors));
  launch_dependent(measure_and_split, spots + 2 * slabs, threads, 0, launch, sweeps, lead,
                   problem.batch(), work);
}

}  // namespace mm::split
