// The screen on Hopper.
#include "kernels/sm80/mma/ptx.cuh"
#include "kernels/sm90/persistent/entry.hpp"
#include "kernels/sm90/persistent/fragment.cuh"
#include "kernels/sm90/persistent/instance.cuh"
#include "ops/search/bins.cuh"
#include "ops/search/launch.hpp"
#include "ops/search/terms.cuh"
#include "ops/search/vectors.cuh"

namespace mm::search {
namespace {

using sm90::Input;
using sm90::Tile;
namespace ptx = sm90::ptx;

// Barriers up to 3 are the schedulers'.
__device__ inline void sync_consumer() { ptx::named_barrier_sync(3 + ptx::warp_index() / 4, 128); }

struct TileAndNext : Tile {
  bool is_first;
  int next_col;
};

// The consumers share each tile, but take turns at the tensor cores, so that one multiplies while
// the other keeps its bins.
template <class Config>
class Staggered : public sm90::Cooperative<Config> {
 public:
  using sm90::Cooperative<Config>::Cooperative;
  static_assert(Config::shape.stages * sm90::line_bytes >= longest_staggered_bytes);

  template <class Body>
  __device__ __forceinline__ void for_each_tile(sm90::Pipeline&, Body&& body) {
    order_.begin();
    const int first = this->rank().cluster;
    Tile tile = this->tile_at(first);
    Tile next = after(tile);
    for (later_ = next; this->count_ > tile.index; tile = next, next = later_) {
      order_.wait();
      body(TileAndNext{tile, tile.index == first, next.place.col});
    }
    order_.end();
  }

  // The tile after the next is found while the tensor cores finish this one.
  __device__ void on_k_tile(int left) {
    if (left != 0) return;
    order_.arrive();
    later_ = after(later_);
  }

 private:
  // Past the end, only its index counts.
  __device__ __forceinline__ Tile after(const Tile& tile) const {
    const int index = tile.index + this->rank().clusters;
    Tile found = this->tile_at(min(index, this->count_ - 1));
    found.index = index;
    return found;
  }

  sm90::OrderBarrier order_;
  Tile later_{};
};

// The first k-tile overwrites the accumulators, and clearing them would hold up a short product.
template <class Config>
struct Uncleared : sm90::Plain<Config> {
  using sm90::Plain<Config>::Plain;

  struct Accumulator : sm90::TileAccumulator<Config> {
    __device__ Accumulator() {
      this->for_each([](auto& sum, int, int) {
        std::uint32_t any;
        asm volatile("" : "=r"(any));
        sum = std::bit_cast<std::remove_reference_t<decltype(sum)>>(any);
      });
    }
  };
};

// While tensor cores multiply a k-tile, each of the consumer's threads adds up the squares of one
// of B's lines.
template <class Config>
class Measuring : public sm90::Plain<Config> {
 public:
  using sm90::Plain<Config>::Plain;
  static_assert(Config::shape.tile_n == 128);

  struct Accumulator : sm90::TileAccumulator<Config> {
    float squares;
    bool nonzero;
  };

  template <class Meanwhile>
  __device__ __forceinline__ void multiply(const Tile& tile, Accumulator& accumulator,
                                           Meanwhile&& meanwhile) {
    sm90::Pipeline& pipeline = this->pipeline;
    int previous = 0;
#pragma unroll 1
    for (int i = 0; i < tile.k_tiles; ++i) {
      pipeline.wait_until_full();
      this->start_k_tile(tile.row, accumulator, i > 0);
      if constexpr (Config::shape.input == Input::int8) {
        measure<std::int8_t>(accumulator);
      } else {
        this->loads_.form.type == Type::f16 ? measure<__half>(accumulator)
                                            : measure<__nv_bfloat16>(accumulator);
      }
      sync_consumer();
      cute::warpgroup_wait<1>();
      if (i > 0) this->release(previous);
      previous = pipeline.stage();
      pipeline.advance();
      meanwhile(tile.k_tiles - 1 - i);
    }
    cute::warpgroup_wait<0>();
    accumulator.pin();
    this->release(previous);
  }

 private:
  template <class T>
  __device__ __forceinline__ void measure(Accumulator& accumulator) const {
    const auto line = static_cast<int>(threadIdx.x % 128);
    float parts[4] = {};
#pragma unroll
    for (int byte = 0; byte < sm90::line_bytes; byte += unit_bytes) {
      std::uint32_t words[4];
      ptx::load_shared_unit(this->pipeline.b() + sm90::swizzled(line, byte), words);
      const uint4 raw{words[0], words[1], words[2], words[3]};
      const Unit<T> unit = widened<T>(raw);
#pragma unroll
      for (int i = 0; i < static_cast<int>(unit.size()); ++i)
        parts[i % 4] = fmaf(unit[i], unit[i], parts[i % 4]);
      accumulator.nonzero |= has_nonzero<T>(raw);
    }
    accumulator.squares += (parts[0] + parts[1]) + (parts[2] + parts[3]);
  }
};

// A tile's Columns wait in shared memory: in each warp's chunk, or if the main loop measures, in
// that of the consumer's first warp.
template <class Config, bool measures>
class Binning : public sm90::StoreDefaults {
  static constexpr int span = Config::shape.tile_n;
  static constexpr int slabs = sm90::TileAccumulator<Config>::slabs;
  static constexpr bool has_spare_registers = slabs * span <= 256;
  // A short product would not hide their latency. Two chunks then take turns, and the first few
  // loads come before the product ends.
  static constexpr int early = 12;
  static constexpr bool looks_ahead = !Config::shape.ping_pong;

 public:
  struct Params : Arguments {
    explicit Params(const sm90::Setup& setup)
        : Arguments(*std::any_cast<const Arguments*>(setup.launch.fused.epilogue)) {}
  };
  static constexpr sm90::Store kind = sm90::Store::none;
  static constexpr bool reuses_stages = Config::shape.ping_pong;  // Which counts on its asking.

  __device__ Binning(const Params& params, ptx::SharedAddress storage, int warp)
      : arguments_(params),
        columns_(sm90::chunks_of<Config>(storage, measures ? warp & ~3 : warp)) {}

  template <class AnyTile>
  __device__ void on_k_tile(const AnyTile& tile, int left) {
    if (sm90::is_time_to_prefetch(tile, left)) prefetch_terms(tile);
    if (!looks_ahead || left != 0) return;
    mma::wait_for_copies<1>();
    __syncwarp();
#pragma unroll
    for (int j = 0; j < early; ++j) early_[j] = load_columns(j);
  }

  template <class AnyTile>
  __device__ void prefetch_terms(const AnyTile& tile) {
    for (int slab = 0; slab < slabs && has_spare_registers && needs_factors(); ++slab)
      load_factors(arguments_, tile.place.row + 64 * slab, factors_[slab]);
    if constexpr (looks_ahead) {
      if (tile.is_first) fetch_columns(tile.place.col, columns_ + turn_);
      fetch_columns(tile.next_col, columns_);
      columns_ += turn_;
      turn_ = -turn_;
    } else if constexpr (!measures) {
      fetch_columns(tile.place.col, columns_);
    }
  }

  __device__ void end() const { mma::wait_for_copies<0>(); }

  template <class Accumulator>
  __device__ __forceinline__ void store(const Tile& tile, Accumulator& sums, bool) {
    if constexpr (measures) {
      share_column(tile, sums.squares, sums.nonzero);
      sync_consumer();
    } else if constexpr (!looks_ahead) {
      mma::wait_for_copies<0>();
      __syncwarp();
    }
    const auto columns = [&](int j) {
      return looks_ahead && j < early ? early_[j % early] : load_columns(j);
    };
#pragma unroll
    for (int slab = 0; slab < slabs; ++slab) {
      const int top = tile.place.row + 64 * slab;
      if (!has_spare_registers) load_factors(arguments_, top, factors_[slab]);
      if (!needs_factors()) {
        constexpr float ones[] = {1, 1};
        keep_bins<span>(arguments_, sums.value[slab], top, tile.place.col, ones, columns);
      } else {
        keep_bins<span>(arguments_, sums.value[slab], top, tile.place.col, factors_[slab], columns);
      }
    }
  }

 private:
  // Where the bins set the pace, it is worth a second copy of them that multiplies by no factor.
  __device__ bool needs_factors() const {
    return Config::shape.ping_pong || has_row_factors(arguments_.search);
  }

  __device__ __forceinline__ float4 load_columns(int j) const {
    std::uint32_t four[4];
    ptx::load_shared_unit(columns_ + (4 * j + lane() % 4) * unit_bytes, four);
    return {__uint_as_float(four[0]), __uint_as_float(four[1]), __uint_as_float(four[2]),
            __uint_as_float(four[3])};
  }

  __device__ void fetch_columns(int col, ptx::SharedAddress to) const {
    __syncwarp();
    const Column* from = arguments_.scratch.columns + col + 2 * lane();
    for (int first = 0; first < span; first += 64) {
      mma::copy_unit_if(col < arguments_.search.corpus.rows,
                        to + (first + 2 * lane()) * sizeof(Column),
                        reinterpret_cast<const char*>(from + first));
    }
    mma::commit_copies();
  }

  __device__ void share_column(const Tile& tile, float squares, bool nonzero) const {
    const auto& [search, scratch, error] = arguments_;
    const auto own = static_cast<int>(threadIdx.x % 128);
    const int col = tile.place.col + own;
    const bool inside = col < search.corpus.rows;
    const Kind found =
        inside ? kind_of(squares, nonzero, search.score == Score::cosine) : Kind::void_;
    const Column column = column_of(arguments_, {squares, found});
    ptx::store_shared(columns_ + own * sizeof(Column), column.factor, column.term);
    if (!inside || tile.place.row >= Config::shape.tile_m) return;
    scratch.columns[col] = column;
    if (found == Kind::wild) append(scratch.wild, col);
  }

  const Arguments& arguments_;
  ptx::SharedAddress columns_;
  int turn_ = sm90::chunk_bytes;  // From those to the other chunk.
  float4 early_[early] = {};
  float factors_[slabs][2] = {};
};

template <class Config>
using Binned = Binning<Config, false>;
template <class Config>
using MeasuredAndBinned = Binning<Config, true>;

template <Input input, Screen screen, int stages, template <class> class Scheduler,
          template <class> class Mainloop = sm90::Plain, template <class> class Epilogue = Binned>
Operations kernel() {
  static const sm90::Variant variant = sm90::variant<
      sm90::Sizes<input, 128, Method{screen}.span(), stages, screen == Screen::staggered ? 2 : 1>,
      Scheduler, Mainloop, Epilogue>("screen", "");
  static const OperationList<sm90::Persistent> all({std::span(&variant, 1)});
  return all.list();
}

template <Input input>
Operations kernel_for(Screen screen) {
  using enum Screen;
  if (screen == measuring)
    return kernel<input, measuring, 6, sm90::PingPong, Measuring, MeasuredAndBinned>();
  if constexpr (input == Input::half) {
    if (screen == ping_pong) return kernel<input, ping_pong, 5, sm90::PingPong>();
  }
  return kernel<input, staggered, 4, Staggered, Uncleared>();
}

}  // namespace

Operations sm90_screen(Screen screen, Type type) {
  return type == Type::i8 ? kernel_for<Input::int8>(screen) : kernel_for<Input::half>(screen);
}

}  // namespace mm::search
