// Plans made by hand, far smaller than the planner's, run on each device.
#include "stream/executor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <random>
#include <utility>

#include "stream/device_test.hpp"
#include "stream/model.hpp"
#include "stream/multiply.hpp"
#include "stream/pinning.hpp"
#include "stream/thrown.hpp"
#include "support/trial.hpp"

#ifdef MATMILL_HAS_CUDA
#include "support/cuda.hpp"
#endif

namespace mm::test {
namespace {

namespace support = matmill::test;
using support::Case;
using support::Index;
using support::Trial;
using support::Where;

View internal(const matmill::View& view) {
  return {view.data,
          static_cast<Type>(view.type),
          view.rows,
          view.cols,
          view.row_stride,
          view.col_stride,
          1,
          0,
          view.conjugate && support::is_complex(view.type)};
}

Job job_of(const Trial& trial) {
  const View a = internal(trial.a.view());
  const View c = internal(trial.c.view());
  return {.a = memory_source(a),
          .b = memory_source(internal(trial.b.view())),
          .addend = trial.spec.beta != 0 ? memory_source(c) : nullptr,
          .alpha = {trial.spec.alpha, trial.spec.alpha_imag},
          .beta = {trial.spec.beta, trial.spec.beta_imag},
          .type = a.type,
          .out_type = c.type};
}

struct Cut {
  Index rows;
  Index cols;
  Index depth;
  bool row_by_row = true;
  int result_buffers = 2;
  bool resident = false;  // The operands are in the device's own memory.
  Slots slots{3, 256};
};

// Fails after some pieces, and records the blocks.
struct SpyWriter final : Writer {
  std::atomic<Index> pieces_left = INT64_MAX;
  std::atomic<Index> entries = 0;
  std::vector<Window> blocks;
  Index finished_entries = 0;

  void write(const View& piece, Index /*row*/, Index /*col*/) override {
    if (--pieces_left < 0) fail(MATMILL_IO_ERROR, "the disk is full");
    entries += piece.rows * piece.cols;
  }
  void finish_block(const Window& block) override {
    blocks.push_back(block);
    finished_entries += block.rows * block.cols;
    EXPECT_GE(entries, finished_entries);
  }
  void commit() override { ADD_FAILURE() << "the executor committed"; }
};

// Fails after some reads, and counts what it gives.
struct SpySource final : Source {
  SourceInfo about;
  mutable std::atomic<Index> reads_left = INT64_MAX;
  mutable std::atomic<Index> entries = 0;

  SpySource(Index rows, Index cols) {
    about.rows = rows;
    about.cols = cols;
  }
  [[nodiscard]] const SourceInfo& info() const override { return about; }
  void read(const View& dst, Index row, Index col) const override {
    if (--reads_left < 0) fail(MATMILL_IO_ERROR, "the read failed");
    generate(dst, {}, row, col);
    entries += dst.rows * dst.cols;
  }
};

class ExecutorTest : public DeviceTest {
 protected:
  Execution run(const Job& job, const SinkInfo& sink, Writer& writer, const Cut& cut,
                const Progress& progress = Progress()) {
    Plan plan{workload_of(job, sink, device_->info()),
              cut.rows,
              cut.cols,
              cut.depth,
              cut.row_by_row,
              cut.result_buffers};
    if (cut.resident) {
      plan.work.a.route = plan.work.b.route = plan.work.c.route = Route::on_device;
      if (job.addend) plan.work.addend.value().route = Route::on_device;
    }
    plan.workspace_bytes = workspace_wanted(job, plan, *device_);
    return execute(job, plan, {cut.slots, cut.slots}, *device_, sink, writer, progress);
  }

  void run(const Job& job, const View& c, const Cut& cut) {
    const SinkPtr sink = memory_sink(c);
    run(job, sink->info(), *sink->begin(c.rows, c.cols, c.type), cut);
  }

  // A GPU does not count on what it has pinned for a job.
  Buffer pin_as_a_caller(void* data, std::size_t bytes) {
#ifdef MATMILL_HAS_CUDA
    if (GetParam() == "gpu") {
      EXPECT_NE(device_->pin(data, bytes), nullptr);
      EXPECT_FALSE(device_->is_pinned(data, bytes));
      support::cuda(cudaHostRegister(data, bytes, cudaHostRegisterDefault));
      EXPECT_EQ(device_->pin(data, bytes), nullptr);
      return {data, cudaHostUnregister};
    }
#endif
    return device_->pin(data, bytes);
  }

  void check(const Case& spec, const Cut& cut) {
    if (HasFailure()) return;
    Trial trial(cut.resident && GetParam() == "gpu" ? Where::gpu : Where::cpu, spec);
    run(job_of(trial), internal(trial.c.view()), cut);
    EXPECT_TRUE(trial.check()) << spec << ", in steps of " << cut.rows << " x " << cut.cols << " x "
                               << cut.depth << ", row_by_row " << cut.row_by_row << ", "
                               << cut.result_buffers << " results, resident " << cut.resident;
  }

  std::shared_ptr<SpySource> a_ = std::make_shared<SpySource>(40, 24);
  std::shared_ptr<SpySource> b_ = std::make_shared<SpySource>(24, 30);
  Job spied_{.a = a_, .b = b_, .addend = nullptr};
};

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

TEST_P(ExecutorTest, PinnedMatricesNeedNoStaging) {
  if (GetParam() == "cpu") GTEST_SKIP() << "the CPU pins nothing";
  constexpr Index side = 75;
  std::vector<float> memory(3 * side * side);
  const auto matrix = [&](Index i) {
    return View::row_major(memory.data(), Type::f32, 3 * side, side, side)
        .block(i * side, 0, side, side);
  };
  for (Index i = 0; i < 2 * side * side; ++i) memory[i] = static_cast<float>(i % 7);
  const Job job{
      .a = memory_source(matrix(0)), .b = memory_source(matrix(1).transposed()), .addend = nullptr};
  run(job, matrix(2), {32, 40, 16});
  const std::vector<float> expected = memory;
  std::fill(memory.begin() + 2 * side * side, memory.end(), NAN);

  const auto pinned = pin_as_a_caller(memory.data(), 4 * memory.size());
  const SinkPtr sink = memory_sink(matrix(2));
  const Plan plan{workload_of(job, sink->info(), device_->info()), 32, 40, 16};
  SpyWriter writer;
  writer.entries = side * side;
  writer.pieces_left = 0;
  ASSERT_TRUE(device_->is_pinned(matrix(1).data, 4 * side * side));
  // With slots of no size, staging could move nothing.
  execute(job, plan, {.in = {}, .out = {}, .watched = false}, *device_, sink->info(), writer,
          Progress());
  EXPECT_EQ(memory, expected);
}

TEST_P(ExecutorTest, SlowStagingGivesWayToPinning) {
  if (GetParam() == "cpu") GTEST_SKIP() << "the CPU pins nothing";
  struct Slow final : Source {
    SourcePtr inner;
    mutable std::atomic<Index> entries = 0;
    [[nodiscard]] const SourceInfo& info() const override { return inner->info(); }
    void read(const View& dst, Index row, Index col) const override {
      usleep(20'000);
      inner->read(dst, row, col);
      entries += dst.rows * dst.cols;
    }
  };
  Trial trial(Where::cpu, {.types = support::f32, .shape = {600, 50, 40}});
  Job job = job_of(trial);
  const auto slow = std::make_shared<Slow>();
  slow->inner = std::exchange(job.b, slow);
  run(job, internal(trial.c.view()), {.rows = 10, .cols = 50, .depth = 10, .slots = {2, 4096}});
  EXPECT_TRUE(trial.check());
  EXPECT_LT(slow->entries, 30 * 50 * 40);  // Half of its 60 passes.
}

TEST(Pinning, IsForAnOperandThatKeepsTheDeviceWaitingAndOwnsItsPages) {
  constexpr Index side = 2048;
  constexpr std::size_t bytes = 4 * side * side;
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Job job{.a = generated_source({}, side, side),
                .b = memory_source(View::row_major(data, Type::f32, side, side, side)),
                .addend = nullptr};
  SimulatedDevice device;
  const Plan plan{workload_of(job, {}, device.info()), 512, 512, 512};
  const auto pins = [&](double waited, Index blocks_left) {
    return Pinning(job, plan, device).after_block(waited, blocks_left) == job.b.get();
  };
  EXPECT_FALSE(pins(1, 15)) << "its pages have never been written";
  std::fill_n(static_cast<float*>(data), side * side, 1);
  EXPECT_TRUE(pins(1, 15));
  EXPECT_FALSE(pins(0, 15));
  EXPECT_FALSE(pins(1, 0));
  EXPECT_EQ(device.pinned.peak, bytes);
  EXPECT_TRUE(device.pinned.live.empty());
  munmap(data, bytes);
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
      execute(job, plan, {{3, 256}, {3, 256}}, *device_, sink->info(),
              *sink->begin(30, 30, Type::f32), Progress(), supply);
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

class SimulatedJob : public testing::Test {
 protected:
  Outcome run(const Settings& settings) {
    return multiply(job_of(trial_), *memory_sink(internal(trial_.c.view())), device_, settings,
                    Progress());
  }

  SimulatedDevice device_;
  Trial trial_{Where::cpu, {.types = support::f16, .shape = {300, 270, 900}}};
};

TEST_F(SimulatedJob, MeasuredAllocationsAreThoseReportedAndWithinBudget) {
  for (const std::uint64_t budget : {60'000, 300'000, 1'000'000, 5'000'000}) {
    trial_.c.restore();
    const Outcome outcome = run({.gpu_memory = budget, .host_memory = budget / 4});
    EXPECT_TRUE(trial_.check());
    EXPECT_EQ(std::exchange(device_.memory.peak, 0), outcome.gpu_bytes_peak);
    EXPECT_EQ(std::exchange(device_.staging.peak, 0), outcome.host_bytes_peak);
    EXPECT_LE(outcome.gpu_bytes_peak, budget);
    EXPECT_LE(outcome.host_bytes_peak, budget / 4);
    EXPECT_EQ(device_.memory.bytes + device_.staging.bytes, 0);
  }
}

TEST_F(SimulatedJob, OnlyPartialSumsAreMarkedAsRoundedLater) {
  run({.gpu_memory = 100'000});
  const auto partial = std::ranges::count(device_.products, true, &Problem::rounded_later);
  EXPECT_GT(partial, 0);
  for (const Problem& problem : device_.products) {
    EXPECT_EQ(problem.dst.type, problem.rounded_later ? Type::f32 : Type::f16);
  }
}

TEST_F(SimulatedJob, ACrowdedGpuGetsASmallerPlanOrAnError) {
  device_.free = 200'000;
  EXPECT_LT(run({.gpu_memory = 1'000'000'000}).gpu_bytes_peak, device_.free);
  EXPECT_TRUE(trial_.check());
  device_.free = 1000;
  EXPECT_TRUE(throws(MATMILL_OUT_OF_MEMORY, "needs at least 57344 bytes", [&] { run({}); }));
}

TEST_F(SimulatedJob, ADeviceFailureIsReportedAndFreesEverything) {
  for (const std::size_t survivors : {0, 5, 40}) {
    device_.products.clear();
    device_.products_before_failure = survivors;
    EXPECT_TRUE(
        throws(MATMILL_DEVICE_ERROR, "the device failed", [&] { run({.gpu_memory = 60'000}); }));
    EXPECT_EQ(device_.memory.bytes + device_.staging.bytes, 0);
  }
}

}  // namespace
}  // namespace mm::test
