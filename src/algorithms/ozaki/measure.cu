// The passes that measure A and B and write their magnitudes, and the decisions that follow.
#include <cuda_fp16.h>

#include "algorithms/ozaki/bytes.cuh"
#include "algorithms/ozaki/share.cuh"
#include "kernels/common/dependent_launch.cuh"

namespace mm::ozaki {
namespace {

template <int parts>
__device__ const auto gpu_bases = bases<parts>[0];
template <int parts>
__device__ const auto gpu_radices = radices<parts>;

constexpr int warp_vectors = GroupShare::warp_vectors;
constexpr int lane_terms = group / 4;
constexpr int measuring_warps = 8;

__device__ void record(const Tally& tally, const Side& side, std::int64_t vector, int which,
                       Findings& findings) {
  side.norms[vector] = tally.in_range() || isnan(tally.sum) ? tally.norm() : 0;
  const Weights weights = side.weights[vector] = weights_of(tally);
  side.gauges[vector] = {tally.byte_factor(),
                         side.parts() == 1 ? Measure::only : findings.measure_of(tally, which)};
  if (which == 0 && side.parts() == 2 && tally.has_one_part()) findings.row_has_one_part = 1;
  if (!tally.in_range()) {
    findings.out_of_range = 1;
    return;
  }
  Needs& needs = findings.needs[which];
  if (weights.rounded > 0) {
    atomicAdd(&needs.rounded, 1);
    atomicAdd(&needs.peaks, peak_of(weights));
  }
  atomicMax(reinterpret_cast<long long*>(&needs.exact_reach),
            __double_as_longlong(tally.exact_reach()));
  atomicMax(reinterpret_cast<long long*>(&needs.unevenness),
            __double_as_longlong(tally.unevenness(side.parts() * side.vectors.cols)));
  atomicMax(&needs.nonzeros, static_cast<std::uint32_t>(tally.nonzeros));
}

// A block has 8 vectors to itself, so their sums are formed in a fixed order.
template <int parts, bool balances>
__device__ __forceinline__ void measure_block(const Strip& whole, unsigned blocks_of_a) {
  __shared__ Tally tallies[warp_vectors][4 * measuring_warps + 1];
  const int which = blockIdx.x < blocks_of_a ? 0 : 1;
  const Side& side = which == 0 ? whole.a : whole.b;
  const int warp = static_cast<int>(threadIdx.x / 32);
  const int own = static_cast<int>(threadIdx.x % 32 / 4);
  const std::int64_t first = std::int64_t{blockIdx.x - which * blocks_of_a} * warp_vectors;

  GroupShare share{first + own, warp * group};
  double terms[lane_terms][parts];
  Tally tally;
  for (; share.first_term < side.vectors.cols; share.first_term += measuring_warps * group) {
    share.read(side, balances, terms);
#pragma unroll
    for (int i = 0; i < lane_terms * parts; ++i) tally.add(terms[i / parts][i % parts], i % parts);
  }
  tallies[own][4 * warp + threadIdx.x % 4] = tally;
  __syncthreads();
  for (int half = 2 * measuring_warps; half > 0; half /= 2) {
    Tally* mine = &tallies[own][4 * warp + threadIdx.x % 4];
    if (mine < tallies[own] + half) mine->add(mine[half]);
    __syncthreads();
  }
  if (threadIdx.x < warp_vectors && first + threadIdx.x < side.vectors.rows)
    record(tallies[threadIdx.x][0], side, first + threadIdx.x, which, *whole.findings);
}

template <int parts>
__global__ void __launch_bounds__(32 * measuring_warps, 4 - parts)
    measure_vectors(const __grid_constant__ Strip whole, unsigned blocks_of_a) {
  follow_prerequisite();
  if (whole.findings->is_hopeless()) return;
  if (whole.findings->balances()) return measure_block<parts, true>(whole, blocks_of_a);
  measure_block<parts, false>(whole, blocks_of_a);
}

template <int parts>
__global__ void propose(Findings* findings, std::int64_t k, bool wide) {
  follow_prerequisite();
  // In registers, since each step would otherwise wait for the last to reach memory.
  Findings own = *findings;
  own.propose(parts * k, gpu_bases<parts>.data(),
              {gpu_radices<parts>.data(), wide ? gpu_radices<parts>.size() : 0});
  *findings = own;
}

// The blocks are those that measured, but go backwards, to start on what is still in the L2 cache.
template <int parts>
__global__ void __launch_bounds__(32 * measuring_warps, 4 - parts)
    write_magnitudes(const __grid_constant__ Strip whole, unsigned blocks_of_a) {
  follow_prerequisite();
  if (!whole.findings->wants_guard()) return;
  const unsigned block = gridDim.x - 1 - blockIdx.x;
  const Side& side = block < blocks_of_a ? whole.a : whole.b;
  GroupShare share{std::int64_t{block < blocks_of_a ? block : block - blocks_of_a} * warp_vectors +
                       threadIdx.x % 32 / 4,
                   static_cast<int>(threadIdx.x / 32) * group};
  if (share.vector >= side.vectors.rows) return;
  const Gauge gauge = side.gauges[share.vector];
  const bool balances = whole.findings->balances();
  for (; share.first_term < side.vectors.cols; share.first_term += measuring_warps * group) {
    double terms[lane_terms][parts];
    share.read(side, balances, terms);
    *reinterpret_cast<uint4*>(share.bytes(side.planes)) = pack_bytes([&](int i) {
      const double size = parts == 1 ? fabs(terms[i][0])
                                     : measured(gauge.measure, terms[i][0], terms[i][parts - 1]);
      // e5m2 is the upper half of f16. With an Inf or a NaN the factor is 0, and fmaxf drops the
      // NaN.
      const __half rounded = __float2half_rz(fmaxf(__double2float_rz(size * gauge.factor), 0));
      return std::uint32_t{__half_as_ushort(rounded)} >> 8U;
    });
  }
}

__global__ void decide(Findings* findings, Costs costs) {
  follow_prerequisite();
  findings->decide(costs);
}

}  // namespace

void launch_measure(const Strip& whole, cudaStream_t stream) {
  const auto blocks = [](const Side& side) {
    return static_cast<unsigned>(ceil_div(side.vectors.rows, warp_vectors));
  };
  const auto launch = [&](auto kernel, unsigned of_a, unsigned of_b) {
    launch_dependent(kernel, of_a + of_b, 32 * measuring_warps, 0, stream, whole, of_a);
  };
  if (whole.a.parts() == 1) {
    launch(measure_vectors<1>, blocks(whole.a), blocks(whole.b));
  } else {
    // How B is measured depends on what is found in A.
    launch(measure_vectors<2>, blocks(whole.a), 0);
    launch(measure_vectors<2>, 0, blocks(whole.b));
  }
  launch_dependent(whole.a.parts() == 1 ? propose<1> : propose<2>, 1, 1, 0, stream, whole.findings,
                   whole.a.vectors.cols, whole.wide);
  launch(whole.a.parts() == 1 ? write_magnitudes<1> : write_magnitudes<2>, blocks(whole.a),
         blocks(whole.b));
}

void launch_decide(const Strip& whole, const Costs& costs, cudaStream_t stream) {
  launch_dependent(decide, 1, 1, 0, stream, whole.findings, costs);
}

}  // namespace mm::ozaki
