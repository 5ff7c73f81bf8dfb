// Plans made by hand, far smaller than the planner's, run on each device.
#include "stream/executor_test.hpp"

#include <cmath>
#include <random>
#include <utility>

#include "stream/thrown.hpp"

namespace mm::test {
namespace {

TEST_P(ExecutorTest, EdgeBlocksOfAllSmallSizes) {
  for (const Index m : {1, 3, 4, 5, 8, 9}) {
    for (const Index n : {1, 3, 4, 5, 9}) {
      for (const Index k : {1, 4, 5, 9}) {
        check({.types = support::f32, .shape = {m, n, k}, .alpha = 2, .beta = -1}, {4, 4, 4});
        check({.types = support::f16, .shape = {m, n, k}}, {4, 4, 4});
      }
    }
  }
}

TEST_P(ExecutorTest, RandomPlansTypesAndLayouts) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto from_1_to = [&](Index most) { return static_cast<Index>(random() % most) + 1; };
  const auto coin = [&] { return random() % 2 == 0; };
  const auto layout = [&] {
    return support::Layout{.order = coin() ? support::Order::row_major : support::Order::col_major,
                           .padding = coin() ? support::Padding::odd : support::Padding::none};
  };
  for (int i = 0; i < 420; ++i) {
    const support::Shape shape{from_1_to(90), from_1_to(90), from_1_to(90)};
    Case spec{support::all_types.at(i % support::all_types.size()),
              shape,
              0.5,
              coin() ? 0.0 : 2.0,
              layout(),
              layout(),
              layout()};
    spec.a.row_step = coin() ? 1 : -2;
    spec.a.conjugate = coin();
    spec.b.conjugate = coin();
    spec.alpha_imag = spec.beta_imag = spec.beta / 2;
    check(spec, {from_1_to(70) + 10,
                 from_1_to(70) + 10,
                 coin() ? shape.k : from_1_to(30) + 5,
                 coin(),
                 coin() ? 1 : 2,
                 i % 5 == 0,
                 {static_cast<int>(from_1_to(4)), 256 * from_1_to(6), 1 + i % 11 % 2}});
  }
}

// Each half of k sums to an odd number past 2^24, and together they make 127.
TEST_P(ExecutorTest, SumsOfIntegersStayExactUntilTheLastPanel) {
  constexpr Index half = 1201;
  const support::Fill column = [](Index p, Index, Index) {
    return p == 0 ? 127 : p < half ? 126 : -126;
  };
  for (const Type out : {Type::f32, Type::bf16, Type::i32, Type::i64}) {
    for (const double beta : {0.0, -0.25}) {
      check({.types = {matmill::Type::i8, static_cast<matmill::Type>(out)},
             .shape = {5, 6, 2 * half},
             .alpha = 0.5,
             .beta = beta,
             .fill_a = support::constant(127),
             .fill_b = column},
            {4, 4, half});
    }
  }
  for (const support::Types types : {support::i8, support::i8_to_i64, support::i8_to_bf16}) {
    check({.types = types,
           .shape = {2, 2, 131072},
           .fill_a = support::constant(-128),
           .fill_b = support::constant(-128)},
          {.rows = 2, .cols = 2, .depth = 50000, .slots = {2, 65536}});
  }
}

TEST_P(ExecutorTest, StepsOfSeveralTiles) {
  for (const auto& types : {support::f16, support::bf16_to_f32, support::f32}) {
    for (const Index depth : {128, 330}) {
      check({.types = types, .shape = {600, 530, 330}, .beta = 1, .b = support::by_cols},
            {.rows = 256, .cols = 512, .depth = depth, .slots = {4, 65536}});
    }
  }
}

TEST_P(ExecutorTest, PartialSumsStayWide) {
  const auto cancelling = [](Index row, Index, Index) {
    return row == 0 ? 2 : row < 4096 ? 1 : -1;
  };
  check({.types = support::bf16,
         .shape = {3, 5, 8192},
         .fill_a = support::constant(1),
         .fill_b = cancelling},
        {2, 4, 448});
  check({.types = support::f16,
         .shape = {1, 1, 4096},
         .fill_a = support::constant(1),
         .fill_b = support::constant(1)},
        {1, 1, 33});
}

TEST_P(ExecutorTest, BlasRules) {
  const support::Fill nan = support::constant(NAN);
  for (const auto& types : support::all_types) {
    check({.types = types, .shape = {5, 6, 0}, .beta = 2}, {4, 4, 4});
    check({.types = types, .shape = {5, 6, 0}}, {4, 4, 4});
    check({.types = types, .shape = {5, 6, 7}, .alpha = 0, .beta = 2, .fill_a = nan}, {4, 4, 4});
    check({.types = types, .shape = {0, 6, 7}, .beta = 2}, {4, 4, 4});
  }
  SpyWriter writer;
  spied_.alpha = 0;
  EXPECT_STREQ(run(spied_, {}, writer, {8, 8, 8}).kernel, no_kernel);
  EXPECT_EQ(a_->entries + b_->entries, 0);
}

TEST_P(ExecutorTest, OutputTypesThatNoProductWrites) {
  using matmill::Type;
  for (const support::Types types : {support::Types{Type::f32, Type::bf16},
                                     {Type::f16, Type::bf16},
                                     {Type::f16, Type::f64},
                                     {Type::f64, Type::f32}}) {
    for (const Index depth : {16, 50}) {
      check({.types = types, .shape = {9, 10, 50}}, {4, 4, depth});
      check({.types = types, .shape = {9, 10, 50}, .beta = 2}, {4, 4, depth});
    }
  }
}

TEST_P(ExecutorTest, GeneratedPanelsMatchTheWholeMatrix) {
  constexpr Index size = 37;
  const auto identity = [](Index row, Index col, Index) { return row == col ? 1 : 0; };
  const SourcePtr drawn = generated_source({Distribution::normal, 7}, size, size);
  for (const SourcePtr& source : {drawn, transposed_source(drawn)}) {
    std::vector<double> whole(size * size);
    source->read(View::row_major(whole.data(), Type::f64, size, size, size), 0, 0);
    // Twice the matrix: once through a product with the identity, and once as the addend.
    const auto entry = [&](Index row, Index col, Index) { return whole[row * size + col]; };
    for (const bool left : {true, false}) {
      Case spec{.types = support::f64, .shape = {size, size, size}, .beta = 1, .fill_c = entry};
      (left ? spec.fill_a : spec.fill_b) = entry;
      (left ? spec.fill_b : spec.fill_a) = identity;
      Trial trial(Where::cpu, spec);
      Job job = job_of(trial);
      job.addend = (left ? job.a : job.b) = source;
      run(job, internal(trial.c.view()), {10, 14, 9});
      EXPECT_TRUE(trial.check());
    }
  }
}

TEST_P(ExecutorTest, AKeptPanelIsReadOnce) {
  SpyWriter writer;
  const Execution execution = run(spied_, {}, writer, {.rows = 8, .cols = 10, .depth = 24});
  EXPECT_EQ(a_->entries, 40 * 24);
  EXPECT_EQ(b_->entries, 5 * 24 * 30);
  EXPECT_EQ(execution.uploaded_bytes, 4 * (a_->entries + b_->entries));
  ASSERT_EQ(writer.blocks.size(), 15);
  for (Index i = 0; i < 15; ++i)
    EXPECT_EQ(writer.blocks[i], (Window{i / 3 * 8, i % 3 * 10, 8, 10}));
}

TEST_P(ExecutorTest, SuppliesShareOutTheBlocks) {
  struct Listed final : Supply {
    std::vector<BlockRun> runs;
    std::size_t taken = 0;
    std::vector<Index> blocks;

    std::optional<BlockRun> take() override {
      return taken < runs.size() ? std::optional(runs[taken++]) : std::nullopt;
    }
    void finished(Index block) override { blocks.push_back(block); }
  };
  for (const Index depth : {7, 20}) {
    Trial trial(Where::cpu, {.types = support::f32, .shape = {30, 30, 20}, .beta = 2});
    const Job job = job_of(trial);
    const SinkPtr sink = memory_sink(internal(trial.c.view()));
    const Plan plan{workload_of(job, sink->info(), device_->info()), 10, 10, depth, true, 2};
    const auto share = [&](std::vector<BlockRun> runs) {
      Listed supply;
      supply.runs = std::move(runs);
      execute(plan, {{3, 256}, {3, 256}}, *device_, sink->info(), *sink->begin(30, 30, Type::f32),
              Progress(), supply);
      return supply.blocks;
    };
    EXPECT_EQ(share({{0, 1}, {2, 3}, {6, 9}}), (std::vector<Index>{0, 2, 6, 7, 8}));
    EXPECT_EQ(share({}), std::vector<Index>());
    EXPECT_EQ(share({{3, 6}, {1, 2}}), (std::vector<Index>{3, 4, 5, 1}));
    EXPECT_TRUE(trial.check());
  }
}

TEST_P(ExecutorTest, AFailedReadOrWriteEndsTheRun) {
  for (const Index survivors : {0, 1, 7, 19}) {
    SpyWriter writer;
    b_->reads_left = survivors;
    EXPECT_TRUE(throws(MATMILL_IO_ERROR, "the read failed", [&] {
      run(spied_, {}, writer, {8, 8, 8});
    }));
    EXPECT_LE(std::ssize(writer.blocks), survivors / 3);

    SpyWriter full;
    full.pieces_left = survivors;
    b_->reads_left = INT64_MAX;
    EXPECT_TRUE(throws(MATMILL_IO_ERROR, "the disk is full", [&] {
      run(spied_, {}, full, {8, 8, 8});
    }));
    EXPECT_LE(std::ssize(full.blocks), survivors);
  }
}

TEST_P(ExecutorTest, ProgressRisesUntilItCancels) {
  SpyWriter writer;
  double latest = 0;
  const Progress progress([&](double fraction, double /*seconds*/, double /*operations*/) {
    EXPECT_GE(fraction, latest);
    latest = fraction;
    return fraction > 0.4;
  });
  EXPECT_TRUE(throws(MATMILL_CANCELLED, "cancelled", [&] {
    run(spied_, {}, writer, {8, 8, 8}, progress);
  }));
  EXPECT_LT(latest, 0.5);
  EXPECT_LT(writer.entries, 40 * 30 * 2 / 3);
}

INSTANTIATE_TEST_SUITE_P(, ExecutorTest, testing::Values("cpu", "simulated", "gpu"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace mm::test
