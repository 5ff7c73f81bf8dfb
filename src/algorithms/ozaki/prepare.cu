// The passes that read A and B.
#include <cuda_fp16.h>

#include <algorithm>

#include "algorithms/ozaki/bytes.cuh"
#include "algorithms/ozaki/ozaki.hpp"
#include "kernels/common/dependent_launch.cuh"

namespace mm::ozaki {
namespace {

template <int parts>
__constant__ const auto gpu_moduli = moduli<parts>;
template <int parts>
__device__ const auto gpu_bases = bases<parts>[0];
template <int parts>
__device__ const auto gpu_radices = radices<parts>;

// A warp takes a group of terms from each of 8 vectors, and a lane every fourth of one vector's.
// Its loads and its stores then cover whole sectors, whichever way the operand runs.
constexpr int warp_vectors = 8;
constexpr int lane_terms = group / 4;

struct Share {
  std::int64_t vector;
  int first_term;  // Of the group.

  template <int parts>
  __device__ __forceinline__ void read(const Side& side, bool balances,
                                       double (&terms)[lane_terms][parts]) const {
    const View& vectors = side.vectors;
    const int first = first_term + static_cast<int>(threadIdx.x % 4);
    const int count = vector < vectors.rows ? static_cast<int>(vectors.cols) - first : 0;
    const double* from =
        static_cast<const double*>(vectors.data) + parts * vectors.offset(vector, first);
#pragma unroll
    for (int i = 0; i < lane_terms; ++i, from += 4 * parts * vectors.col_stride) {
#pragma unroll
      for (int part = 0; part < parts; ++part) terms[i][part] = 4 * i < count ? from[part] : 0;
    }
    if (!balances) return;
#pragma unroll
    for (int i = 0; i < lane_terms; ++i) {
      const double factor = 4 * i < count ? side.balance[first + 4 * i] : 0;
      for (double& part : terms[i]) part = balanced(part, factor);
    }
  }

  __device__ uint4* bytes(const View& planes) const {
    return reinterpret_cast<uint4*>(static_cast<char*>(planes.data) +
                                    planes.offset(vector, first_term)) +
           threadIdx.x % 4;
  }
};

constexpr int measuring_warps = 8;

__device__ void record(const Tally& tally, const Side& side, std::int64_t vector, int which,
                       Findings& findings) {
  side.norms[vector] = tally.in_range() || isnan(tally.sum) ? tally.norm() : 0;
  const Weights weights = side.weights[vector] = weights_of(tally);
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
  atomicMax(&needs.nonzeros, static_cast<std::uint32_t>(tally.nonzeros));
}

// A block has 8 vectors to itself, so their sums are formed in a fixed order.
template <int parts, bool balances>
__device__ __forceinline__ void measure_block(const Strip& whole, unsigned blocks_of_a) {
  __shared__ Tally tallies[warp_vectors][4 * measuring_warps + 1];
  __shared__ double factors[warp_vectors];
  __shared__ Measure measures[warp_vectors];
  const int which = blockIdx.x < blocks_of_a ? 0 : 1;
  const Side& side = which == 0 ? whole.a : whole.b;
  const int warp = static_cast<int>(threadIdx.x / 32);
  const int own = static_cast<int>(threadIdx.x % 32 / 4);
  const std::int64_t first = std::int64_t{blockIdx.x - which * blocks_of_a} * warp_vectors;

  Share share{first + own, warp * group};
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
  if (threadIdx.x < warp_vectors) {
    const Tally& total = tallies[threadIdx.x][0];
    const Measure measure = parts == 1 ? Measure::only : whole.findings->measure_of(total, which);
    measures[threadIdx.x] = measure;
    factors[threadIdx.x] = total.byte_factor();
    if (first + threadIdx.x < side.vectors.rows) {
      record(total, side, first + threadIdx.x, which, *whole.findings);
    }
  }
  __syncthreads();

  // Backwards, to start on what is still in the L2 cache.
  if (share.vector >= side.vectors.rows) return;
  const double factor = factors[own];
  const Measure measure = measures[own];
  while ((share.first_term -= measuring_warps * group) >= 0) {
    share.read(side, balances, terms);
    *share.bytes(side.planes) = pack_bytes([&](int i) {
      const double size =
          parts == 1 ? fabs(terms[i][0]) : measured(measure, terms[i][0], terms[i][parts - 1]);
      // e5m2 is the upper half of f16. With an Inf or a NaN the factor is 0, and fmaxf drops the
      // NaN.
      const __half rounded = __float2half_rz(fmaxf(__double2float_rz(size * factor), 0));
      return std::uint32_t{__half_as_ushort(rounded)} >> 8U;
    });
  }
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

__global__ void decide(Findings* findings, Costs costs) {
  follow_prerequisite();
  findings->decide(costs);
}

// A piece is two groups of terms from each of 16 vectors.
constexpr int splitting_threads = 128;
constexpr int vectors_to_split = splitting_threads / 64 * warp_vectors;

template <int parts, bool wide>
__device__ __forceinline__ void split_piece(const Side& side, int which, const Findings* findings,
                                            unsigned piece, unsigned across) {
  const Share share{std::int64_t{piece / across} * vectors_to_split +
                        threadIdx.x / 64 * warp_vectors + threadIdx.x % 32 / 4,
                    static_cast<int>(piece % across * 2 + threadIdx.x / 32 % 2) * group};
  if (share.vector >= side.vectors.rows || share.first_term >= side.vectors.cols) return;
  double terms[lane_terms][parts];
  share.read(side, findings->balances(), terms);
  const double norm = side.norms[share.vector];
  const double scale = findings->scale_of(which, norm, side.weights[share.vector]);
  if (share.first_term == 0 && threadIdx.x % 4 == 0)
    side.unscales[share.vector] = isnan(norm) ? norm : 1 / scale;
  WideFactor integers[lane_terms][parts];
#pragma unroll
  for (int i = 0; i < lane_terms * parts; ++i) {
    const double factor = i % parts == 1 && side.vectors.conjugate ? -scale : scale;
    const double scaled = terms[i / parts][i % parts] * factor;
    integers[i / parts][i % parts] =
        wide ? WideFactor::of(scaled) : WideFactor{__double2ll_rn(scaled), 0};
  }

  const int count = findings->count;
  uint4* to = share.bytes(side.planes);
#pragma unroll 1
  for (int index = 0; index < count; ++index) {
    const Modulus& modulus = gpu_moduli<parts>[index];
    std::uint32_t words[parts][4];
#pragma unroll
    for (int word = 0; word < 4 * parts; ++word) {
      words[word % parts][word / parts] =
          0x80808080 ^ pack_word(word / parts * 4, [&](int i) {
            std::uint32_t real = modulus.shifted(integers[i][0].low);
            std::uint32_t imag = parts == 2 ? modulus.turned(integers[i][parts - 1].low) : 0;
            if constexpr (wide) {
              const Radix& radix = gpu_radices<parts>[index];
              real += radix.high(integers[i][0].high);
              imag += parts == 2 ? radix.high_turned(integers[i][parts - 1].high) : 0;
            }
            return word % parts == 0 ? modulus.reduce(real + imag)
                                     : modulus.residue_of_sum(real - imag);
          });
    }
#pragma unroll
    for (const auto& four : words) {
      *to = {four[0], four[1], four[2], four[3]};
      to += side.planes.batch_stride / 16;
    }
  }
}

template <int parts, bool wide>
__global__ void __launch_bounds__(splitting_threads, (wide ? 4 : 6) / parts)
    split_vectors(const __grid_constant__ Side side, int which, const Findings* findings,
                  unsigned across, unsigned pieces) {
  follow_prerequisite();
  if (findings->count_if(wide) == 0) return;
#pragma unroll 1
  for (unsigned i = 0; i < pieces; ++i)
    split_piece<parts, wide>(side, which, findings, blockIdx.x * pieces + i, across);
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
}

void launch_decide(const Strip& whole, const Costs& costs, cudaStream_t stream) {
  launch_dependent(decide, 1, 1, 0, stream, whole.findings, costs);
}

void launch_split(const Strip& strip, int which, cudaStream_t stream) {
  const Side& side = which == 0 ? strip.a : strip.b;
  const auto across = static_cast<unsigned>(ceil_div(side.vectors.cols, 2 * group));
  const auto down = static_cast<unsigned>(ceil_div(side.vectors.rows, vectors_to_split));
  // With fewer blocks, the last wave would be a large share of the time.
  const unsigned pieces = std::clamp(down * across / 8192, 1U, unsigned{block_pieces});
  const auto launch = [&](auto real, auto complex) {
    launch_dependent(side.parts() == 1 ? real : complex, ceil_div(down * across, pieces),
                     splitting_threads, 0, stream, side, which, strip.findings, across, pieces);
  };
  launch(split_vectors<1, false>, split_vectors<2, false>);
  if (strip.wide) launch(split_vectors<1, true>, split_vectors<2, true>);
}

}  // namespace mm::ozaki
