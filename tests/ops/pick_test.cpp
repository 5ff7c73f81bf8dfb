// Each device's queue chooses from a block what a plain sort of its rows would.
#include "ops/select/pick.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "ops/select/passes.hpp"
#include "stream/device_test.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

constexpr std::array ordered_types{Type::f32, Type::f64, Type::i32, Type::i64};
constexpr std::array omissions{Omit::nothing, Omit::diagonal, Omit::diagonal_and_below};

// A strip of C with a row of each kind that a list can overflow on, or an order go wrong on.
template <class T>
struct Strip {
  static constexpr Index first_row = 290;
  static constexpr Index rows = 11;

  explicit Strip(Index width) : cols(width), entries(rows * cols) {
    using Limits = std::numeric_limits<T>;
    const T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
    const std::array<T, 7> odd{Limits::quiet_NaN(), top, -top, T{}, -T{}, Limits::denorm_min(),
                               Limits::lowest() + 1};
    std::mt19937_64 random(width);
    const auto among = [&](Index count) {
      return static_cast<Index>(random() % count) - count / 2;
    };
    for (Index j = 0; j < cols; ++j) {
      const Index stair = j / 300;
      const Index saw = j / 700 * 1000 - j % 700;
      const std::array<T, rows> column{T(among(1 << 20)) / T(3),
                                       T(among(5)),
                                       T(j),
                                       T(-j),
                                       T(7),
                                       odd[random() % odd.size()],
                                       j % 1000 == 3 ? T(1) : odd[0],
                                       T(saw),
                                       T(among(1000) + (j > 2000 && j < 2400 ? 5000 : 0)),
                                       -top,
                                       T(stair)};
      for (Index i = 0; i < rows; ++i) entries[i * cols + j] = column[i];
    }
  }

  [[nodiscard]] double rank(Index i, Index j, bool absolute) const {
    const auto value = static_cast<double>(entries[i * cols + j]);
    return absolute ? std::abs(value) : value;
  }

  [[nodiscard]] std::vector<Index> offered(Index i, Omit omit) const {
    std::vector<Index> columns;
    for (Index j = omit == Omit::diagonal_and_below ? first_row + i : 0; j < cols; ++j) {
      if (omit != Omit::nothing && j == first_row + i) continue;
      if (!std::isnan(rank(i, j, false))) columns.push_back(j);
    }
    return columns;
  }

  Index cols;
  std::vector<T> entries;
};

class PickTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (device_) queue_ = device_->make_queue();
  }

  template <class T>
  void copy(T* to, T* from, std::size_t count) {
    const auto bytes = static_cast<Index>(count * sizeof(T));
    queue_->copy(View::row_major(to, Type::i8, 1, bytes, bytes),
                 View::row_major(from, Type::i8, 1, bytes, bytes));
    queue_->record()->synchronize();
  }

  template <class T>
  T* upload(std::vector<T> values) {
    buffers_.push_back(device_->allocate(values.size() * sizeof(T)));
    copy(static_cast<T*>(buffers_.back().get()), values.data(), values.size());
    return static_cast<T*>(buffers_.back().get());
  }

  template <class T>
  std::vector<T> download(T* data, Index count) {
    std::vector<T> values(count);
    copy(values.data(), data, values.size());
    return values;
  }

  // Its rows are padded with entries that would win.
  template <class T>
  Candidates block_of(const Strip<T>& strip, Type type, Index col, Index cols, bool absolute,
                      Omit omit) {
    const Index stride = round_up(cols, 4);
    std::vector<T> padded(strip.rows * stride, std::numeric_limits<T>::max());
    for (Index i = 0; i < strip.rows; ++i) {
      std::copy_n(&strip.entries[i * strip.cols + col], cols, &padded[i * stride]);
    }
    return {View::row_major(upload(padded), type, strip.rows, cols, stride), strip.first_row, col,
            absolute, omit};
  }

  template <class T>
  void check_best(Type type, int k, Index cols, Index block_cols, bool absolute, Omit omit) {
    SCOPED_TRACE(fmt::format("{} top {} of {} by {}", name(type), k, cols, block_cols));
    const Strip<T> strip(cols);
    std::vector<Pick> expected;
    for (Index i = 0; i < strip.rows; ++i) {
      std::vector<Index> columns = strip.offered(i, omit);
      std::ranges::stable_sort(columns, std::greater(),
                               [&](Index j) { return strip.rank(i, j, absolute); });
      for (const Index j : columns) expected.push_back(make_pick(j, strip.entries[i * cols + j]));
      expected.resize((i + 1) * k, no_pick<T>());
    }
    expected.push_back(dirt);

    const auto capacity = static_cast<int>(std::min<Index>(list_room(k), block_cols));
    const Best best{upload(std::vector(expected.size(), dirt)), k,
                    upload(std::vector<std::int32_t>(strip.rows, 5)),
                    upload(std::vector(strip.rows * capacity + 1, dirt)), capacity};
    for (Index col = 0; col < cols; col += block_cols) {
      enqueue(*queue_,
              KeepBest{block_of(strip, type, col, std::min(block_cols, cols - col), absolute, omit),
                       best});
    }
    expect_same(download(best.picks, std::ssize(expected)), expected);
    expect_same(download(best.lists + strip.rows * capacity, 1), {dirt});
    buffers_.clear();
  }

  template <class T>
  void check_matches(Type type, Index cols, Index capacity, int cutoff, bool absolute, Omit omit) {
    SCOPED_TRACE(fmt::format("{} from {} in {} columns", name(type), cutoff, cols));
    constexpr Index col = 283;
    constexpr Index n = Index{1} << 40;
    const Strip<T> strip(col + cols);
    std::vector<Pick> expected;
    for (Index i = 0; i < strip.rows; ++i) {
      for (const Index j : strip.offered(i, omit)) {
        if (j < col || strip.rank(i, j, absolute) < cutoff) continue;
        expected.push_back(
            make_pick((strip.first_row + i) * n + j, strip.entries[i * strip.cols + j]));
      }
    }

    const Candidates block = block_of(strip, type, col, cols, absolute, omit);
    const Index stretches = stretches_in(strip.rows, cols);
    const Matches matches{make_pick<T>(0, cutoff), n, upload(std::vector<Index>(stretches + 1, -1)),
                          upload(std::vector(capacity + 2, dirt)) + 1, capacity};
    std::vector<Pick> listed;
    do {
      enqueue(*queue_, ListMatches{block, matches, std::ssize(listed)});
      ASSERT_EQ(download(matches.starts + stretches, 1)[0], std::ssize(expected));
      const std::vector<Pick> picks = download(matches.picks - 1, capacity + 2);
      expect_same({picks.front(), picks.back()}, {dirt, dirt});
      std::copy_n(picks.begin() + 1, std::min(capacity, std::ssize(expected) - std::ssize(listed)),
                  std::back_inserter(listed));
    } while (listed.size() < expected.size());
    expect_same(listed, expected);
    buffers_.clear();
  }

  static void expect_same(const std::vector<Pick>& got, const std::vector<Pick>& expected) {
    const auto [bad, good] = std::ranges::mismatch(got, expected);
    if (good == expected.end()) return;
    ADD_FAILURE() << fmt::format("pick {} is {} with {:#x}, but should be {} with {:#x}",
                                 bad - got.begin(), bad->index, bad->bits, good->index, good->bits);
  }

  static constexpr Pick dirt{77, 0x7fe0000000000000};

  std::vector<Buffer> buffers_;
  std::unique_ptr<Queue> queue_;
};

TEST_P(PickTest, TheBestAreThoseOfAStableSort) {
  struct Shape {
    int k;
    Index cols;
    Index block_cols;
  };
  int turn = 0;
  for (const Shape& shape : {Shape{1, 1, 1},
                             {1, 5001, 5001},
                             {10, 7, 3},
                             {10, 6003, 2501},
                             {32, 700, 64},
                             {33, 4100, 2050},
                             {100, 5000, 1111},
                             {1024, 1000, 999},
                             {1024, 7001, 7001}}) {
    for (const Type type : ordered_types) {
      for (const bool absolute : {false, true}) {
        with_ordered(type, [&]<class T>(T) {
          check_best<T>(type, shape.k, shape.cols, shape.block_cols, absolute,
                        omissions[turn++ % omissions.size()]);
        });
      }
    }
  }
}

TEST_P(PickTest, MatchesAreListedAlongTheRows) {
  int turn = 0;
  for (const auto& [cols, capacity] :
       {std::pair<Index, Index>{1, 1}, {33, 50}, {4096, 5000}, {9001, 30001}}) {
    for (const Type type : ordered_types) {
      for (const int cutoff : {-5000, 0, 7, 2'000'000'000}) {
        with_ordered(type, [&, cols = cols, capacity = capacity]<class T>(T) {
          check_matches<T>(type, cols, capacity, cutoff, turn % 5 < 2,
                           omissions[turn % omissions.size()]);
        });
        ++turn;
      }
    }
  }
}

// More stretches than one pass of the running sum takes, and more rows than a short grid has.
TEST_P(PickTest, ATallBlockIsTakenWhole) {
  constexpr Index rows = 70'001;
  constexpr Index cols = 8;
  std::vector<float> entries(rows * cols);
  std::vector<Pick> matching;
  std::vector<Pick> largest;
  for (Index i = 0; i < rows; ++i) {
    const Index j = i % cols;
    const float value = entries[i * cols + j] = static_cast<float>(1 + i % 3);
    largest.push_back(make_pick(j, value));
    if (value >= 2) matching.push_back(make_pick(i * cols + j, value));
  }
  const View sums = View::row_major(upload(entries), Type::f32, rows, cols, cols);

  const Best best{upload(std::vector(rows, dirt)), 1, upload(std::vector<std::int32_t>(rows)),
                  upload(std::vector(rows * 4, dirt)), 4};
  for (const Index col : {0, 4})
    enqueue(*queue_, KeepBest{{sums.block(0, col, rows, 4), 0, col}, best});
  expect_same(download(best.picks, rows), largest);

  const Matches matches{make_pick(0, 2.0F), cols, upload(std::vector<Index>(rows + 1)),
                        upload(std::vector(rows, dirt)), rows};
  enqueue(*queue_, ListMatches{{sums}, matches, 0});
  EXPECT_EQ(download(matches.starts + rows, 1)[0], std::ssize(matching));
  expect_same(download(matches.picks, std::ssize(matching)), matching);
}

INSTANTIATE_TEST_SUITE_P(, PickTest, testing::Values("cpu", "gpu"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace mm::test
