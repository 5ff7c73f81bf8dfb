// The host's side of the persistent kernel, which needs no GPU.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>
#include <set>

#include "dispatch/choices.hpp"
#include "dispatch/described.hpp"
#include "dispatch/list.hpp"
#include "kernels/common/tile_grid.hpp"
#include "kernels/common/truncation.hpp"
#include "kernels/sm90/persistent/entry.hpp"
#include "kernels/sm90/persistent/plan.hpp"

namespace mm::test {
namespace {

using sm90::Plan;

std::string chosen(const Problem& problem, std::size_t limit = SIZE_MAX) {
  return choose_kernel(problem, h100, {.workspace_limit = limit}, kernel_list()).operation->name();
}

void expect_panels_fit(const Problem& problem, const Chosen& choice, std::size_t limit) {
  ASSERT_EQ(choice.offer.refusal, nullptr) << problem.k() << " " << limit;
  const std::size_t granted = choice.offer.workspace_bytes;
  ASSERT_LE(granted, limit);
  double flops = 0;
  choice.panels.for_each(problem, [&](const Problem& panel) {
    flops += panel.flops();
    const Offer offer = choice.operation->offer(panel, h100, choice.offer.tactic);
    EXPECT_EQ(offer.refusal, nullptr);
    EXPECT_LE(offer.workspace_bytes, granted);
  });
  if (problem.needed.triangle == Triangle::both) {
    EXPECT_EQ(flops, problem.flops());
  }
}

TEST(HopperSchedule, DividesExactly) {
  for (const int divisor : {1, 2, 3, 7, 64, 641, 65'537, (1 << 26) - 1, 1 << 26}) {
    for (const int x : {0, divisor - 1, divisor, 31 * divisor - 1, 31 * divisor, INT32_MAX}) {
      int rest = x;
      EXPECT_EQ(Divisor(divisor).divide(rest), x / divisor);
      EXPECT_EQ(rest, x % divisor);
    }
  }
}

TEST(HopperSchedule, VisitsEveryClusterTileOnce) {
  for (int down = 1; down <= 11; ++down) {
    for (int group = 1; group <= down; ++group) {
      const sm90::Schedule schedule({down, 5}, group, 2, 3, 3);
      ASSERT_EQ(schedule.count, down * 5 * 3 * 2);
      std::set<std::array<int, 4>> seen;
      for (int i = 0; i < schedule.count; ++i) {
        const sm90::ClusterTile tile = schedule[i];
        ASSERT_TRUE(tile.row >= 0 && tile.row < down && tile.col >= 0 && tile.col < 5 &&
                    tile.matrix < 2 && tile.slice < 3);
        seen.insert({tile.row, tile.col, tile.matrix, tile.slice});
      }
      ASSERT_EQ(std::ssize(seen), schedule.count);
    }
  }
}

TEST(HopperSchedule, VisitsEveryClusterTileOfATriangleOnceAndFewOthers) {
  const sm90::Shape shape{.tile_m = 128, .tile_n = 192, .stages = 4};
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto up_to = [&](std::int64_t most) { return static_cast<std::int64_t>(random() % most); };
  for (int trial = 0; trial < 2000; ++trial) {
    const bool square = trial % 4 < 2;
    const std::int64_t m = 2 + up_to(9000);
    Problem problem = described(Type::bf16, m, square ? m : 2 + up_to(9000), 64);
    problem.needed = {trial % 2 == 0 ? Triangle::lower : Triangle::upper,
                      square ? 0 : up_to(12000) - 6000};
    const int cluster = 1 + static_cast<int>(up_to(2));
    const std::int64_t height = std::int64_t{128} * cluster;
    const sm90::Schedule schedule =
        sm90::make_plan(shape, problem, h100, {.cluster = {cluster, 1}, .own = sm90::Copies{0}})
            .schedule;
    std::set<std::array<std::int64_t, 2>> seen;
    for (int i = 0; i < schedule.count; ++i) {
      const std::array corner{schedule[i].row * height, schedule[i].col * std::int64_t{192}};
      ASSERT_TRUE(corner[0] >= 0 && corner[0] < m && corner[1] >= 0 && corner[1] < problem.n());
      ASSERT_TRUE(seen.insert(corner).second);
    }
    for (std::int64_t row = 0; row < m; row += height) {
      for (std::int64_t col = 0; col < problem.n(); col += 192) {
        if (problem.needed.meets(row, col, height, 192)) {
          ASSERT_EQ(seen.erase({row, col}), 1U);
        }
      }
    }
    if (square && m > 2000) {
      EXPECT_LE(std::ssize(seen), ceil_div(m, height));
    }
  }
}

TEST(HopperPlan, CoversKAccuratelyWithinTheLimit) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto up_to = [&](double bits) {
    return static_cast<std::int64_t>(std::exp2(std::uniform_real_distribution(0.0, bits)(random)));
  };
  int planned = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const std::int64_t step = trial % 2 == 0 ? 1 : 8;
    const Problem problem = described(trial % 3 == 0 ? Type::bf16 : Type::f16, step * up_to(13),
                                      step * up_to(13), step * up_to(20));
    const auto limit = static_cast<std::size_t>(up_to(36));
    for (const sm90::Variant& variant : sm90::half_variants()) {
      const sm90::Persistent kernel(variant);
      const Chosen choice = choose(std::array<const Operation*, 1>{&kernel}, problem, h100, limit);
      const Offer& offer = choice.offer;
      if (offer.refusal != nullptr || choice.panels.count(problem) > 1) continue;
      const Plan plan =
          make_plan(variant.shape, arranged(problem, offer.tactic), h100, offer.tactic);
      ++planned;
      ASSERT_LE(plan.workspace_bytes, limit);
      std::int64_t k_tiles = 0;
      for (int slice = 0; slice < plan.schedule.slices; ++slice) {
        const int count = plan.schedule.k_tiles_in(slice);
        ASSERT_GT(count, 0);
        ASSERT_LE((variant.shape.summation != sm90::Summation::plain ? plan.run_k_tiles : count) *
                      variant.shape.tile_k(),
                  longest_tensor_sum(problem.type()));
        k_tiles += count;
      }
      ASSERT_EQ(k_tiles, ceil_div(problem.k(), variant.shape.tile_k()));
      ASSERT_EQ(plan.workspace_bytes, offer.workspace_bytes);
    }
  }
  EXPECT_GT(planned, 1000);
}

TEST(HopperPlan, KeepsPaceOnlyInLongProductsAndNeedsNoWorkspaceForIt) {
  const auto paces = [](std::int64_t side, std::int64_t k) {
    return sm90::make_plan({.tile_m = 128, .tile_n = 256, .stages = 4},
                           described(Type::bf16, side, side, k), h100,
                           {.cluster = {2, 1}, .own = sm90::Copies{0}})
        .paces;
  };
  EXPECT_TRUE(paces(30'000, 8192));
  EXPECT_FALSE(paces(6000, 8192));
  EXPECT_FALSE(paces(200'000, 256));
  EXPECT_TRUE(chosen(described(Type::bf16, 30'000, 30'000, 8192), 0).starts_with("hopper"));
}

TEST(HopperPanels, CoverTheProductOnceAndEachFitsTheWorkspace) {
  for (const Operation* kernel : kernel_list()) {
    const std::string name = kernel->name();
    if (!name.starts_with("split") && !name.starts_with("tf32")) continue;
    if (kernel->unusable(h100) != nullptr) continue;
    for (const std::int64_t k : {129, 1025, 40'001}) {
      for (std::size_t limit = 1 << 20; limit < 1 << 30; limit *= 5) {
        Problem problem = described(Type::f32, 1301, 2052, k);
        if (name.starts_with("tf32")) problem.precision = Precision::tf32;
        expect_panels_fit(problem, choose(std::array{kernel}, problem, h100, limit), limit);
      }
    }
  }
}

// The first panel lies on the diagonal, where one copy serves both operands. The others need two.
TEST(HopperPanels, OfAGramMatrixEachFitTheWorkspace) {
  Problem problem = described(Type::f32, 8192, 8192, 512);
  problem.b = problem.a.transposed();
  problem.needed = {Triangle::upper};
  for (std::size_t limit = 3 << 20; limit < 1 << 26; limit += limit / 4) {
    expect_panels_fit(
        problem,
        choose_kernel(problem, h100, {.kernel = "split-128x192", .workspace_limit = limit},
                      kernel_list()),
        limit);
  }
}

TEST(HopperPanels, OfPartialSumsHaveNoFilter) {
  const Filter filter;
  Problem problem = described(Type::f32, 256, 256, 4096);
  problem.epilogue.filter = &filter;
  Panels panels(problem);
  EXPECT_EQ(panels.at(problem, 0, 0, 0, 0).epilogue.filter, &filter);
  ASSERT_TRUE(panels.shrink(problem));
  ASSERT_EQ(panels.k, 2048);
  panels.for_each(problem, [](const Problem& panel) { EXPECT_EQ(panel.epilogue.filter, nullptr); });
}

TEST(HopperChoice, TakesLargeHalfProductsAlignedOrNot) {
  EXPECT_TRUE(chosen(described(Type::bf16, 4096, 4096, 4096), 0).starts_with("hopper"));
  EXPECT_TRUE(chosen(described(Type::f16, 3001, 5003, 7001)).starts_with("hopper"));
  EXPECT_TRUE(chosen(described(Type::f16, 3001, 5003, 7001), 20'000'000).starts_with("hopper"));
  EXPECT_TRUE(chosen(described(Type::f16, 3001, 5003, 7001), 0) == "direct");
  EXPECT_EQ(chosen(described(Type::f16, 4, 4, 4)), "dots");
}

TEST(HopperChoice, HasAKernelForEachKindOfShape) {
  EXPECT_TRUE(chosen(described(Type::bf16, 16, 8192, 8192)).starts_with("light"));
  EXPECT_TRUE(chosen(described(Type::f16, 40, 20'001, 9001)).ends_with("unaligned"));
  EXPECT_TRUE(chosen(described(Type::bf16, 20'001, 100, 9001)).ends_with("unaligned"));
  EXPECT_EQ(chosen(described(Type::f16, 1, 20'001, 9001)), "gemv");
  EXPECT_EQ(chosen(described(Type::f16, 1001, 431, 7)), "brief");
  EXPECT_TRUE(chosen(described(Type::f16, 9000, 9001, 16)).ends_with("rows"));
}

TEST(TileGrid, CoversEveryTileAndStepOnce) {
  Problem problem = described(Type::f16, 70, 200, 1000);
  problem.dst.batch = 2;
  const Tactic tactic{.tile_m = 32, .tile_n = 64, .cluster = {.k = 4}, .slices = 3};
  ASSERT_TRUE(TileGrid::holds(problem, tactic, 32));
  const TileGrid grid(problem, tactic, 32);
  std::set<std::array<int, 4>> seen;
  for (unsigned block = 0; block < grid.blocks; ++block) {
    const TileGrid::Job job = grid[block];
    ASSERT_TRUE(job.row < 3 && job.col < 4 && job.matrix == job.layer / 3 && job.steps > 0);
    for (int step = job.first_step; step < job.first_step + job.steps; ++step) {
      ASSERT_LT(step, 32);
      ASSERT_TRUE(seen.insert({job.row, job.col, job.matrix, step}).second);
    }
  }
  EXPECT_EQ(seen.size(), 3U * 4 * 2 * 32);
}

TEST(TileGrid, GivesEachClusterOneClusterTile) {
  const Problem problem = described(Type::f16, 70, 300, 100);
  const Tactic tactic{.tile_m = 32, .tile_n = 64, .cluster = {2, 2}};
  const TileGrid grid(problem, tactic, 32);
  std::set<std::pair<int, int>> seen;
  for (unsigned block = 0; block < grid.blocks; ++block) {
    const TileGrid::Job job = grid[block];
    const TileGrid::Job first = grid[block / 4 * 4];
    EXPECT_EQ(job.row, first.row + block % 2);
    EXPECT_EQ(job.col, first.col + block / 2 % 2);
    EXPECT_TRUE(job.row < 4 && job.col < 6 && job.steps == 4);
    seen.insert({job.row, job.col});
  }
  EXPECT_EQ(seen.size(), 4U * 6);
}

TEST(Choices, AreRememberedOnlyForTheSameProblem) {
  const auto recalled = [](const Problem& problem, std::size_t limit = SIZE_MAX) {
    return std::string(
        recall_choice(problem, h100, {.workspace_limit = limit}, kernel_list()).operation->name());
  };
  const Problem aligned = described(Type::f16, 8, 8192, 8192);
  Problem shifted = aligned;
  shifted.b.data = static_cast<char*>(aligned.b.data) + 2;
  const Problem odd = described(Type::f16, 3001, 5003, 7001);
  ASSERT_NE(chosen(aligned), chosen(shifted));
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(recalled(aligned), chosen(aligned));
    EXPECT_EQ(recalled(shifted), chosen(shifted));
    EXPECT_EQ(recalled(odd), chosen(odd));
    EXPECT_EQ(recalled(odd, 0), chosen(odd, 0));
  }
}

TEST(Choices, AreExplainedWithTheirRivals) {
  Problem problem = described(Type::f32, 4096, 4096, 4096);
  problem.epilogue.activation = Activation::relu;
  const Chosen choice = choose_kernel(problem, h100, {}, kernel_list());
  EXPECT_TRUE(choice.second_pass);
  const std::string text = explain_choice(choice, problem, h100, {}, kernel_list());
  EXPECT_TRUE(text.starts_with("matmill: 4096 x 4096 x 4096, f32 to f32: split-")) << text;
  EXPECT_NE(text.find("a second pass"), std::string::npos) << text;
  EXPECT_NE(text.find("matmill:   not "), std::string::npos) << text;
}

TEST(HopperChoice, SpillsSumsOnlyWhereKNeedsIt) {
  EXPECT_EQ(chosen(described(Type::f16, 20000, 12000, 40000)), "hopper-256x192-parked");
  EXPECT_NE(chosen(described(Type::f16, 20000, 12000, 16000)), "hopper-256x192-parked");
  EXPECT_NE(chosen(described(Type::bf16, 20000, 12000, 40000)), "hopper-256x192-parked");
}

TEST(HopperChoice, PromotesOnlyForAResultThatStaysF32) {
  Problem problem = described(Type::f16, 8192, 8192, 4096);
  problem.addend.type = problem.dst.type = Type::f32;
  EXPECT_TRUE(chosen(problem).ends_with("drained"));
  problem.rounded_later = true;
  EXPECT_FALSE(chosen(problem).ends_with("drained"));
}

TEST(HopperChoice, LeavesStrictAloneAndOtherGpus) {
  Problem problem = described(Type::f16, 4096, 4096, 4096);
  EXPECT_THROW(choose_kernel(problem, t4, {.kernel = "hopper-128x256"}, kernel_list()),
               std::runtime_error);
  problem.precision = Precision::strict;
  EXPECT_FALSE(chosen(problem).starts_with("hopper"));
}

}  // namespace
}  // namespace mm::test
