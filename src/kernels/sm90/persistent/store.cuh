// The usual epilogue of the persistent kernel, and its store.
//
// Each warp works alone on its own 16 rows of a slab. It passes them through its own chunks of
// shared memory, 128 bytes of each row at a time, so no barrier is needed beyond the warp. A group
// is 32 columns of them: a whole chunk for a wide dst, of 32-bit elements, and half of one for a
// narrow dst. A chunk leaves through TMA where dst allows, and otherwise through the warp's lanes.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/sm90/persistent/store_swapped.cuh"

namespace mm::sm90 {

// Calls body(index) for an index below `count`, in a branch where it is a constant, so that it can
// pick registers. The marks keep the compiler from merging the branches again.
template <int count, class Body>
__device__ void with_index(int index, Body&& body) {
  if constexpr (count > 0) {
    if (count > 1 && index != count - 1) return with_index<count - 1>(index, body);
    asm volatile("// %0" ::"n"(count));
    body(count - 1);
    asm volatile("// %0" ::"n"(count));
  }
}

template <class Config>
class TmaStore : public StoreDefaults {
  using Register = AccumulatorOf<Config::shape.input>;
  using Accumulator = TileAccumulator<Config>;
  static constexpr int slabs = Accumulator::slabs;
  static constexpr int tile_n = Config::shape.tile_n;
  static constexpr bool only_f32 = Config::shape.only_f32();
  static constexpr int groups = ceil_div(tile_n, 32);  // In a slab. The last may be half of one.
  static constexpr int most_held = Config::shape.held_chunks();
  // The first group that is held; all those after it are too.
  static constexpr int wide_held_from = groups - std::min(most_held, groups);
  static constexpr int narrow_held_from =
      std::min(groups, 2 * std::max(0, ceil_div(groups, 2) - most_held));
  static constexpr bool defers = Config::shape.defers_stores();
  static_assert(tile_n % 16 == 0 && (most_held == 0 || slabs == 1));

 public:
  using Params = StoreParams;
  static constexpr Store kind = Store::tma;
  // Flagged entries of a hi/lo product are added to after they have been stored.
  static constexpr bool fuses = Config::shape.input != Input::hi_lo;
  static constexpr bool reuses_stages = true;

  __device__ TmaStore(const Params& params, ptx::SharedAddress storage, int warp)
      : params_(params), storage_(storage), chunks_(chunks_of<Config>(storage, warp)) {}

  static __device__ void prefetch(const Params& params) {
    if (params.tma_cols > 0) ptx::prefetch_map(params.dst);
  }

  __device__ __forceinline__ void on_k_tile(const Tile& tile, int left) {
    send_one();
    if (is_time_to_prefetch(tile, left)) prefetch_terms(tile.place);
  }

  __device__ __forceinline__ void prepare(const Tile&, Accumulator&) { send_all(); }

  __device__ __forceinline__ void store(const Tile& tile, Accumulator& accumulator,
                                        bool stages_free) {
    static_assert(4 * consumers * spare_chunks * chunk_bytes <= Config::shape.chunks_offset());
    const Place& place = tile.place;
    const int warp = ptx::warp_index() - 4;
    const auto spare_of = [&](int owner) {
      return stages_free ? storage_ + owner * spare_chunks * chunk_bytes : no_spare_chunks;
    };
    if constexpr (Config::shape.swaps()) {
      if (params_.swapped) {
        store_swapped<Config>(params_, accumulator,
                              {place.row - warp % 4 * chunk_rows, place.col, place.matrix}, warp,
                              chunks_of<Config>(storage_, warp / 4 * 4), spare_of(warp / 4 * 4));
        return forget();
      }
    }
    take(accumulator, place, spare_of(warp));
  }

  // Shared memory must outlive the stores that read it.
  __device__ void end() {
    send_all();
    ptx::wait_for_store_reads<0>();
  }

 protected:
  // In place of store(), if the sums are the result and TMA takes all of dst.
  __device__ __forceinline__ void store_bare(const Tile& tile, const Accumulator& accumulator) {
    static_assert(most_held == 0);
    place_ = tile.place;
    send_quickly(accumulator, no_spare_chunks);
  }

 private:
  __device__ void prefetch_terms(const Place& place) const {
#pragma unroll 1
    for (int i = 0; i < params_.terms.count; ++i) {
      const View& view = params_.terms.at[i].view;
      const int per_line = is_16_bit(view.type) ? 64 : 32;
#pragma unroll 1
      for (int slab = 0; slab < slabs; ++slab) {
        const int row = min(place.row + 64 * slab + lane() / 2, static_cast<int>(view.rows) - 1);
#pragma unroll 1
        for (int first = 0; first < tile_n; first += 2 * per_line) {
          const int col =
              min(place.col + first + lane() % 2 * per_line, static_cast<int>(view.cols) - 1);
          ptx::prefetch_to_l2(static_cast<const char*>(view.data) +
                              view.offset(row, col, place.matrix) * (128 / per_line));
        }
      }
    }
  }

  // As much as spare registers allow is only rounded and held, so that the tensor cores can start
  // on the next tile; send_one() then sends it a chunk at a time. With spare chunks, it all goes at
  // once.
  __device__ __forceinline__ void take(Accumulator& accumulator, const Place& place,
                                       ptx::SharedAddress spare) {
    const TileFragment<Config> whole{accumulator, place};
    bool finished = true;
    // Each jump over a step of the epilogue would miss the instruction cache.
    if (!params_.bare) {
      whole.apply_factors(params_.problem);
      finished = add_whole_terms(whole);
    }
    const int now = !finished || spare != no_spare_chunks ? groups
                    : narrow()                            ? narrow_held_from
                                                          : wide_held_from;
    place_ = place;
    if (finished && now == groups && place.col + tile_n <= params_.tma_cols) {
      send_quickly(accumulator, spare);
    } else {
      send_groups(accumulator, now, finished, spare);
    }
    next_ = now;
    // On every path, so that the compiler can see that these registers are free until here.
    if constexpr (most_held > 0) hold(accumulator);
  }

  // Returns false if the rest of the epilogue has to be applied group by group.
  __device__ __forceinline__ bool add_whole_terms(const TileFragment<Config>& whole) const {
    if (!params_.terms_by_pairs) return false;
    if (params_.terms.count == 0) return true;
    if (whole.place.col + tile_n > params_.problem.n()) return false;
    add_terms(params_.terms, whole);
    return true;
  }

  // In place of take(), for a tile that has left another way.
  __device__ __forceinline__ void forget() {
    for (auto& sixteen : held_) {
#pragma unroll
      for (std::uint32_t& word : sixteen) word = 0;
    }
  }

  __device__ __forceinline__ void send_one() {
    if (defers && deferred_ > 0) {
      const int index = Config::shape.chunks - deferred_--;
      ptx::store_box(params_.dst, place_.col + 64 * index, place_.row, place_.matrix,
                     chunks_ + index * chunk_bytes, params_.policy);
    }
    if (most_held == 0 || next_ >= groups) return;
    const ptx::SharedAddress chunk = claim_chunk();
    if (narrow()) {
      with_index<ceil_div(groups - narrow_held_from, 2)>((next_ - narrow_held_from) / 2,
                                                         [&](int i) {
                                                           fill_narrow(chunk, 0, held_[i]);
                                                           fill_narrow(chunk, 1, held_[i] + 8);
                                                         });
    } else {
      with_index<most_held>(next_ - wide_held_from, [&](int i) { fill_wide(chunk, held_[i]); });
    }
    send(chunk, place_.row, first_col(next_, narrow() ? 64 : 32));
    next_ += narrow() ? 2 : 1;
  }

  __device__ __forceinline__ void send_all() {
#pragma unroll 1
    while ((most_held > 0 && next_ < groups) || (defers && deferred_ > 0)) send_one();
  }

  __device__ bool narrow() const { return !only_f32 && params_.narrow; }

  // Of the chunk of accumulators that holds this group first. The last chunk repeats columns if
  // need be, and so is whole.
  static __device__ constexpr int first_col(int group, int width) {
    return std::min(32 * group, tile_n - width);
  }

  // A finished tile that TMA can take, in the fewest instructions.
  __device__ __forceinline__ void send_quickly(const Accumulator& accumulator,
                                               ptx::SharedAddress spare) {
    const auto send_chunks = [&](auto width, auto fill) {
      constexpr int in_slab = ceil_div(tile_n, width.value);
      constexpr int count = slabs * in_slab;
      const auto first = [&](int i) { return first_col(i % in_slab * width / 32, width); };
      const auto store = [&](int i, ptx::SharedAddress chunk) {
        ptx::store_box(params_.dst, place_.col + first(i), place_.row + i / in_slab * 64,
                       place_.matrix, chunk, params_.policy);
      };
      constexpr bool fits = !Config::shape.holds && count <= Config::shape.chunks;
      if (fits) spare = claim_chunks(count);
      if (fits || (count <= spare_chunks && spare != no_spare_chunks)) {
#pragma unroll
        for (int i = 0; i < count; ++i)
          fill(spare + i * chunk_bytes, accumulator.value[i / in_slab] + first(i) / 2);
        ptx::fence_for_async_reads();
        __syncwarp();
#pragma unroll
        for (int i = 0; i < (fits && defers ? 1 : count); ++i) store(i, spare + i * chunk_bytes);
        if (fits && defers) deferred_ = count - 1;
      } else if constexpr (most_held == 0) {
#pragma unroll
        for (int i = 0; i < count; ++i) {
          const ptx::SharedAddress chunk = claim_chunk();
          fill(chunk, accumulator.value[i / in_slab] + first(i) / 2);
          ptx::fence_for_async_reads();
          __syncwarp();
          store(i, chunk);
        }
      }
    };
    if (!narrow()) {
      return send_chunks(
          std::integral_constant<int, 32>{},
          [](ptx::SharedAddress chunk, const Register* group) { fill_wide(chunk, group); });
    }
    with_narrow(params_.problem.dst.type, [&]<class T>(T) {
      send_chunks(std::integral_constant<int, 64>{},
                  [](ptx::SharedAddress chunk, const Register* two) {
#pragma unroll
                    for (int half = 0; half < 2; ++half) {
                      std::uint32_t pairs[8];
                      round_group<T>(two + 16 * half, pairs);
                      fill_narrow(chunk, half, pairs);
                    }
                  });
    });
  }

  __device__ void hold(const Accumulator& accumulator) {
    if (narrow()) {
      with_narrow(params_.problem.dst.type, [&]<class T>(T) {
#pragma unroll
        for (int i = 0; i < 2 * most_held; ++i) {
          std::uint32_t* eight = held_[i / 2] + i % 2 * 8;
          if (const int group = narrow_held_from + i / 2 * 2; group < groups) {
            round_group<T>(accumulator.value[0] + first_col(group, 64) / 2 + i % 2 * 16, eight);
          } else {
            for (int j = 0; j < 8; ++j) eight[j] = 0;
          }
        }
      });
      return;
    }
    // A plain copy would tempt the compiler to keep the next accumulators and these in the same
    // registers.
#pragma unroll
    for (int i = 0; i < 16 * most_held; ++i) {
      const Register* group = accumulator.value[0] + first_col(wide_held_from + i / 16, 32) / 2;
      held_[i / 16][i % 16] = std::bit_cast<std::uint32_t>(group[i % 16]) | params_.zero;
    }
  }

  // The first `count` groups of each slab.
  __device__ __forceinline__ void send_groups(const Accumulator& accumulator, int count,
                                              bool finished, ptx::SharedAddress spare) {
    int used = 0;
#pragma unroll
    for (int slab = 0; slab < slabs; ++slab) {
      const int row = place_.row + 64 * slab;
      ptx::SharedAddress chunk = 0;
#pragma unroll 1
      for (int index = 0; index < count; ++index) {
        Register group[16];
        with_index<groups>(index, [&](int i) {
#pragma unroll
          for (int j = 0; j < 16; ++j)
            group[j] = 16 * i + j < Accumulator::count ? accumulator.value[slab][16 * i + j] : 0;
        });
        if (!finished) {
          const GroupFragment<Config> fragment{group,
                                               {row, place_.col + 32 * index, place_.matrix}};
          add_terms(params_.terms, fragment);
          if constexpr (fuses) activate(params_.problem, fragment);
        }
        const int half = narrow() ? index % 2 : 0;
        if (half == 0 && spare == no_spare_chunks) {
          chunk = claim_chunk();
        } else if (half == 0) {
          ptx::wait_for_store_reads<spare_chunks - 1>();
          __syncwarp();
          chunk = spare + used++ % spare_chunks * chunk_bytes;
        }
        if (narrow()) {
          std::uint32_t pairs[8];
          with_narrow(params_.problem.dst.type, [&]<class T>(T) { round_group<T>(group, pairs); });
          fill_narrow(chunk, half, pairs);
        } else {
          fill_wide(chunk, group);
        }
        if (!narrow() || half == 1 || index == count - 1) send(chunk, row, 32 * (index - half));
      }
    }
  }

  // The next of the warp's chunks, once the store that last used it has read it.
  __device__ ptx::SharedAddress claim_chunk() {
    ptx::wait_for_store_reads<Config::shape.chunks - 1>();
    __syncwarp();
    next_chunk_ = (next_chunk_ + 1) % Config::shape.chunks;
    return chunks_ + next_chunk_ * chunk_bytes;
  }

  // The first `count`, which are then sent in order.
  __device__ ptx::SharedAddress claim_chunks(int count) {
    ptx::wait_for_store_reads<0>();
    __syncwarp();
    next_chunk_ = count - 1;
    return chunks_;
  }

  static __device__ void fill_narrow(ptx::SharedAddress chunk, int half,
                                     const std::uint32_t* eight) {
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      ptx::store_matrices(chunk + swizzled(lane() % 16, 64 * half + 32 * j + lane() / 16 * 16),
                          eight + 4 * j);
    }
  }

  template <class Word>
  static __device__ void fill_wide(ptx::SharedAddress chunk, const Word* sixteen) {
#pragma unroll
    for (int i = 0; i < 16; i += 2) {
      ptx::store_shared(chunk + swizzled(i / 2 % 2 * 8 + lane() / 4, i / 4 * 32 + lane() % 4 * 8),
                        std::bit_cast<float>(sixteen[i]), std::bit_cast<float>(sixteen[i + 1]));
    }
  }

  // The chunk that starts at this column of the tile.
  __device__ void send(ptx::SharedAddress chunk, int row, int first) const {
    const int col = place_.col + first;
    const int end = col + (narrow() ? 64 : 32);
    ptx::fence_for_async_reads();
    __syncwarp();
    if (end <= params_.tma_cols && (tile_n % 64 == 0 || end <= place_.col + tile_n)) {
      ptx::store_box(params_.dst, col, row, place_.matrix, chunk, params_.policy);
      return;
    }
    if (narrow()) {
      send_by_lanes<std::uint16_t>(chunk, row, col);
    } else {
      send_by_lanes<std::uint32_t>(chunk, row, col);
    }
    ptx::commit_stores();  // claim_chunk() counts a group of stores for each chunk.
  }

  // For any strides. It runs inside the main loop, so it must not branch on the lane.
  template <class Bits>
  __device__ void send_by_lanes(ptx::SharedAddress chunk, int row, int col) const {
    constexpr int each = 4 / sizeof(Bits);
    const View& dst = params_.problem.dst;
    const int cols = min(place_.col + tile_n, static_cast<int>(dst.cols)) - col;
    const int rows = cols > 0 ? min(chunk_rows, static_cast<int>(dst.rows) - row) : 0;
    Bits* to = static_cast<Bits*>(dst.data) + dst.offset(row, col + lane(), place_.matrix);
#pragma unroll 1
    for (int first = 0; first < rows; first += 4) {
      Bits values[4][each];
#pragma unroll
      for (int i = 0; i < 4 * each; ++i) {
        const int byte = (lane() + i % each * 32) * static_cast<int>(sizeof(Bits));
        ptx::load_shared(values[i / each][i % each], chunk + swizzled(first + i / each, byte));
      }
#pragma unroll
      for (int i = 0; i < 4; ++i, to += dst.row_stride) {
#pragma unroll
        for (int j = 0; j < each; ++j) {
          ptx::store_if(first + i < rows && lane() + 32 * j < cols, to + 32 * j * dst.col_stride,
                        values[i][j]);
        }
      }
    }
  }

  const Params& params_;
  ptx::SharedAddress storage_;
  ptx::SharedAddress chunks_;
  unsigned next_chunk_ = 0;
  std::uint32_t held_[std::max(most_held, 1)][16] = {};
  Place place_ = {};
  int next_ = groups;  // The first held group that has not been sent.
  int deferred_ = 0;   // The last so many chunks are full, and have not been sent.
};

}  // namespace mm::sm90
