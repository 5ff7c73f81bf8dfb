// Before the operands are measured, samples of them show whether they should be balanced, and
// whether emulation stands a chance. Both affect speed alone; the guard still sees every entry.
#include <utility>

#include "algorithms/ozaki/ozaki.hpp"
#include "algorithms/spread.cuh"
#include "kernels/common/dependent_launch.cuh"
#include "kernels/common/warp.cuh"
#include "kernels/sm80/dmma/ptx.cuh"

namespace mm::ozaki {
namespace {

constexpr int warps = 8;
constexpr int threads = 32 * warps;

__device__ const double* entry_of(const Side& side, int vector, int term) {
  return static_cast<const double*>(side.vectors.data) +
         side.parts() * side.vectors.offset(vector, term);
}

// The largest finite exponent field at this term, of the warp's sample of the vectors.
__device__ int top_exponent(const Side& side, int term) {
  constexpr int each = 8;
  int top = 0;
#pragma unroll
  for (int i = 0; i < each; ++i) {
    const double* entry =
        entry_of(side, spread(Axis::row, threadIdx.x / 32 * each + i, side.vectors.rows), term);
    const int field = __double2hiint(fmax(fabs(entry[0]), fabs(entry[side.parts() - 1]))) >> 20;
    top = max(top, field < 0x7ff ? field : 0);
  }
  return top;
}

// Proposes the powers of two that make each column of A about as large as its row of B. A block
// takes 32 terms at a time. As the first kernel, it also clears what the others add to.
__global__ void __launch_bounds__(threads)
    propose_balance(const __grid_constant__ Strip whole, Bounds bounds) {
  __shared__ int tops[2][32];
  follow_prerequisite();
  const std::int64_t thread = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (thread == 0) *whole.findings = {.bounds = bounds};
  for (std::int64_t i = thread; i < levels * whole.flags.level_words(); i += gridDim.x * threads)
    whole.flags.words[i] = 0;

  const auto k = static_cast<int>(whole.a.vectors.cols);
  const unsigned lane = threadIdx.x % 32;
  for (auto first = static_cast<int>(blockIdx.x) * 32; first < k; first += gridDim.x * 32) {
    const int term = min(first + static_cast<int>(lane), k - 1);
    if (threadIdx.x < 32) tops[0][lane] = tops[1][lane] = 0;
    __syncthreads();
    atomicMax(&tops[0][lane], top_exponent(whole.a, term));
    atomicMax(&tops[1][lane], top_exponent(whole.b, term));
    __syncthreads();
    if (threadIdx.x >= 32) continue;
    const bool seen = tops[0][lane] > 0 && tops[1][lane] > 0;
    const int shift = seen ? (tops[1][lane] - tops[0][lane]) / 2 : 0;
    whole.a.balance[term] = ldexp(1.0, shift);
    whole.b.balance[term] = ldexp(1.0, -shift);
  }
}

constexpr int probing_warps = 16;

// What a block finds of its spot.
struct Spot {
  Tally tallies[2][spot_side][4];  // Of its rows and its columns, in four parts.
  double sizes[spot_side][spot_side];
  unsigned failed[2];  // A bit for each row, and for each column.
};

// Of A and then of B, a thread has two vectors, and two terms of each.
template <int parts>
struct Step {
  double values[2][4][parts];
  double factors[2][2];
};

// The warps take turns along k, with their vectors as tensor cores want them.
template <int parts>
__device__ void measure_spot(const Strip& whole, bool balances, Spot& spot) {
  const auto warp = static_cast<int>(threadIdx.x / 32);
  const auto group = static_cast<int>(threadIdx.x % 32 / 4);
  const auto own = static_cast<int>(threadIdx.x % 4);
  const auto k = static_cast<int>(whole.a.vectors.cols);
  constexpr int length = 8 * probing_warps;
  int term = 8 * warp + own;
  const double* next[2][2];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const Side& side = i < 2 ? whole.a : whole.b;
    const auto count = static_cast<int>(side.vectors.rows);
    const int first =
        spread(i < 2 ? Axis::row : Axis::col, blockIdx.x / 2, count) / spot_side * spot_side;
    next[i / 2][i % 2] = entry_of(side, min(first + i % 2 * 8 + group, count - 1), term);
  }
  const auto read = [&] {
    Step<parts> step;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const Side& side = i < 4 ? whole.a : whole.b;
      const int later = i / 2 % 2 * 4;
      const bool inside = term + later < k;
      const double*& vector = next[i / 4][i % 2];
      const std::int64_t stride = parts * side.vectors.col_stride;
      for (int part = 0; part < parts; ++part)
        step.values[i / 4][i % 4][part] = inside ? vector[later * stride + part] : 0;
      step.factors[i / 4][i / 2 % 2] = inside && balances ? side.balance[term + later] : 1;
      if (later > 0) vector += length * stride;
    }
    term += length;
    return step;
  };
  Tally tallies[4];
  double sizes[2][4] = {};
  const auto add = [&](const Step<parts>& step) {
    double size[2][4];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
#pragma unroll
      for (int part = 0; part < parts; ++part) {
        const double x = step.values[i / 4][i % 4][part] * step.factors[i / 4][i / 2 % 2];
        tallies[i / 4 * 2 + i % 2].add(x, part);
        size[i / 4][i % 4] = part == 0 ? fabs(x) : size[i / 4][i % 4] + fabs(x);
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half)
      dmma::ptx::multiply_add(size[0], {size[1][half], size[1][2 + half]}, sizes[half]);
  };
  // Complex entries leave no registers for loads in flight.
  if constexpr (parts == 1) {
    Step<parts> step = read();
#pragma unroll 1
    while (term - own - length < k) add(std::exchange(step, read()));
  } else {
#pragma unroll 1
    while (term - own < k) add(read());
  }
  for (int turn = 0; turn < probing_warps; ++turn) {
    __syncthreads();
    if (turn != warp) continue;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      Tally& total = spot.tallies[i / 2][i % 2 * 8 + group][own];
      if (turn == 0) total = Tally();
      total.add(tallies[i]);
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      double& total = spot.sizes[group + i / 2 % 2 * 8][i / 4 * 8 + 2 * own + i % 2];
      total = (turn > 0 ? total : 0) + sizes[i / 4][i % 4];
    }
  }
  __syncthreads();
}

// A block takes one spot, as it is or balanced.
template <int parts>
__global__ void __launch_bounds__(32 * probing_warps, 1)
    probe(const __grid_constant__ Strip whole) {
  __shared__ alignas(Spot) char storage[sizeof(Spot)];
  auto& spot = *reinterpret_cast<Spot*>(storage);
  // Not `Spot{}`, in which nvcc 13.0 gives half of the tallies zeros for their initial values.
  if (threadIdx.x < 2) spot.failed[threadIdx.x] = 0;
  follow_prerequisite();
  const bool balances = blockIdx.x % 2 == 1;
  measure_spot<parts>(whole, balances, spot);

  Outlook& total = whole.findings->outlooks[balances ? 1 : 0];
  if (const unsigned row = threadIdx.x / spot_side; row < spot_side) {
    const unsigned col = threadIdx.x % spot_side;
    Sample sample{.size = spot.sizes[row][col]};
    for (const Tally& part : spot.tallies[0][row]) sample.a.add(part);
    for (const Tally& part : spot.tallies[1][col]) sample.b.add(part);
    constexpr double wide_room = radices<parts>.back().room;
    const Outlook found =
        sample.outlook(parts * whole.a.vectors.cols, whole.wide ? sqrt(wide_room) : most_reach,
                       whole.wide ? most_wide_reach : most_reach);
    atomicOr(&spot.failed[0], found.failures << row);
    atomicOr(&spot.failed[1], found.failures << col);
    const auto is_unfit = [](const Tally& tally) { return std::isinf(weights_of(tally).met); };
    if (col == 0 && is_unfit(sample.a)) atomicAdd(&total.unfit, 1);
    if (row == 0 && is_unfit(sample.b)) atomicAdd(&total.unfit, 1);
    const unsigned bits = warp_sum(found.bits);
    const unsigned moves = warp_sum(found.moves);
    if (threadIdx.x % 32 == 0) {
      atomicAdd(&total.bits, bits);
      atomicAdd(&total.moves, moves);
    }
  }
  __syncthreads();
  if (threadIdx.x == 0)
    atomicAdd(&total.failures, min(__popc(spot.failed[0]), __popc(spot.failed[1])));
}

}  // namespace

void launch_probe(const Strip& whole, const Costs& costs, const Launch& launch) {
  const double formed = static_cast<double>(whole.a.vectors.rows * whole.b.vectors.rows) /
                        (whole.needed.triangle == Triangle::both ? 1 : 2);
  // Measuring and the guard cost about two more moduli.
  const auto affordable = [&](int moduli) {
    const double segments = (costs.plain - (moduli + 2) * costs.modulus) / costs.segment;
    return static_cast<float>(fmax(segments * probed_entries / formed, 0x1p-10));
  };
  // Unfit vectors ask for no more moduli, and a spot sees only a part of each of their segments.
  const Bounds bounds{affordable(whole.most_count()),
                      affordable(usual_moduli(whole.a.parts())) * Flags::side / spot_side};
  launch_dependent(propose_balance, 4 * launch.gpu.processors, threads, 0, launch, whole, bounds);
  launch_dependent(whole.a.parts() == 1 ? probe<1> : probe<2>, 2 * spots, 32 * probing_warps, 0,
                   launch, whole);
}

}  // namespace mm::ozaki
