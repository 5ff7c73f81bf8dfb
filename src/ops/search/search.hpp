// Top-k without C: the pass that merges a part of the corpus into each query's best.
//
// Tensor cores *screen* all pairs, and keep only two upper bounds for each *bin* of columns. The
// pairs that those bounds leave in doubt are then *scored* in plain arithmetic, and only such
// scores are ranked. Queries with too many doubts are *swept*: scored against every vector, in
// tiles. Very few queries are not screened, but *scanned*, each on its own.
// docs/internals/methods.md has the bounds.
#pragma once

#include "ops/select/pick.hpp"
#include "stream/execute/pass.hpp"

namespace mm::search {

// The largest is best, so distances are negated.
enum class Score { product, cosine, distance, squared_distance };

MM_HOST_DEVICE constexpr bool is_distance(Score score) { return score >= Score::distance; }

// From the sum of products or of squared differences, and each vector's sum of squares. The root of
// a rounded square is exact, so equal vectors have a cosine of exactly 1.
template <class Real>
MM_HOST_DEVICE float finished(Score score, Real sum, Real xx, Real yy) {
  if (score == Score::cosine) {
    const Real cosine = sum / std::sqrt(xx * yy);
    return static_cast<float>(cosine > 1 ? 1 : cosine < -1 ? -1 : cosine);
  }
  return static_cast<float>(score == Score::product    ? sum
                            : score == Score::distance ? -std::sqrt(sum)
                                                       : -sum);
}

// Beyond these, the bounds are too loose, and a key has no room for a column.
inline constexpr std::int64_t longest_vector = 8192;
inline constexpr std::int64_t largest_corpus = INT32_MAX;

enum class Screen {
  none,
  mma,
  // The rest are Hopper's.
  staggered,  // For short vectors, whose bins take longer than their products.
  ping_pong,
  measuring,  // It takes the norms of the corpus as that passes.
};

// One consumer takes all of a tile's stages before the other takes any, so they must fit at once.
inline constexpr std::int64_t longest_staggered_bytes = 512;

struct Sizes {
  Type type;  // f32, f16, bf16 or i8.
  std::int64_t queries;
  std::int64_t corpus;
  std::int64_t length;
  int k;
};

struct Method {
  Screen screen = Screen::none;
  bool narrow = false;  // Whether a span of columns has four bins, and not one.

  // The columns of which one warp has a row's sums.
  [[nodiscard]] constexpr int span() const {
    return screen == Screen::mma         ? 32
           : screen == Screen::staggered ? 256
           : screen == Screen::ping_pong ? 192
                                         : 128;
  }
};

bool can_screen(const DeviceInfo& device);

// It serves any smaller sizes too, in no more scratch.
Method method_for(const Sizes& sizes, const DeviceInfo& device);
std::int64_t scratch_bytes(const Sizes& sizes, const Method& method);

struct Search {
  // Their rows are the vectors. On a GPU, each is contiguous and starts on a multiple of 16 bytes.
  View queries;
  View corpus;
  Score score;
  std::int64_t row;  // Of the first pair, in C.
  std::int64_t col;
  bool omits_diagonal;

  Pick* picks;  // As in Best.
  int k;
  bool afresh;  // Otherwise they are the best of other columns.

  Method method;
  void* scratch;

  [[nodiscard]] Sizes sizes() const {
    return {queries.type, queries.rows, corpus.rows, queries.cols, k};
  }

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {queries, corpus, bytes_of(picks, queries.rows * k),
            bytes_of(static_cast<char*>(scratch), scratch_bytes(sizes(), method))};
  }
};

// Sets the mark of each vector whose entries are all 0.
struct MarkZeros {
  View vectors;
  std::int8_t* marks;

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {vectors, bytes_of(marks, vectors.rows)};
  }
};

}  // namespace mm::search
