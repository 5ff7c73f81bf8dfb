#include "ops/missing/masked.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "core/clones.hpp"
#include "cpu/share.hpp"

namespace mm {
namespace {

constexpr std::int64_t word_bits = BitMasks::word_bits;

double& at(const View& matrix, std::int64_t row, std::int64_t col) {
  return static_cast<double*>(matrix.data)[matrix.offset(row, col)];
}

// Calls visit(row, col) for a block of that shape, in the order that the matrix is stored.
template <class Visit>
void in_stored_order(const View& matrix, std::int64_t rows, std::int64_t cols, Visit visit) {
  if (matrix.runs_along_rows()) {
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = 0; j < cols; ++j) visit(i, j);
    }
  } else {
    for (std::int64_t j = 0; j < cols; ++j) {
      for (std::int64_t i = 0; i < rows; ++i) visit(i, j);
    }
  }
}

constexpr std::int64_t expanded_vectors = 64;

// One word's places, of the vectors from `top` on. It has no branch, since gaps are unpredictable.
MM_CLONED void expand_word(View values, BitMasks masks, Reading reading, const Origin* origins,
                           std::int64_t top, std::int64_t word) {
  const std::int64_t rows = std::min(expanded_vectors, values.rows - top);
  const std::int64_t left = word * word_bits;
  const bool nan_is_missing = std::isnan(reading.missing);
  std::array<std::uint64_t, expanded_vectors> bits{};
  const auto expand = [&](std::int64_t i, std::int64_t j) {
    const double x = at(reading.panel, top + i, left + j);
    const Origin& origin = origins[top + i];
    const bool missing = nan_is_missing ? std::isnan(x) : x == reading.missing;
    const std::uint64_t kept = 1U ^ (unsigned{missing} | unsigned{std::isnan(origin.scale)});
    at(values, top + i, left + j) =
        std::bit_cast<double>(std::bit_cast<std::uint64_t>(origin.distance_to(x)) & -kept);
    bits[i] |= kept << j;
  };
  in_stored_order(values, rows, std::min(word_bits, values.cols - left), expand);
  std::copy_n(bits.begin(), rows, masks.word(word) + top);
}

constexpr std::int64_t counted_rows = 4;
constexpr std::int64_t counted_cols = 512;

// For a few rows from `top` on, and the columns from `begin` to `end`.
MM_CLONED void count_band(View counts, BitMasks rows, BitMasks cols, bool first, std::int64_t top,
                          std::int64_t begin, std::int64_t end) {
  const std::int64_t height = std::min(counted_rows, counts.rows - top);
  for (std::int64_t left = begin; left < end; left += counted_cols) {
    const std::int64_t width = std::min(counted_cols, end - left);
    std::array<std::array<std::int32_t, counted_rows>, counted_cols> shared{};
    for (std::int64_t word = 0; word < rows.words(); ++word) {
      std::array<std::uint64_t, counted_rows> own{};
      std::copy_n(rows.word(word) + top, height, own.begin());
      const std::uint64_t* others = cols.word(word) + left;
      for (std::int64_t j = 0; j < width; ++j) {
        for (int i = 0; i < counted_rows; ++i) shared[j][i] += std::popcount(own[i] & others[j]);
      }
    }
    in_stored_order(counts, height, width, [&](std::int64_t i, std::int64_t j) {
      double& count = at(counts, top + i, left + j);
      count = (first ? 0 : count) + shared[j][i];
    });
  }
}

// Sums for a few vectors at once, which fill a cache line.
struct alignas(64) Lanes {
  static constexpr int count = 8;
  using Four [[gnu::vector_size(4 * sizeof(double))]] = double;

  std::array<Four, count / 4> fours;

  [[nodiscard]] double operator[](std::int64_t lane) const { return fours[lane / 4][lane % 4]; }
  void set(std::int64_t lane, double x) { fours[lane / 4][lane % 4] = x; }
  void operator+=(const Lanes& other) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < fours.size(); ++i) fours[i] += other.fours[i];
  }
};

// A task's tables and totals stay in L2.
constexpr std::int64_t most_masks = 2048;
// Totals move to the result this often, so that a long sum loses no more digits than gemm's.
constexpr std::int64_t run_words = 16;

struct Target {
  View sums;
  bool of_squares;
};

// Some vectors against some masks. The targets share the lanes equally.
struct Task {
  std::span<const Target> targets;
  View values;
  BitMasks masks;
  std::int64_t top;
  std::int64_t left;
  std::int64_t width;
  bool first;

  [[nodiscard]] std::int64_t lanes_each() const { return Lanes::count / std::ssize(targets); }
  [[nodiscard]] std::int64_t height() const { return std::min(lanes_each(), values.rows - top); }

  [[nodiscard]] std::array<Lanes, word_bits> terms_of(std::int64_t word) const {
    std::array<Lanes, word_bits> terms{};
    const std::int64_t start = word * word_bits;
    const std::int64_t places = std::min(word_bits, values.cols - start);
    for (std::int64_t lane = 0; const Target& target : targets) {
      for (std::int64_t i = 0; i < height(); ++i) {
        for (std::int64_t place = 0; place < places; ++place) {
          const double x = at(values, top + i, start + place);
          terms[place].set(lane + i, target.of_squares ? x * x : x);
        }
      }
      lane += lanes_each();
    }
    return terms;
  }

  void store(const Lanes* totals, bool adds) const {
    for (std::int64_t lane = 0; const Target& target : targets) {
      const View sums = target.sums;
      in_stored_order(sums, height(), width, [&](std::int64_t i, std::int64_t j) {
        double& sum = at(sums, top + i, left + j);
        sum = (adds ? sum : 0) + totals[j][lane + i];
      });
      lane += lanes_each();
    }
  }
};

// Each table is for so many places.
template <int bits>
MM_CLONED void sum_by_tables(const Task& task) {
  constexpr int groups = word_bits / bits;
  constexpr int subsets = 1 << bits;
  std::array<std::array<Lanes, subsets>, groups> tables;
  std::array<Lanes, most_masks> totals;
  const std::int64_t words = task.masks.words();
  const std::int64_t width = task.width;
  for (std::int64_t run = 0; run < words; run += run_words) {
    std::fill_n(totals.begin(), width, Lanes{});
    for (std::int64_t word = run; word < std::min(run + run_words, words); ++word) {
      const std::array<Lanes, word_bits> terms = task.terms_of(word);
      for (int group = 0; group < groups; ++group) {
        std::array<Lanes, subsets>& table = tables[group];
        table[0] = {};
        for (int bit = 0; bit < bits; ++bit) {
          const Lanes term = terms[group * bits + bit];
          for (int without = 0; without < 1 << bit; ++without) {
            Lanes sum = term;
            sum += table[without];
            table[without + (1 << bit)] = sum;
          }
        }
      }
      const std::uint64_t* masks = task.masks.word(word) + task.left;
      for (std::int64_t j = 0; j < width; ++j) {
        const std::uint64_t mask = masks[j];
        Lanes sum = tables[0][mask % subsets];
#pragma GCC unroll 16
        for (int group = 1; group < groups; ++group) {
          sum += tables[group][(mask >> (group * bits)) % subsets];
        }
        totals[j] += sum;
      }
    }
    task.store(totals.data(), !task.first || run > 0);
  }
}

// A table takes about as long to make as it takes to look up as many masks as it has entries.
double cost_of_tables(int bits, std::int64_t masks) {
  const auto users = static_cast<double>(std::clamp<std::int64_t>(masks, 1, most_masks));
  return 2.2 / bits * (1 + 1.3 * (1 << bits) / users);
}

}  // namespace

double summing_cost(std::int64_t masks) {
  return std::min(cost_of_tables(4, masks), cost_of_tables(8, masks));
}

void expand_to_bits(const Expand& expand) {
  const View& values = expand.dst[Expand::values];
  const BitMasks masks = BitMasks::in(expand.dst[Expand::masks]);
  const std::int64_t bands = ceil_div(values.rows, expanded_vectors);
  const std::int64_t words = masks.words();
  const bool by_rows = values.runs_along_rows();
  share(0, bands * words, expanded_vectors * word_bits, [&](std::int64_t index) {
    expand_word(values, masks, expand.reading, expand.origins,
                (by_rows ? index / words : index % bands) * expanded_vectors,
                by_rows ? index % words : index / bands);
  });
}

void count_shared(const View& counts, const BitMasks& rows, const BitMasks& cols, bool first,
                  bool upper_only) {
  if (counts.data == nullptr) return;
  const bool by_rows = counts.runs_along_rows();
  const View lines = by_rows ? counts : counts.transposed();
  const std::int64_t work = counted_rows * lines.cols * rows.words();
  share(0, ceil_div(lines.rows, counted_rows), work, [&](std::int64_t band) {
    const std::int64_t top = band * counted_rows;
    count_band(lines, by_rows ? rows : cols, by_rows ? cols : rows, first, top,
               upper_only && by_rows ? top : 0,
               upper_only && !by_rows ? std::min(top + counted_rows, lines.cols) : lines.cols);
  });
}

void sum_over_masks(const View& sums, const View& squares, const View& values,
                    const BitMasks& masks, bool first) {
  if (sums.data == nullptr && squares.data == nullptr) return;
  const std::array both{Target{sums, false}, Target{squares, true}};
  const std::span targets(both.begin() + int{sums.data == nullptr},
                          both.end() - int{squares.data == nullptr});
  const std::int64_t height = Lanes::count / std::ssize(targets);
  const std::int64_t down = ceil_div(values.rows, height);
  const std::int64_t width = ceil_div(masks.vectors, ceil_div(masks.vectors, most_masks));
  auto* sum =
      cost_of_tables(4, width) < cost_of_tables(8, width) ? sum_by_tables<4> : sum_by_tables<8>;
  const std::int64_t work = (width + word_bits) * masks.words() * Lanes::count;
  share(0, down * ceil_div(masks.vectors, width), work, [&](std::int64_t index) {
    const std::int64_t left = index / down * width;
    sum({targets, values, masks, index % down * height, left, std::min(width, masks.vectors - left),
         first});
  });
}

}  // namespace mm
