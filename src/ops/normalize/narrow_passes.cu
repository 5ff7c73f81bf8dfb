#include "ops/normalize/narrow_passes.hpp"

#include "kernels/common/warp.cuh"
#include "kernels/passes/entrywise.cuh"
#include "ops/normalize/equals.hpp"

namespace mm {
namespace {

using entrywise::threads;

template <class Function>
void with_narrow_element(Type type, Function&& function) {
  with_device_element(type, [&]<class Element>(Element zero) {
    if constexpr (sizeof(Element) <= 4) function(zero);
  });
}

// Of some entries' distances from the first of them.
struct Sums {
  double count;
  double pivot;
  double first;
  double second;
  std::uint64_t fingerprint;

  __device__ void add(const Sums& other) {
    if (count == 0) pivot = other.pivot;
    const double gap = other.count > 0 ? other.pivot - pivot : 0;
    second += other.second + gap * (2 * other.first + other.count * gap);
    first += other.first + other.count * gap;
    count += other.count;
    fingerprint += other.fingerprint;
  }

  __device__ Sums from_lane(int gap) const {
    const auto get = [&](auto own) { return __shfl_down_sync(~0U, own, gap); };
    return {get(count), get(pivot), get(first), get(second), get(fingerprint)};
  }

  __device__ void record(const Measure& measure, std::int64_t row) const {
    const double mean = count > 0 ? first / count : 0;
    const double spread = second - first * mean;
    measure.record(
        row, {static_cast<std::int64_t>(count), 0, {pivot, 0}, {mean, 0}, spread < 0 ? 0 : spread});
    measure.moments[row].add_to_fingerprint(fingerprint);
  }
};

// How a panel is shared out. Neighbouring threads read neighbouring entries: of one row if the
// panel runs along them, and else of one column.
struct Shares {
  int lanes;  // Threads of a block that have one row.
  int parts;  // Blocks that have it. If there are several, their sums wait in the scratch.
  int part_cols;
  bool along;

  [[nodiscard]] __host__ __device__ int rows() const { return threads / lanes; }
};

template <class Element>
__global__ void __launch_bounds__(threads, 4) measure_rows(Measure measure, Shares shares) {
  constexpr int ahead = 16;
  __shared__ Sums gathered[threads];
  follow_prerequisite();
  const View& panel = measure.reading.panel;
  const auto thread = static_cast<int>(threadIdx.x);
  const std::int64_t top = std::int64_t{blockIdx.x} * shares.rows();
  const std::int64_t row = top + (shares.along ? thread / shares.lanes : thread % shares.rows());
  const int left = static_cast<int>(blockIdx.y) * shares.part_cols;
  const int end = row < panel.rows ? min(left + shares.part_cols, static_cast<int>(panel.cols)) : 0;
  int col = left + (shares.along ? thread % shares.lanes : thread / shares.rows());
  const Element* next = static_cast<const Element*>(panel.data) + panel.offset(row, col);
  const std::int64_t step = shares.lanes * panel.col_stride;

  Sums sums{};
  const auto add = [&](float x, int place) {
    if (measure.fingerprints) {
      sums.fingerprint +=
          std::uint64_t{__float_as_uint(x + 0.0F)} * key_of_place(measure.seen + place);
    }
    const double distance = x - sums.pivot;
    sums.first += distance;
    sums.second = fma(distance, distance, sums.second);
  };
  const auto missing = static_cast<float>(measure.reading.missing);
  const bool skips = measure.reading.has_missing;
  int count = 0;
  for (; col < end; col += ahead * shares.lanes, next += ahead * step) {
    const int left_over = (end - col - 1) / shares.lanes + 1;
    float entries[ahead];
#pragma unroll
    for (int i = 0; i < ahead; ++i)
      entries[i] = i < left_over ? static_cast<float>(next[i * step]) : 0;
    if (!skips && left_over >= ahead) {
      if (count == 0) sums.pivot = entries[0];
      count += ahead;
#pragma unroll
      for (int i = 0; i < ahead; ++i) add(entries[i], col + i * shares.lanes);
      continue;
    }
#pragma unroll
    for (int i = 0; i < ahead; ++i) {
      const float x = entries[i];
      if (i >= left_over || (skips && (x == missing || (isnan(x) && isnan(missing))))) continue;
      if (count++ == 0) sums.pivot = x;
      add(x, col + i * shares.lanes);
    }
  }
  sums.count = count;

  for (int gap = shares.along ? shares.lanes / 2 : 0; gap > 0; gap /= 2)
    sums.add(sums.from_lane(gap));
  gathered[thread] = sums;
  __syncthreads();
  if (thread >= shares.rows() || top + thread >= panel.rows) return;
  sums = gathered[shares.along ? thread * shares.lanes : thread];
  for (int other = thread + shares.rows(); !shares.along && other < threads; other += shares.rows())
    sums.add(gathered[other]);
  if (shares.parts == 1) return sums.record(measure, top + thread);
  static_cast<Sums*>(measure.scratch.data)[(top + thread) * shares.parts + blockIdx.y] = sums;
}

// A warp has a row.
__global__ void __launch_bounds__(threads) join_parts(Measure measure, int parts) {
  follow_prerequisite();
  const std::int64_t row = std::int64_t{blockIdx.x} * (threads / 32) + threadIdx.x / 32;
  if (row >= measure.reading.panel.rows) return;
  Sums sums{};
  for (int part = lane(); part < parts; part += 32)
    sums.add(static_cast<const Sums*>(measure.scratch.data)[row * parts + part]);
  for (int gap = 16; gap > 0; gap /= 2) sums.add(sums.from_lane(gap));
  if (lane() == 0) sums.record(measure, row);
}

// Few rows are cut into parts, so that there are blocks for every multiprocessor.
Shares shares_of(const Measure& measure) {
  const View& panel = measure.reading.panel;
  Shares shares{.lanes = 8, .parts = 1, .part_cols = 0, .along = panel.runs_along_rows()};
  if (shares.along) {
    shares.lanes = panel.cols >= 2048 ? 32 : panel.cols >= 512 ? 16 : 8;
  } else if (panel.rows >= 64) {
    shares.lanes = 4;
  }
  const std::int64_t room = measure.scratch.cols / std::int64_t{sizeof(Sums)} / panel.rows;
  const std::int64_t wanted = 2048 / ceil_div(panel.rows, shares.rows());
  const std::int64_t parts = std::min({room, wanted, panel.cols / (64 * shares.lanes)});
  shares.part_cols =
      static_cast<int>(round_up(ceil_div(panel.cols, std::max<std::int64_t>(parts, 1)), 32));
  shares.parts = static_cast<int>(ceil_div(panel.cols, shares.part_cols));
  return shares;
}

// What settled moments do to an entry.
struct Change {
  double pivot = 0;
  double scale = 1;
  double mean = 0;
  double factor = 1;

  Change() = default;
  __device__ explicit Change(const Moments& moments)
      : pivot(moments.pivot.real),
        scale(scale_of(static_cast<int>(moments.range))),
        mean(moments.mean.real),
        factor(moments.spread) {}

  __device__ double operator()(double x) const { return fma(x - pivot, scale, -mean) * factor; }
};

constexpr int places_each = 4;  // Of a line, for a thread.
constexpr int lines_each = 8;   // For a warp.

// Lines are what lies in one piece: the vectors, or with `across` the features.
template <class Element, bool across>
__global__ void __launch_bounds__(threads, 2) rescale_lines(Rescale rescale, Tiling tiling) {
  follow_prerequisite();
  const Reading& reading = rescale.reading;
  const View from = across ? reading.panel.transposed() : reading.panel;
  const View to = across ? rescale.dst.transposed() : rescale.dst;
  const Moments* of_lines = across ? reading.features : reading.vectors;
  const Moments* of_places = across ? reading.vectors : reading.features;
  const auto change_of = [&](const Moments* moments, std::int64_t i, bool of_vector) {
    Change change = moments != nullptr ? Change(moments[i]) : Change();
    if (of_vector && rescale.exactly) change.factor = power_of_two_in(change.factor);
    return change;
  };
  tiling.for_each([&](const TileOrigin& origin) {
    const std::int64_t top = origin.row + threadIdx.x / 32 * lines_each;
    const std::int64_t left = origin.col + lane();
    Element entries[lines_each][places_each] = {};
    Change places[places_each];
#pragma unroll
    for (int j = 0; j < places_each; ++j) {
      if (left + 32 * j >= to.cols) continue;
      places[j] = change_of(of_places, left + 32 * j, across);
#pragma unroll
      for (int i = 0; i < lines_each; ++i) {
        if (top + i < to.rows)
          entries[i][j] = element_at<Element>(from, from.offset(top + i, left + 32 * j));
      }
    }
#pragma unroll
    for (int i = 0; i < lines_each; ++i) {
      if (top + i >= to.rows) break;
      const Change line = change_of(of_lines, top + i, !across);
#pragma unroll
      for (int j = 0; j < places_each; ++j) {
        const Change& feature = across ? line : places[j];
        double x = static_cast<float>(entries[i][j]);
        if (reading.features != nullptr) {
          x = reading.is_missing(x)  ? (reading.standardizes ? 0 : feature.pivot + feature.mean)
              : reading.standardizes ? feature(x)
                                     : x;
        }
        if (reading.vectors != nullptr) x = (across ? places[j] : line)(x);
        if (left + 32 * j >= to.cols) continue;
        const std::int64_t at = (top + i) * to.row_stride + left + 32 * j;
        store(to, at, static_cast<float>(x));
      }
    }
  });
}

}  // namespace

void launch_on_narrow(const Measure& measure, cudaStream_t stream) {
  const View& panel = measure.reading.panel;
  const Shares shares = shares_of(measure);
  const dim3 grid(static_cast<unsigned>(ceil_div(panel.rows, shares.rows())), shares.parts);
  with_narrow_element(panel.type, [&]<class Element>(Element) {
    launch_dependent(measure_rows<Element>, grid, threads, 0, stream, measure, shares);
  });
  if (shares.parts == 1) return;
  launch_dependent(join_parts, static_cast<unsigned>(ceil_div(panel.rows, threads / 32)), threads,
                   0, stream, measure, shares.parts);
}

void launch_on_narrow(const Rescale& rescale, cudaStream_t stream) {
  const bool across = rescale.dst.col_stride != 1;
  const Tiling tiling(across ? rescale.dst.transposed() : rescale.dst, threads / 32 * lines_each,
                      32 * places_each);
  with_narrow_element(rescale.reading.panel.type, [&]<class Element>(Element) {
    launch_dependent(across ? rescale_lines<Element, true> : rescale_lines<Element, false>,
                     tiling.grid(), threads, 0, stream, rescale, tiling);
  });
}

}  // namespace mm
