// The products of bytes on Hopper, and their two epilogues.
#include "algorithms/ozaki/bytes.cuh"
#include "algorithms/ozaki/entry.hpp"
#include "algorithms/ozaki/ozaki.hpp"
#include "kernels/sm90/persistent/entry.hpp"
#include "kernels/sm90/persistent/fragment.cuh"
#include "kernels/sm90/persistent/instance.cuh"

namespace mm::ozaki {
namespace {

using sm90::Tile;

__constant__ const std::array gpu_moduli{moduli<1>, moduli<2>};

// Flags a warp's 16 rows of a tile at one level, and counts the segments that cover those entries.
// The sums are lower bounds on |A| |B|. Returns whether there are any.
template <int count>
__device__ __forceinline__ bool flag_at(int index, const float (&sums)[count], const Strip& whole,
                                        int top, int left) {
  const Level level = whole.findings->tried[index];
  const int lane = sm90::lane();
  const int row = top + lane / 4;
  const auto m = static_cast<int>(whole.a.vectors.rows);
  const auto n = static_cast<int>(whole.b.vectors.rows);
  const Weights rows[2] = {whole.a.weights[min(row, m - 1)], whole.a.weights[min(row + 8, m - 1)]};
  int segments = 0;
#pragma unroll
  for (int first = 0; first < count; first += 16) {
    const int col = left + 2 * first;
    std::uint32_t words[2] = {};
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const int place = j / 2 * 8 + j % 2;
      const Weights column = whole.b.weights[min(col + lane % 4 * 2 + place, n - 1)];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (level.flags(sums[first + j / 2 * 4 + 2 * half + j % 2], rows[half], column))
          words[half] |= 1U << place;
      }
    }
    if (!__any_sync(~0U, (words[0] | words[1]) != 0)) continue;
    const std::uint32_t inside = __funnelshift_lc(~0U, 0, max(n - col, 0));
    int flagged_rows = 0;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      std::uint32_t& word = words[half];
      word = row + 8 * half < m ? word << (lane % 4 * 2) & inside : 0;
      word |= __shfl_xor_sync(~0U, word, 1);
      word |= __shfl_xor_sync(~0U, word, 2);
      const bool writes = word != 0 && lane % 4 == 0;
      sm90::ptx::store_if(writes, &whole.flags.word(index, row + 8 * half, col), word);
      flagged_rows += __popc(__ballot_sync(~0U, writes));
    }
    segments += min(flagged_rows, __popc(__reduce_or_sync(~0U, words[0] | words[1])));
  }
  if (segments > 0 && lane == 0) atomicAdd(&whole.findings->tried[index].segments, segments);
  return __any_sync(~0U, segments > 0);
}

struct OfStrip : sm90::StoreDefaults {
  struct Params : Strip {
    explicit Params(const sm90::Setup& setup)
        : Strip(*std::any_cast<const Strip*>(setup.launch.fused.epilogue)) {}
  };
  static constexpr sm90::Store kind = sm90::Store::none;

  __device__ OfStrip(const Params& params, sm90::ptx::SharedAddress, int) : strip(params) {}

  const Strip& strip;
};

template <class Config>
struct Guard : OfStrip {
  using OfStrip::OfStrip;

  __device__ __forceinline__ void store(const Tile& tile, sm90::TileAccumulator<Config>& sums,
                                        bool) const {
    // What one level passes, the next does too.
#pragma unroll 1
    for (int level = 0; level < levels; ++level) {
      if (!flag_at(level, sums.value[0], strip, tile.place.row, tile.place.col)) break;
    }
  }
};

template <class Config>
struct Residues : OfStrip {
  using OfStrip::OfStrip;
  static_assert(Cells::padding % Config::shape.tile_n == 0);

  __device__ __forceinline__ void store(const Tile& tile, sm90::TileAccumulator<Config>& sums,
                                        bool) const {
    const int row = tile.place.row / Cells::rows;
    const int col = tile.place.col / Cells::cols;
    const int plane = tile.place.matrix;
    const int parts = strip.a.parts();
    if (row >= strip.cells.down || col >= strip.cells.across) return;
    const Modulus& modulus = gpu_moduli[parts - 1][plane >> (parts - 1)];
    auto* to = reinterpret_cast<uint4*>(strip.cells.at(row, col, plane)) + sm90::lane();
#pragma unroll
    for (int cell = 0; cell < Config::shape.tile_n / Cells::cols; ++cell) {
      to[32 * cell] =
          pack_bytes([&](int i) { return modulus.residue_of_sum(sums.value[0][16 * cell + i]); });
    }
  }
};

template <sm90::Input input, template <class> class Epilogue>
Operations kernels(const char* name) {
  static const sm90::Variant variant =
      sm90::variant<sm90::Sizes<input, 128, 256, 4, 1>, sm90::DecidedBatch<PlaneCount>::Scheduler,
                    sm90::Plain, Epilogue>(name, "");
  static const OperationList<sm90::Persistent> all({std::span(&variant, 1)});
  return all.list();
}

}  // namespace

Operations sm90_guard_kernels() { return kernels<sm90::Input::fp8, Guard>("guard"); }
Operations sm90_residue_kernels() { return kernels<sm90::Input::int8, Residues>("residues"); }

}  // namespace mm::ozaki
