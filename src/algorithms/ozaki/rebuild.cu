// From the residues of C to its entries.
#include "algorithms/ozaki/ozaki.hpp"
#include "kernels/common/dependent_launch.cuh"
#include "kernels/common/store.cuh"
#include "kernels/common/store_path.hpp"
#include "kernels/common/warp.cuh"

namespace mm::ozaki {
namespace {

template <int parts>
__constant__ const auto gpu_bases = bases<parts>;
template <int parts>
__constant__ const auto gpu_moduli = moduli<parts>;
template <int parts>
__constant__ const auto gpu_radices = radices<parts>;

constexpr int piece_cells = 2;

// A thread's four entries, from its word of each plane, and what their rows and columns are to be
// multiplied by.
struct Words {
  const std::uint32_t* first;
  std::int64_t pitch;
  int count;  // Of moduli.
  double row_unscales[2];
  double col_unscales[2];

  template <int parts>
  __device__ __forceinline__ void rebuild(double (&sums)[4][parts]) const {
    std::uint32_t words[parts * most_moduli];
    const std::uint32_t* from = first;
#pragma unroll
    for (int plane = 0; plane < parts * most_moduli; ++plane, from += pitch)
      words[plane] = plane < parts * count ? *from : 0;
    const auto basis = [&](int part) -> const Basis& { return gpu_bases<parts>[part][count - 1]; };
    Limbs limbs[4][parts] = {};
#pragma unroll
    for (int index = 0; index < most_moduli; ++index) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const auto byte = [&](int plane) { return words[parts * index + plane] >> 8 * i & 255U; };
#pragma unroll
        for (int part = 0; part < parts; ++part) {
          basis(part).add(
              index,
              parts == 1 ? byte(0) : mixed(part, byte(0), byte(parts - 1), gpu_moduli<2>[index].p),
              limbs[i][part]);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
      for (int part = 0; part < parts; ++part) {
        sums[i][part] =
            basis(part).rebuilt(limbs[i][part]) * (row_unscales[i / 2] * col_unscales[i % 2]);
      }
    }
  }

  template <int parts>
  __device__ __forceinline__ void rebuild_wide(double (&sums)[4][parts]) const {
#pragma unroll 1
    for (int i = 0; i < 4 * parts; ++i) {
      const int part = i % parts;
      const int entry = i / parts;
      WideSum sum{};
#pragma unroll 1
      for (int index = 0; index < count; ++index) {
        const Modulus& modulus = gpu_moduli<parts>[index];
        const auto byte = [&](int plane) {
          return first[(parts * index + plane) * pitch] >> 8 * entry & 255U;
        };
        gpu_radices<parts>[index].extend(
            sum, modulus, part, parts == 1 ? byte(0) : mixed(part, byte(0), byte(1), modulus.p),
            index == count - 1);
      }
      // The product of the two scales could be too small for a double.
      const double value = sum.rounded() * (entry < 2 ? row_unscales[0] : row_unscales[1]) *
                           (entry % 2 == 0 ? col_unscales[0] : col_unscales[1]);
#pragma unroll
      for (int j = 0; j < 4 * parts; ++j) {
        if (j == i) sums[j / parts][j % parts] = value;
      }
    }
  }
};

// A thread takes one word of a cell from every plane: two neighbours in each of two rows. The cell
// is at `cell`, and `pitch` words on in each further plane. If `by_pairs`, their doubles are
// aligned pairs in dst and the addend, and only real alpha and beta apply.
template <int parts, bool by_pairs, bool wide>
__device__ __forceinline__ void rebuild_cell(const Problem& problem, const Strip& strip, int count,
                                             int cell_row, int cell_col, const std::uint32_t* cell,
                                             std::int64_t pitch) {
  const auto word = static_cast<int>(threadIdx.x % Cells::words);
  const int row = cell_row * Cells::rows + word / 16;
  const int col = cell_col * Cells::cols + word % 4 * 8 + word / 4 % 4 * 2;
  if (row >= problem.m() || col >= problem.n()) return;
  if (!problem.needed.meets(row, col, 9, 2)) return;

  const int rows = row + 8 < problem.m() ? 2 : 1;
  const int cols = col + 1 < problem.n() ? 2 : 1;
  const Words words{cell + word,
                    pitch,
                    count,
                    {strip.a.unscales[row], strip.a.unscales[row + 8 * (rows - 1)]},
                    {strip.b.unscales[col], strip.b.unscales[col + cols - 1]}};
  double sums[4][parts];
  if constexpr (wide) {
    words.rebuild_wide(sums);
  } else {
    words.rebuild(sums);
  }

  // Bit i is for sum i. A flagged entry is left as it is, since it may be the fix-up's addend.
  unsigned flagged = 0;
  if (strip.findings->has_flags()) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const std::uint32_t bits = strip.flags.word(strip.findings->level, row + 8 * half, col);
      flagged |= (bits >> (col % 32) & 3U) << (2 * half);
    }
  }

  if constexpr (by_pairs) {
    // Pair i is in row i / parts.
    const auto inside = [&](int i) { return i / parts < rows && i % parts < cols; };
    const auto pair = [&](const View& view, int i) {
      return reinterpret_cast<double2*>(
          &element_at<double>(view, parts * view.offset(row + i / parts * 8, col + i % parts)));
    };
    double values[4 * parts];
#pragma unroll
    for (int i = 0; i < 4 * parts; ++i) values[i] = sums[i / parts][i % parts];
    apply_epilogue<Scope::linear>(problem, values, [&](const View& view, auto& found) {
#pragma unroll
      for (int i = 0; i < 2 * parts; ++i) {
        const double2 two = inside(i) ? *pair(view, i) : double2{};
        found[2 * i] = two.x;
        found[2 * i + 1] = two.y;
      }
    });
#pragma unroll
    for (int i = 0; i < 2 * parts; ++i) {
      const unsigned skipped = parts == 1 ? flagged >> (2 * i) & 3U : (flagged >> i & 1U) * 3;
      if (!inside(i)) continue;
      if (skipped == 0) *pair(problem.dst, i) = {values[2 * i], values[2 * i + 1]};
      if (skipped == 1) pair(problem.dst, i)->y = values[2 * i + 1];
      if (skipped == 2) pair(problem.dst, i)->x = values[2 * i];
    }
  } else {
#pragma unroll 1
    for (int i = 0; i < 2 * rows; i += 3 - cols) {
      if ((flagged >> i & 1U) != 0) continue;
      const auto sum = [&](int part) {
        return i == 0   ? sums[0][part]
               : i == 1 ? sums[1][part]
               : i == 2 ? sums[2][part]
                        : sums[3][part];
      };
      if constexpr (parts == 1) {
        store_entry(problem, row + i / 2 * 8, col + i % 2, 0, sum(0));
      } else {
        store_entry(problem, row + i / 2 * 8, col + i % 2, 0, ComplexOf<double>{sum(0), sum(1)});
      }
    }
  }
}

template <int parts, bool by_pairs, bool wide>
__global__ void __launch_bounds__(piece_cells* Cells::words, 4 / parts)
    rebuild(const __grid_constant__ Problem problem, const __grid_constant__ Strip strip,
            unsigned across) {
  follow_prerequisite();
  int count = strip.findings->count_if(wide);
#pragma unroll 1
  for (unsigned i = 0; count > 0 && i < block_pieces; ++i) {
    settle(count);  // There are no registers to keep the basis in.
    const unsigned piece = blockIdx.x * block_pieces + i;
    const auto row = static_cast<int>(piece / across);
    const auto col = static_cast<int>(piece % across * piece_cells + threadIdx.x / Cells::words);
    rebuild_cell<parts, by_pairs, wide>(problem, strip, count, row, col,
                                        strip.cells.at(row, col, 0), strip.cells.plane_words());
  }
}

// By a warp: from a cell of one plane's seven products to that cell of each quadrant.
__device__ __forceinline__ void join_products(const std::uint32_t* first, std::int64_t pitch,
                                              std::uint32_t p, uint4* to) {
  uint4 found[strassen::products];
#pragma unroll
  for (int i = 0; i < strassen::products; ++i)
    found[i] = reinterpret_cast<const uint4*>(first + i * pitch)[lane()];
  std::uint32_t words[strassen::quadrants][4] = {};
#pragma unroll
  for (int pair = 0; pair < 8; ++pair) {
    Pair products[strassen::products];
#pragma unroll
    for (int i = 0; i < strassen::products; ++i) {
      const std::uint32_t four[] = {found[i].x, found[i].y, found[i].z, found[i].w};
      products[i] = __byte_perm(four[pair / 2], 0, pair % 2 == 0 ? 0x4240 : 0x4341);
    }
    const auto results = strassen::results(products, p);
#pragma unroll
    for (int i = 0; i < strassen::quadrants; ++i) words[i][pair / 2] += results[i] << pair % 2 * 8;
  }
#pragma unroll
  for (int i = 0; i < strassen::quadrants; ++i)
    to[32 * i + lane()] = {words[i][0], words[i][1], words[i][2], words[i][3]};
}

constexpr int joined_words = strassen::quadrants * Cells::words;  // For each plane.

// A piece is a cell of each quadrant. Its residues pass through shared memory.
template <int parts, bool by_pairs>
__global__ void __launch_bounds__(piece_cells* Cells::words, 4 / parts)
    rebuild_quadrants(const __grid_constant__ Problem problem, const __grid_constant__ Strip strip,
                      unsigned across) {
  extern __shared__ uint4 joined[];
  follow_prerequisite();
  int count = strip.findings->count;
  const auto down = static_cast<int>(strip.a.planes.rows / Cells::rows);
#pragma unroll 1
  for (unsigned i = 0; count > 0 && i < block_pieces; ++i) {
    const unsigned piece = blockIdx.x * block_pieces + i;
    const auto row = static_cast<int>(piece / across);
    const auto col = static_cast<int>(piece % across);
    if (row >= down) return;
    if (i > 0) __syncthreads();
#pragma unroll 1
    for (int plane = static_cast<int>(threadIdx.x / 32); plane < parts * count;
         plane += piece_cells * Cells::words / 32) {
      join_products(strip.cells.at(row, col, plane * strassen::products), strip.cells.plane_words(),
                    gpu_moduli<parts>[plane / parts].p, joined + plane * joined_words / 4);
    }
    __syncthreads();
#pragma unroll 1
    for (auto quadrant = static_cast<int>(threadIdx.x / Cells::words);
         quadrant < strassen::quadrants; quadrant += piece_cells) {
      settle(count);
      rebuild_cell<parts, by_pairs, false>(
          problem, strip, count, row + quadrant / 2 * down,
          col + quadrant % 2 * static_cast<int>(across),
          reinterpret_cast<const std::uint32_t*>(joined) + quadrant * Cells::words, joined_words);
    }
  }
}

}  // namespace

void launch_rebuild(const Problem& problem, const Strip& strip, cudaStream_t stream) {
  const auto across = static_cast<unsigned>(
      ceil_div(strip.b.planes.rows, (strip.halved ? 1 : piece_cells) * Cells::cols));
  const auto down = static_cast<unsigned>(ceil_div(strip.a.planes.rows, Cells::rows));
  const int parts = strip.a.parts();
  const std::size_t shared = strip.halved ? parts * most_moduli * joined_words * 4 : 0;
  const bool by_pairs = problem.epilogue.empty() && problem.alpha.imag == 0 &&
                        problem.beta.imag == 0 && !problem.addend.conjugate &&
                        divides_into(problem.dst, 2 / parts) &&
                        divides_into(problem.addend, 2 / parts);
  const auto launch = [&](auto real, auto complex) {
    launch_dependent(parts == 1 ? real : complex, ceil_div(down * across, block_pieces),
                     piece_cells * Cells::words, shared, stream, problem, strip, across);
  };
  if (strip.halved) {
    return by_pairs ? launch(rebuild_quadrants<1, true>, rebuild_quadrants<2, true>)
                    : launch(rebuild_quadrants<1, false>, rebuild_quadrants<2, false>);
  }
  by_pairs ? launch(rebuild<1, true, false>, rebuild<2, true, false>)
           : launch(rebuild<1, false, false>, rebuild<2, false, false>);
  if (strip.wide) launch(rebuild<1, false, true>, rebuild<2, false, true>);
}

}  // namespace mm::ozaki
