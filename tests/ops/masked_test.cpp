// The CPU's sums over bit masks, on whole numbers, whose sums are exact in any order.
#include "ops/missing/masked.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace mm {
namespace {

constexpr double poison = -7777;

// Each line is followed by an entry that nothing may write.
struct Padded {
  std::vector<double> entries;
  View view;

  Padded(std::int64_t rows, std::int64_t cols, bool by_columns)
      : entries((rows + 1) * (cols + 1), poison),
        view(by_columns
                 ? View::row_major(entries.data(), Type::f64, cols, rows, rows + 1).transposed()
                 : View::row_major(entries.data(), Type::f64, rows, cols, cols + 1)) {}

  double& operator()(std::int64_t i, std::int64_t j) { return entries[view.offset(i, j)]; }
};

// Vectors in which 0 is the missing value.
struct Panel {
  Padded given;
  Padded values;
  std::vector<std::uint64_t> bits;
  BitMasks masks;

  Panel(std::int64_t vectors, std::int64_t places, bool by_columns, std::mt19937& random)
      : given(vectors, places, by_columns),
        values(vectors, places, by_columns),
        bits(vectors * ceil_div(places, BitMasks::word_bits), ~0ULL),
        masks{bits.data(), vectors, places} {
    for (std::int64_t i = 0; i < vectors; ++i) {
      for (std::int64_t j = 0; j < places; ++j) {
        const bool missing = static_cast<std::int64_t>(random() % 4) < i % 5;
        given(i, j) = missing ? 0 : static_cast<double>(1 + random() % 1000);
      }
    }
    const std::vector<Origin> origins(vectors, {{}, 1, 0});
    expand_to_bits({{values.view, View::row_major(bits.data(), Type::f64, vectors, places, 0), {}},
                    {.panel = given.view, .has_missing = true},
                    origins.data()});
  }
};

// The shapes have both sizes of table, and more masks and places than one task takes at once.
TEST(MaskedTest, SumsAndCountsAreThoseOfTheSharedPlaces) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (const auto [m, n, k] : {std::array{1, 1, 1}, {70, 9, 64}, {9, 2051, 67}, {5, 400, 2100}}) {
    for (int layout = 0; layout < 4; ++layout) {
      SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k << ", layout " << layout);
      Panel a(m, k, layout % 2 == 0, random);
      Panel b(n, k, layout % 2 == 1, random);
      std::vector<Padded> found;
      std::vector<Padded> expected;
      for (int i = 0; i < 5; ++i) {
        found.emplace_back(m, n, layout < 2);
        expected.emplace_back(m, n, layout < 2);
      }
      for (const bool first : {true, false}) {
        count_shared(found[0].view, a.masks, b.masks, first, false);
        sum_over_masks(found[1].view, found[2].view, a.values.view, b.masks, first);
        sum_over_masks(found[3].view, {}, a.values.view, b.masks, first);
        sum_over_masks({}, found[4].view, a.values.view, b.masks, first);
      }
      for (std::int64_t i = 0; i < m; ++i) {
        for (std::int64_t j = 0; j < n; ++j) {
          std::array<double, 3> powers{};
          for (std::int64_t place = 0; place < k; ++place) {
            const double x = a.given(i, place);
            if (x == 0 || b.given(j, place) == 0) continue;
            powers = {powers[0] + 1, powers[1] + x, powers[2] + x * x};
          }
          for (int sum = 0; sum < 5; ++sum)
            expected[sum](i, j) = 2 * powers[sum < 3 ? sum : sum - 2];
        }
      }
      EXPECT_TRUE(a.values.entries == a.given.entries);
      for (int sum = 0; sum < 5; ++sum) {
        EXPECT_TRUE(found[sum].entries == expected[sum].entries) << "sum " << sum;
      }
    }
  }
}

TEST(MaskedTest, TheUpperTriangleOfCountsIsWholeInEitherOrder) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  constexpr std::int64_t side = 531;
  const Panel a(side, 70, false, random);
  for (const bool by_columns : {false, true}) {
    Padded upper(side, side, by_columns);
    Padded whole(side, side, by_columns);
    count_shared(upper.view, a.masks, a.masks, true, true);
    count_shared(whole.view, a.masks, a.masks, true, false);
    for (std::int64_t i = 0; i < side; ++i) {
      for (std::int64_t j = i; j < side; ++j) ASSERT_EQ(upper(i, j), whole(i, j));
    }
  }
}

}  // namespace
}  // namespace mm
