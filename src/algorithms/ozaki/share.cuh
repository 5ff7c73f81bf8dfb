// How the lanes of a warp read the vectors of A or B, and where their bytes go.
#pragma once

#include "algorithms/ozaki/ozaki.hpp"

namespace mm::ozaki {

// So many neighbouring lanes take a run of one vector's terms in turn, until each has `count`.
// Loads and stores then cover whole sectors, whichever way the operand runs.
template <int lanes, int count>
struct Share {
  static constexpr int warp_vectors = 32 / lanes;
  static constexpr int run = lanes * count;
  static_assert(group % run == 0);

  std::int64_t vector;
  int first_term;  // Of the run.

  // Those past the edges are 0.
  template <int parts>
  __device__ __forceinline__ void read(const Side& side, bool balances,
                                       double (&terms)[count][parts]) const {
    const View& vectors = side.vectors;
    const int first = first_term + static_cast<int>(threadIdx.x % lanes);
    const int left = vector < vectors.rows ? static_cast<int>(vectors.cols) - first : 0;
    const double* from =
        static_cast<const double*>(vectors.data) + parts * vectors.offset(vector, first);
#pragma unroll
    for (int i = 0; i < count; ++i, from += lanes * parts * vectors.col_stride) {
#pragma unroll
      for (int part = 0; part < parts; ++part) terms[i][part] = lanes * i < left ? from[part] : 0;
    }
    if (!balances) return;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const double factor = lanes * i < left ? side.balance[first + lanes * i] : 0;
      for (double& part : terms[i]) part = balanced(part, factor);
    }
  }

  struct alignas(count) Bytes {
    std::uint32_t words[count / 4];
  };

  __device__ Bytes* bytes(const View& planes) const {
    return reinterpret_cast<Bytes*>(static_cast<char*>(planes.data) +
                                    planes.offset(vector, first_term)) +
           threadIdx.x % lanes;
  }
};

using GroupShare = Share<4, group / 4>;

}  // namespace mm::ozaki
