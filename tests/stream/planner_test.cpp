// Seeded properties of plans and budgets. Nothing here touches a matrix.
#include "stream/plan/planner.hpp"

#include <cmath>
#include <random>

#include "ops/select/plugin.hpp"
#include "stream/execute/executor.hpp"
#include "stream/plan/budget.hpp"
#include "stream/sized.hpp"
#include "stream/thrown.hpp"
#include "stream/transfer/cache.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

const DeviceInfo hopper{.name = "", .gpu = 0, .capability = 90, .processors = 132};
const DeviceInfo laptop{.name = "", .processors = 4};

Index no_workspace(const Plan& /*plan*/) { return 0; }

Plan plan_on_hopper(const Workload& work, Index budget) {
  return make_plan(work, speeds_of(hopper, work.product.type), budget, no_workspace);
}

class PlannerTest : public testing::Test {
 protected:
  // From 0 up, with every order of magnitude as likely as another.
  Index up_to(double most) {
    return static_cast<Index>(std::pow(most, static_cast<double>(random_()) * 0x1p-32)) - 1;
  }

  Workload workload(double most) {
    const auto type = [&] { return static_cast<Type>(1 + random_() % 4); };
    const auto operand = [&](unsigned routes) {
      return Operand{static_cast<Route>(random_() % routes), random_() % 2 == 0, 1e9, 1e-7};
    };
    Workload work = sized(up_to(most), up_to(most), up_to(most), type(), type(), operand(3),
                          operand(3), operand(2));
    if (random_() % 2 == 0) work.addend = operand(2);
    work.to_file = random_() % 2 == 0;
    for (Operand* input : {&work.a, &work.b}) {
      input->from_disk = input->route == Route::staged && random_() % 2 == 0;
    }
    work.cache_bytes = up_to(1e11);
    return work;
  }

  Speeds speeds(Type type) { return speeds_of(random_() % 2 == 0 ? hopper : laptop, type); }

  std::mt19937 random_{2};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};

// The search skips plans on the strength of this.
TEST_F(PlannerTest, NoPlanTakesLessThanItsComputing) {
  for (int i = 0; i < 3000; ++i) {
    Workload work = workload(1e6);
    if (i % 3 == 0) {
      Job job{work.product};
      job.top_k = 10;
      work.plugins = {select_plugin(job, {}, hopper, false)};
      work.plugins.front()->constrain(work);
    }
    const auto part = [&](Index size) { return up_to(static_cast<double>(size + 1)) + 1; };
    const Plan plan{work, part(work.m), part(work.n), part(work.k), i % 2 == 0, 1 + i / 2 % 2};
    const Speeds rates = speeds(work.product.type);
    ASSERT_LE(estimate_computing(plan, rates).compute_seconds, estimate(plan, rates).seconds) << i;
  }
}

TEST_F(PlannerTest, StepsCoverEveryProductExactlyOnce) {
  for (int i = 0; i < 300; ++i) {
    const Workload work = workload(1200);
    Plan plan = make_plan(work, speeds(work.product.type), smallest_device_bytes(work) + up_to(1e8),
                          no_workspace);
    if (i % 2 == 0) plan = {work, up_to(99) + 5, up_to(99) + 5, up_to(999) + 20, i % 4 == 0};

    std::vector<int> finished(work.m * work.n);
    Index reached = 0;  // Along k, in the current block.
    Index blocks = 0;
    Window block;
    for (auto step = plan.first_step(); step; step = plan.after(*step)) {
      const Window& c = step->c;
      if (step->first) block = c;
      ASSERT_EQ(c, block);
      ASSERT_EQ(step->block, blocks);
      ASSERT_EQ(step->first, reached == 0);
      ASSERT_EQ(step->a, (Window{c.row, reached, c.rows, step->a.cols}));
      ASSERT_EQ(step->b, (Window{reached, c.col, step->a.cols, c.cols}));
      ASSERT_TRUE(c.rows <= plan.block_rows && c.cols <= plan.block_cols &&
                  step->a.cols <= plan.depth);
      ASSERT_TRUE(c.rows > 0 && c.cols > 0 && c.row + c.rows <= work.m && c.col + c.cols <= work.n);
      reached += step->a.cols;
      ASSERT_EQ(step->last, reached == work.k);
      if (!step->last) continue;
      reached = 0;
      ++blocks;
      for (Index row = c.row; row < c.row + c.rows; ++row) {
        for (Index col = c.col; col < c.col + c.cols; ++col) ++finished[row * work.n + col];
      }
    }
    ASSERT_EQ(blocks, plan.blocks());
    ASSERT_EQ(std::ranges::count(finished, 1), work.m * work.n) << "case " << i;
  }
}

TEST_F(PlannerTest, PlansAndStagingKeepTheirBudgets) {
  for (int i = 0; i < 300; ++i) {
    const Workload work = workload(i % 10 == 0 ? 1e9 : 2e5);
    const Index budget = smallest_device_bytes(work) + up_to(1e11);
    const Index greed = up_to(100);
    const auto wanted = [&](const Plan& plan) { return greed * plan.block_rows * plan.depth; };
    const Plan plan = make_plan(work, speeds(work.product.type), budget, wanted);
    ASSERT_LE(plan.device_bytes(), budget) << "case " << i;
    ASSERT_LE(caching_of(plan).bytes(), work.cache_bytes);
    ASSERT_GE(estimate(plan, speeds(work.product.type)).seconds, 0) << "case " << i;
    ASSERT_GE(plan.workspace_bytes, 0);
    ASSERT_LE(plan.workspace_bytes, wanted(plan));

    const Index allowance = least_staging_bytes + up_to(1e9);
    const Staging staging = plan_staging(plan, static_cast<int>(up_to(200)) + 1, allowance);
    ASSERT_LE(staging.bytes(), allowance) << "case " << i;
    ASSERT_EQ(staging.out.bytes_each > 0, work.c.route == Route::staged);
  }
}

TEST_F(PlannerTest, HostSharesKeepTheBudgetAndTheSmallestIsTrue) {
  for (int i = 0; i < 1000; ++i) {
    const auto least_check = static_cast<std::uint64_t>(up_to(1e7));
    const HostDemand check{least_check, least_check * (1 + up_to(100))};
    const Index device = i % 2 == 0 ? 0 : up_to(1e6);
    const std::uint64_t least = least_staging_bytes + check.least + device;
    const auto share = [&](std::uint64_t asked) {
      return share_host(host_budget(asked, std::uint64_t{1} << 40U), check, device);
    };
    ASSERT_TRUE(throws(MATMILL_BUDGET_TOO_SMALL, fmt::format("job is {} bytes", least),
                       [&] { share(least - 1); }));
    const std::uint64_t asked = least + up_to(1e10);
    const HostShares shares = share(asked);
    ASSERT_LE(shares.staging + shares.plugins + shares.device, asked);
    ASSERT_GE(shares.staging, least_staging_bytes);
    ASSERT_GE(shares.plugins, check.least);
    ASSERT_GE(shares.device, device);
  }
}

TEST(Budgets, DefaultsAreTheStatedShares) {
  constexpr std::uint64_t mib = 1 << 20;
  EXPECT_EQ(gpu_budget(0, 1000 * mib).bytes, 898 * mib);
  EXPECT_EQ(gpu_budget(UINT64_MAX, 1000 * mib).bytes, 898 * mib);
  EXPECT_EQ(host_budget(0, 1000 * mib).bytes, 500 * mib);
  EXPECT_EQ(host_budget(UINT64_MAX, 1000 * mib).bytes, 900 * mib);
}

TEST(Budgets, AGpusLeavesAWholePageForTallies) {
  constexpr std::int64_t mib = 1 << 20;
  EXPECT_EQ(gpu_budget(101 * mib, 1000 * mib).bytes, 98 * mib);
  EXPECT_EQ(gpu_budget(3 * mib, 1000 * mib).bytes, 2 * mib);
  EXPECT_EQ(gpu_budget(mib, 1000 * mib).bytes, mib);
}

TEST(Budgets, TheSmallestThatWorksIsAccepted) {
  constexpr std::int64_t least = 9'700'000;
  EXPECT_EQ(gpu_budget(least, 1 << 30, least).bytes, least);
  EXPECT_EQ(gpu_budget(least - 1, 1 << 30, least).bytes, least - 1);
}

TEST(Planner, WorkspaceIsMadeRoomFor) {
  const Workload work = sized(30000, 30000, 30000);
  const Plan plan = make_plan(work, speeds_of(hopper, work.product.type), 500'000'000,
                              [](const Plan&) { return 200'000'000; });
  EXPECT_EQ(plan.workspace_bytes, 200'000'000);
}

TEST_F(PlannerTest, F32OnHopperGetsWorkspaceForBothPanels) {
  const auto panels = [](const Plan& plan) {
    return 4 * plan.depth * (plan.block_rows + plan.block_cols);
  };
  for (int i = 0; i < 40; ++i) {
    const Workload work = sized(1000 + up_to(2e5), 1000 + up_to(2e5), 1000 + up_to(2e5));
    const Plan plan =
        make_plan(work, speeds_of(hopper, work.product.type), 10'000'000 + up_to(1e10), panels);
    ASSERT_EQ(plan.workspace_bytes, panels(plan)) << "case " << i;
  }
}

TEST(Planner, SpeedFollowsPrecisionWhereF32IsEmulated) {
  const auto flops = [](const DeviceInfo& device, Precision precision) {
    return speeds_of(device, Type::f32, precision).flops;
  };
  EXPECT_GT(flops(hopper, Precision::tf32), 2 * flops(hopper, Precision::automatic));
  EXPECT_GT(flops(hopper, Precision::automatic), 4 * flops(hopper, Precision::strict));
  const DeviceInfo ada{.name = "GeForce RTX 4090", .gpu = 0, .capability = 89, .processors = 128};
  EXPECT_EQ(flops(ada, Precision::automatic), flops(ada, Precision::strict));
}

constexpr Operand on_disk{.bytes_per_second = 2e9, .seconds_per_line = 1e-5, .from_disk = true};

TEST_F(PlannerTest, TallAndDeepInputsAreReadOnceInWholeLines) {
  for (int i = 0; i < 40; ++i) {
    const Index length = 10'000'000 + up_to(1e8);
    const Index width = 200 + up_to(2000);
    const Index budget = 500'000'000 + up_to(1e10);
    const Plan tall = plan_on_hopper(
        sized(length, 1 + up_to(200), width, Type::f32, Type::f32, on_disk, on_disk), budget);
    ASSERT_EQ(tall.panels(), 1) << "case " << i;
    ASSERT_EQ(tall.passes_over_a() * tall.passes_over_b(), 1) << "case " << i;

    Workload deep = sized(width, width, length, Type::f32, Type::f32, on_disk, on_disk);
    deep.a.column_major = true;
    deep.to_file = true;
    ASSERT_EQ(plan_on_hopper(deep, budget).blocks(), 1) << "case " << i;
  }
}

TEST(Planner, RamForOneOperandAndAStripOfTheOtherSparesAllRereading) {
  Workload work = sized(60000, 60000, 60000, Type::f32, Type::f32, on_disk, on_disk);
  work.cache_bytes = 20'000'000'000;
  const Plan plan = plan_on_hopper(work, 3'000'000'000);
  EXPECT_GT(plan.passes_over_a() * plan.passes_over_b(), 4);
  EXPECT_EQ(caching_of(plan).a.readings(plan.passes_over_a()), 1);
  EXPECT_EQ(caching_of(plan).b.readings(plan.passes_over_b()), 1);
}

TEST(Planner, LargeStepsAreWholeTiles) {
  const Plan plan =
      plan_on_hopper(sized(50001, 40003, 30005, Type::bf16, Type::bf16), 1'000'000'000);
  EXPECT_EQ(plan.block_rows % 256, 0);
  EXPECT_EQ(plan.block_cols % 256, 0);
  EXPECT_TRUE(plan.depth % 64 == 0 || plan.panels() == 1) << plan.depth;
  EXPECT_EQ(plan.layout().a.shape.row_stride % 64, 0);
}

TEST(Planner, ASmallOperandIsKeptAndTheOtherReadOnce) {
  const Workload work = sized(4'000'000, 64, 1024);
  const Plan plan = plan_on_hopper(work, 1'000'000'000);
  EXPECT_EQ(estimate(plan, speeds_of(hopper, work.product.type)).staged_bytes,
            4.0 * 1024 * (4e6 + 64));
  EXPECT_GT(plan.blocks(), 8);  // Otherwise little would overlap.
}

TEST(Planner, OnTheCpuATallerMatrixTakesNoMoreMemory) {
  const auto bytes = [](Index rows, Index cols) {
    const Workload work = sized(rows, cols, 700);
    return make_plan(work, speeds_of(laptop, work.product.type), 4'000'000'000, no_workspace)
        .device_bytes();
  };
  for (const Index cols : {1, 40})
    EXPECT_LT(bytes(30'000'000, cols), bytes(300'000, cols) * 3 / 2) << cols;
}

TEST(Planner, ADeepProductIsOneBlock) {
  EXPECT_EQ(plan_on_hopper(sized(512, 512, 50'000'000), 1'000'000'000).blocks(), 1);
}

TEST(Planner, ALongJobHasBlocksToCheckpointUnlessTheyCostTooMuch) {
  const auto blocks = [](Workload work, bool checkpointed) {
    work.to_file = checkpointed;
    return make_plan(work, speeds_of(hopper, work.product.type, Precision::strict), 70'000'000'000,
                     no_workspace)
        .blocks();
  };
  const Operand generated{.route = Route::on_device, .bytes_per_second = 500e9};
  const Workload long_job =
      sized(60000, 60000, 2'000'000, Type::f64, Type::f64, generated, generated);
  EXPECT_GE(blocks(long_job, true), 8);
  EXPECT_LT(blocks(long_job, false), 8);
  EXPECT_EQ(blocks(sized(512, 512, 500'000'000), true), 1);
}

TEST(Planner, OnePanelNeedsNoWideBlock) {
  const Plan plan = plan_on_hopper(sized(60000, 60000, 512, Type::f16, Type::f16), 1'000'000'000);
  EXPECT_EQ(plan.layout().sums.count, 0);
}

}  // namespace
}  // namespace mm::test
