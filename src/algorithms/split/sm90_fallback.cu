// The bf16x3 kernel beneath a product of hi and lo on Hopper. It does the whole problem if that one
// gave up, or else the gathered tiles, of which there are usually none.
#include "algorithms/split/entry.hpp"
#include "algorithms/split/short_vectors.cuh"
#include "kernels/sm90/bf16x3/entry.hpp"
#include "kernels/sm90/bf16x3/instance.cuh"

namespace mm::split {
namespace {

namespace x3 = sm90::bf16x3;

static_assert(x3::tile_m == Mask::side && x3::square.tile_n == Mask::side);

const Mask& mask_of(const x3::Setup& setup) {
  return std::any_cast<const Workspace*>(setup.launch.fused.epilogue)->mask;
}

class OwedTiles : public x3::AllTiles {
 public:
  struct Params : AllTiles::Params {
    explicit Params(const x3::Setup& setup) : AllTiles::Params(setup), mask(mask_of(setup)) {}

    Mask mask;
  };

  explicit __device__ OwedTiles(const Params& params) : AllTiles(params) {}

  __device__ bool begin() {
    AllTiles::begin();
    const Verdict verdict = *mask().verdict;
    const int gathered = static_cast<int>(verdict.gathers) * params_.schedule.slices;
    gathered_ = __shfl_sync(~0U, verdict.gave_up != 0 ? -1 : gathered, 0);
    return gathered_ != 0;
  }

  template <class Body>
  __device__ __forceinline__ void for_each_tile(sm90::Pipeline&, Body&& body) const {
    walk(*this, params_.schedule, body);
  }

  __device__ int count() const { return gathered_ < 0 ? AllTiles::count() : gathered_; }

  __device__ x3::Job job(int index) const {
    if (gathered_ < 0) return AllTiles::job(index);
    const auto [strip, first] = mask().gathers[params_.schedule.by_slices.divide(index)];
    x3::Job job = job_at({strip.index, strip.index, strip.matrix, index});
    const x3::Vectors listed{0, min(Mask::side, static_cast<int>(mask().length(strip)) - first),
                             mask().list(strip) + first};
    if (strip.of_rows) job.rows = listed;
    if (!strip.of_rows) job.cols = listed;
    return job;
  }

 private:
  __device__ const Mask& mask() const { return static_cast<const Params&>(params_).mask; }

  int gathered_ = 0;  // How many such jobs there are, or -1 for the whole problem.
};

// Of a gathered tile, only the flagged entries are wanted.
class OwedEntries : public x3::DirectStore {
 public:
  struct Params : DirectStore::Params {
    explicit Params(const x3::Setup& setup)
        : DirectStore::Params(setup), mask(mask_of(setup)), partial(setup.schedule.slices > 1) {}

    Mask mask;
    bool partial;  // Whether the reducer follows.
  };

  static void reduce(const Problem& problem, const SplitK& split, const Launch& launch) {
    launch_fallback_reducer(problem, split, launch);
  }

  using DirectStore::DirectStore;

  template <class Tile, class Accumulator>
  __device__ __forceinline__ void store(const Tile& tile, const Accumulator& accumulator,
                                        bool) const {
    const x3::Job job = tile.job();
    if (__all_sync(~0U, !job.is_gathered())) return DirectStore::store(tile, accumulator, false);
    const auto& params = static_cast<const Params&>(params_);
    const Problem& problem = params.problem;
    // Eight entries at a time, so that their loads are in flight together.
#pragma unroll 1
    for (int first = 0; first < Accumulator::count; first += 8) {
      float sums[8] = {};
#pragma unroll
      for (int i = 0; i < Accumulator::count; ++i) {
        if (i / 8 * 8 == first) sums[i % 8] = accumulator.value[0][i];
      }
      float* places[8];
      float old[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int row = x3::first_row() + i / 2 % 2 * 8;
        const int col = 2 * first + x3::column_of(i);
        const Entry entry{job.rows[row], job.cols[col], job.matrix};
        const bool owed = (row < job.rows.count) & (col < job.cols.count) & params.mask.has(entry) &
                          (params.mask.goes_with_row(entry) == (job.rows.list != nullptr));
        float* place = static_cast<float*>(problem.dst.data) +
                       problem.dst.offset(entry.row, entry.col, job.layer);
        places[i] = owed ? place : nullptr;
        old[i] = owed && !params.partial ? *place : 0;
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if (places[i] != nullptr) *places[i] = add_scaled(problem.alpha, sums[i], old[i]);
      }
      __syncwarp();
    }
  }
};

}  // namespace

Operations sm90_fallbacks() {
  static const x3::Variant variant =
      x3::variant<x3::square, OwedTiles, OwedEntries>("fallback", "", true);
  static const OperationList<x3::Product> all({std::span(&variant, 1)});
  return all.list();
}

}  // namespace mm::split
