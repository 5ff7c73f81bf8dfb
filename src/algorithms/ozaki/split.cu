// From the entries of A and B to planes of residues.
#include <algorithm>

#include "algorithms/ozaki/bytes.cuh"
#include "algorithms/ozaki/share.cuh"
#include "kernels/common/dependent_launch.cuh"

namespace mm::ozaki {
namespace {

template <int parts>
__constant__ const auto gpu_moduli = moduli<parts>;
template <int parts>
__device__ const auto gpu_radices = radices<parts>;

// A lane's share, scaled and rounded.
template <int parts, bool wide, int count>
struct Integers {
  template <int lanes>
  __device__ __forceinline__ void read(const Share<lanes, count>& share, const Side& side,
                                       const Findings& findings) {
    share.read(side, findings.balances(), terms);
  }

  template <int lanes>
  __device__ __forceinline__ void round(const Share<lanes, count>& share, const Side& side,
                                        int which, const Findings& findings) {
    const std::int64_t vector = min(share.vector, side.vectors.rows - 1);
    const double norm = side.norms[vector];
    const double scale = findings.scale_of(which, norm, side.weights[vector]);
    if (share.first_term == 0 && threadIdx.x % lanes == 0 && vector == share.vector)
      side.unscales[vector] = isnan(norm) ? norm : 1 / scale;
#pragma unroll
    for (int i = 0; i < count * parts; ++i) {
      const double factor = i % parts == 1 && side.vectors.conjugate ? -scale : scale;
      const double scaled = terms[i / parts][i % parts] * factor;
      at[i / parts][i % parts] =
          wide ? WideFactor::of(scaled) : WideFactor{__double2ll_rn(scaled), 0};
    }
  }

  // Of term i, in one of the planes of a modulus.
  __device__ __forceinline__ std::uint32_t byte(int i, int index, int plane) const {
    const Modulus& modulus = gpu_moduli<parts>[index];
    std::uint32_t real = modulus.folded(at[i][0].low);
    std::uint32_t imag = parts == 2 ? modulus.turned(at[i][parts - 1].low) : 0;
    if constexpr (wide) {
      const Radix& radix = gpu_radices<parts>[index];
      real += radix.high(at[i][0].high);
      imag += parts == 2 ? radix.high_turned(at[i][parts - 1].high) : 0;
    }
    return modulus.byte_of(plane, real, imag);
  }

  double terms[count][parts];
  WideFactor at[count][parts];
};

// A piece has two groups of terms from each of a few rows of the planes.
constexpr int threads = 128;
constexpr int piece_terms = 2 * group;

template <class Share>
constexpr int piece_vectors = threads / 32 / (piece_terms / Share::run) * Share::warp_vectors;

template <class Share>
__device__ __forceinline__ Share share_of(unsigned piece, unsigned across) {
  constexpr unsigned runs = piece_terms / Share::run;
  const unsigned warp = threadIdx.x / 32;
  return {std::int64_t{piece / across} * piece_vectors<Share> + warp / runs * Share::warp_vectors +
              threadIdx.x % 32 / (32 / Share::warp_vectors),
          static_cast<int>(piece % across * runs + warp % runs) * Share::run};
}

template <int parts, bool wide>
struct Whole {
  using Own = GroupShare;
  static constexpr bool is_wide = wide;
  static constexpr int resident = (wide ? 4 : 6) / parts;

  static __device__ __forceinline__ void split(const Own& share, const Side& side, int which,
                                               const Findings& findings) {
    Integers<parts, wide, group / 4> integers;
    integers.read(share, side, findings);
    integers.round(share, side, which, findings);
    const int count = findings.count;
    Own::Bytes* to = share.bytes(side.planes);
#pragma unroll 1
    for (int index = 0; index < count; ++index) {
      Own::Bytes bytes[parts];
#pragma unroll
      for (int word = 0; word < 4 * parts; ++word) {
        bytes[word % parts].words[word / parts] = pack_word(
            word / parts * 4, [&](int i) { return integers.byte(i, index, word % parts); });
      }
#pragma unroll
      for (const Own::Bytes& each : bytes) {
        *to = each;
        to += side.planes.batch_stride / sizeof *to;
      }
    }
  }
};

// A lane has the same share of all four quadrants, and so each term is read and reduced once.
template <int parts, int operand>
struct Halved {
  static constexpr int terms = 8 / parts;
  using Own = Share<8, terms>;
  static constexpr bool is_wide = false;
  static constexpr int resident = 4;

  static __device__ __forceinline__ void split(const Own& share, const Side& side, int,
                                               const Findings& findings) {
    const auto in = [&](int quadrant) {
      return Own{share.vector + quadrant / 2 * side.planes.rows,
                 share.first_term + quadrant % 2 * static_cast<int>(side.planes.cols)};
    };
    Integers<parts, false, terms> integers[strassen::quadrants];
#pragma unroll
    for (int i = 0; i < strassen::quadrants; ++i) integers[i].read(in(i), side, findings);
#pragma unroll
    for (int i = 0; i < strassen::quadrants; ++i) integers[i].round(in(i), side, operand, findings);
    const int count = findings.count;
    auto* to = share.bytes(side.planes);
#pragma unroll 1
    for (int index = 0; index < count; ++index) {
#pragma unroll
      for (int plane = 0; plane < parts; ++plane) {
        typename Own::Bytes bytes[strassen::products] = {};
#pragma unroll
        for (int pair = 0; pair < terms / 2; ++pair) {
          Pair pairs[strassen::quadrants];
#pragma unroll
          for (int i = 0; i < strassen::quadrants; ++i) {
            pairs[i] = __byte_perm(integers[i].byte(2 * pair, index, plane),
                                   integers[i].byte(2 * pair + 1, index, plane), 0x5410);
          }
          const auto factors = strassen::factors(operand, pairs, gpu_moduli<parts>[index].p);
#pragma unroll
          for (int i = 0; i < strassen::products; ++i) {
            std::uint32_t& word = bytes[i].words[pair / 2];
            word = pair % 2 == 0 ? factors[i] : __byte_perm(word, factors[i], 0x6420);
          }
        }
#pragma unroll
        for (const auto& each : bytes) {
          *to = each;
          to += side.planes.batch_stride / sizeof *to;
        }
      }
    }
  }
};

template <class Way>
__global__ void __launch_bounds__(threads, Way::resident)
    split_vectors(const __grid_constant__ Side side, int which, const Findings* findings,
                  unsigned across, unsigned pieces) {
  follow_prerequisite();
  if (findings->count_if(Way::is_wide) == 0) return;
#pragma unroll 1
  for (unsigned i = 0; i < pieces; ++i) {
    const auto share = share_of<typename Way::Own>(blockIdx.x * pieces + i, across);
    if (share.vector < side.planes.rows && share.first_term < side.planes.cols)
      Way::split(share, side, which, *findings);
  }
}

template <class Way>
void launch(const Side& side, int which, const Findings* findings, cudaStream_t stream) {
  const auto across = static_cast<unsigned>(ceil_div(side.planes.cols, piece_terms));
  const auto down =
      static_cast<unsigned>(ceil_div(side.planes.rows, piece_vectors<typename Way::Own>));
  // With fewer blocks, the last wave would be a large share of the time.
  const unsigned pieces = std::clamp(down * across / 8192, 1U, unsigned{block_pieces});
  launch_dependent(split_vectors<Way>, ceil_div(down * across, pieces), threads, 0, stream, side,
                   which, findings, across, pieces);
}

template <int parts>
void launch_parts(const Strip& strip, int which, cudaStream_t stream) {
  const Side& side = which == 0 ? strip.a : strip.b;
  const auto first = !strip.halved ? launch<Whole<parts, false>>
                     : which == 0  ? launch<Halved<parts, 0>>
                                   : launch<Halved<parts, 1>>;
  first(side, which, strip.findings, stream);
  if (strip.wide) launch<Whole<parts, true>>(side, which, strip.findings, stream);
}

}  // namespace

void launch_split(const Strip& strip, int which, cudaStream_t stream) {
  (strip.a.parts() == 1 ? launch_parts<1> : launch_parts<2>)(strip, which, stream);
}

}  // namespace mm::ozaki
