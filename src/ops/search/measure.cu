// The passes before the screen: they take each vector's norm, and make the f16 copies of f32.
#include "kernels/common/dependent_launch.cuh"
#include "ops/distance/pivot.hpp"
#include "ops/search/launch.hpp"
#include "ops/search/terms.cuh"
#include "ops/search/vectors.cuh"

namespace mm::search {
namespace {

constexpr int threads = 256;

// A warp has one of the samples, and a thread one feature.
__global__ void __launch_bounds__(32 * pivot_samples)
    find_pivot(const __grid_constant__ Arguments arguments) {
  __shared__ float factors[pivot_samples];
  follow_prerequisite();
  const Search& search = arguments.search;
  const View& vectors = search.score == Score::product ? search.corpus : search.queries;
  const auto length = static_cast<int>(vectors.cols);
  const auto sample = [&](int i) {
    return vector_of(vectors, static_cast<int>(pivot_sample(i, vectors.rows)));
  };
  float factor = 1;
  if (search.score == Score::cosine) {
    const Measured own = measured<float>(sample(threadIdx.x / 32), length, 32, true);
    factor = own.kind == Kind::tame ? rsqrtf(own.squares) : CUDART_NAN_F;
  }
  if (lane() == 0) factors[threadIdx.x / 32] = factor;
  __syncthreads();
  const auto l = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (l >= round_up(length, 4)) return;
  arguments.scratch.pivot[l] = l >= length ? 0 : median_of_finite<float>([&](int i) {
    return reinterpret_cast<const float*>(sample(i))[l] * factors[i];
  });
}

struct Copied : Measured {
  float lost;  // As row_of() takes it.
};

// The vector is read two or three times, but from the L1 cache after the first.
__device__ Copied copied(const Arguments& arguments, const char* vector, bool is_query, int lanes,
                         uint2* copy) {
  const Score score = arguments.search.score;
  const auto length = static_cast<int>(arguments.search.queries.cols);
  const float moved = is_query && score == Score::product ? 0 : 1;
  Measured given{1, Kind::tame};
  if (score == Score::cosine) given = measured<float>(vector, length, lanes, true);
  const float factor = 1 / sqrtf(given.squares);
  const auto for_each = [&](const auto& visit) {
    for_each_unit<1>({vector}, 4 * length, lanes, [&](int index, const uint4* raw) {
      const Unit<float> pivot =
          widened<float>(reinterpret_cast<const uint4*>(arguments.scratch.pivot)[index]);
      Unit<float> unit = widened<float>(*raw);
      for (int i = 0; i < 4; ++i) unit[i] = fmaf(unit[i], factor, -moved * pivot[i]);
      visit(index, unit, pivot);
    });
  };

  float squares = 0;
  float along = 0;
  float of_pivot = 0;
  int nonzero = 0;
  for_each([&](int, const Unit<float>& unit, const Unit<float>& pivot) {
    for (int i = 0; i < 4; ++i) {
      squares = fmaf(unit[i], unit[i], squares);
      along = fmaf(unit[i], pivot[i], along);
      of_pivot = fmaf(pivot[i], pivot[i], of_pivot);
      if (unit[i] != 0) nonzero = 1;
    }
  });
  Copied found{{sum_over(lanes, squares), given.kind}, 0};
  const Kind kind = kind_of(found.squares, sum_over(lanes, nonzero) > 0, false);
  if (given.kind == Kind::tame) found.kind = kind;
  // The norm goes between 8 and 16, so that no entry overflows, and none that underflows matters.
  if (found.kind == Kind::tame && found.squares > 0) {
    found.scale = scalbnf(8, -ilogbf(sqrtf(found.squares)));
  }
  const float rounding = static_cast<float>(length / 4 + 64) * 0x1p-24F;
  if (score == Score::cosine) found.lost = 1 + rounding;
  if (moved == 0) {
    found.lost =
        sum_over(lanes, along) + rounding * sqrtf(found.squares) * sqrtf(sum_over(lanes, of_pivot));
  }

  if (copy == nullptr) return found;
  for_each([&](int index, const Unit<float>& unit, const Unit<float>&) {
    const auto pair = [&](int i) {
      return std::bit_cast<std::uint32_t>(
          __half2_raw(__floats2half2_rn(unit[i] * found.scale, unit[i + 1] * found.scale)));
    };
    copy[index] = {pair(0), pair(2)};
  });
  return found;
}

// The first blocks have the queries. `lanes` threads share a vector.
template <class T>
__global__ void __launch_bounds__(threads, 4)
    measure(const __grid_constant__ Arguments arguments, unsigned query_blocks, int lanes) {
  follow_prerequisite();
  const auto& [search, scratch, error] = arguments;
  const bool is_query = blockIdx.x < query_blocks;
  const View& vectors = is_query ? search.queries : search.corpus;
  const auto index = static_cast<int>(
      (blockIdx.x - (is_query ? 0 : query_blocks)) * (threads / lanes) + threadIdx.x / lanes);
  const bool inside = index < vectors.rows;
  const char* vector = vector_of(vectors, inside ? index : 0);
  Copied found{};
  if constexpr (std::is_same_v<T, float>) {
    const View& copies = is_query ? scratch.queries : scratch.corpus;
    found = copied(arguments, vector, is_query, lanes,
                   inside ? static_cast<uint2*>(copies.address(index, 0)) : nullptr);
  } else {
    found = {
        measured<T>(vector, static_cast<int>(vectors.cols), lanes, search.score == Score::cosine),
        0};
  }
  if ((lane() & (lanes - 1)) != 0) return;
  if (is_query) {
    if (inside) scratch.rows[index] = row_of(arguments, found, found.lost);
    return;
  }
  if (!inside) found.kind = Kind::void_;
  scratch.columns[index] = column_of(arguments, found);
  if (found.kind == Kind::wild) append(scratch.wild, index);
}

// A warp has a vector, and stops at its first 32 entries that are not all 0.
__global__ void __launch_bounds__(threads) mark_zeros(MarkZeros mark) {
  follow_prerequisite();
  const View& vectors = mark.vectors;
  const std::int64_t row = std::int64_t{blockIdx.x} * (threads / 32) + threadIdx.x / 32;
  if (row >= vectors.rows) return;
  for (std::int64_t first = 0; first < vectors.cols; first += 32) {
    const std::int64_t l = std::min(first + lane(), vectors.cols - 1);
    if (__any_sync(~0U, load<double>(vectors, vectors.offset(row, l)) != 0)) return;
  }
  if (lane() == 0) mark.marks[row] = 1;
}

}  // namespace

void launch_measure(const Arguments& arguments, cudaStream_t stream) {
  const Search& search = arguments.search;
  const std::int64_t length = search.queries.cols;
  if (search.queries.type == Type::f32) {
    launch_dependent(find_pivot, static_cast<unsigned>(ceil_div(length, 32 * pivot_samples)),
                     32 * pivot_samples, 0, stream, arguments);
  }
  const std::int64_t units = length * size_of(search.queries.type) / unit_bytes;
  const int lanes = units > 64 ? 32 : units > 32 ? 16 : 8;
  const std::int64_t columns = search.method.screen == Screen::measuring
                                   ? 0
                                   : round_up(search.corpus.rows, arguments.scratch.span);
  const auto query_blocks = static_cast<unsigned>(
      arguments.measures_late() ? 0 : ceil_div(search.queries.rows, threads / lanes));
  with_searched(search.queries.type, [&]<class T>(T) {
    launch_dependent(measure<T>, query_blocks + static_cast<unsigned>(columns / (threads / lanes)),
                     threads, 0, stream, arguments, query_blocks, lanes);
  });
}

void MarkZeros::launch(cudaStream_t stream) const {
  launch_dependent(mark_zeros, static_cast<unsigned>(ceil_div(vectors.rows, threads / 32)), threads,
                   0, stream, *this);
}

}  // namespace mm::search
