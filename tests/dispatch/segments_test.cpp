// What the chooser gives to grouped, block-scaled and batch-invariant problems, on any card.
#include <gtest/gtest.h>

#include <set>

#include "core/error.hpp"
#include "dispatch/chooser.hpp"
#include "dispatch/described.hpp"

namespace mm::test {
namespace {

Problem grouped(Type type, Along along, std::int64_t m, std::int64_t n, std::int64_t k) {
  Problem problem = described(type, m, n, k);
  problem.groups = {.ends = problem.a.data, .stride = 1, .along = along};
  for (View* view : {&problem.a, &problem.b, &problem.addend, &problem.dst}) view->batch = 8;
  View& batch = along == Along::m ? problem.b : along == Along::n ? problem.a : problem.dst;
  batch.batch_stride = batch.rows * batch.cols;
  if (is_fp8(type)) problem.dst.type = Type::bf16;
  problem.addend = problem.dst;
  return problem;
}

std::string chosen(const Problem& problem, const Gpu& gpu, std::size_t limit = SIZE_MAX) {
  return choose_kernel(problem, gpu, {.workspace_limit = limit}, segmented_kernel_list())
      .operation->name();
}

TEST(Groups, RunOnHoppersTensorCoresAlongAnyAxis) {
  for (const Along along : {Along::m, Along::n, Along::k}) {
    EXPECT_EQ(chosen(grouped(Type::bf16, along, 8192, 8192, 4096), h100), "grouped-128x256");
    EXPECT_EQ(chosen(grouped(Type::f16, along, 8192, 8192, 20000), h100),
              "grouped-128x128-drained");
    EXPECT_EQ(chosen(grouped(Type::f32, along, 8192, 8192, 4096), h100), "grouped-split-bf16");
    EXPECT_TRUE(
        chosen(grouped(Type::e4m3, along, 8192, 8192, 4096), h100).starts_with("grouped-fp8"));
  }
}

TEST(Groups, OfFewRowsGetNarrowTilesSoThatTheLastAreBrief) {
  Problem problem = grouped(Type::bf16, Along::m, 10000, 1024, 6144);
  for (View* view : {&problem.a, &problem.b, &problem.addend, &problem.dst}) view->batch = 200;
  EXPECT_NE(chosen(problem, h100), "grouped-128x256");
}

TEST(BlockScales, TradeAStageForDeferredStoresOnlyIfKIsShort) {
  for (const std::int64_t k : {1024, 16384}) {
    Problem problem = described(Type::e4m3, 8192, 8192, k);
    problem.b = problem.a.transposed();
    problem.addend.type = problem.dst.type = Type::bf16;
    problem.blocks.any = true;
    EXPECT_EQ(chosen(problem, h100),
              k == 1024 ? "grouped-fp8-128x256-short" : "grouped-fp8-128x256");
  }
}

TEST(Groups, RefuseAKernelOfTheOtherList) {
  const Problem problem = grouped(Type::bf16, Along::m, 64, 64, 64);
  EXPECT_EQ(kernel_list_for(problem, "grouped").data(), segmented_kernel_list().data());
  EXPECT_THROW(kernel_list_for(problem, "tiled"), Error);
  EXPECT_THROW(kernel_list_for(described(Type::bf16, 64, 64, 64), "grouped"), Error);
}

TEST(Groups, AlwaysHaveAKernel) {
  const Problem unaligned = grouped(Type::bf16, Along::m, 3001, 1001, 1001);
  EXPECT_NE(chosen(unaligned, h100), "grouped");
  EXPECT_EQ(chosen(unaligned, h100, 0), "grouped");
  EXPECT_EQ(chosen(unaligned, t4), "grouped");
  EXPECT_EQ(chosen(grouped(Type::bf16, Along::m, 64, 64, 0), h100), "grouped");
}

TEST(Invariance, KeepsOneOrderForEverySizeAndWorkspace) {
  for (const Gpu& gpu : {h100, a100, t4}) {
    for (const Type type : {Type::f16, Type::bf16, Type::f32, Type::f64}) {
      for (const std::int64_t k : {100, 4096, 40'000}) {
        std::set<std::pair<Order, bool>> orders;
        for (std::int64_t m = 1; m < 20'000; m *= 7) {
          Problem problem = described(type, m, 1024, k);
          problem.invariant = Invariant::rows;
          const Chosen choice =
              choose_kernel(problem, gpu, {.workspace_limit = 100'000'000}, own_kernels());
          EXPECT_EQ(choice.offer.tactic.slices * choice.offer.tactic.cluster.k, 1);
          EXPECT_EQ(choice.panels.k, k);
          orders.emplace(choice.operation->traits().order,
                         std::string(choice.operation->name()).ends_with("drained"));
        }
        EXPECT_EQ(orders.size(), 1) << name(type) << " " << k;
      }
    }
  }
}

TEST(Invariance, IsNotGivenUpForWantOfWorkspace) {
  Problem problem = described(Type::bf16, 300, 1001, 1001);
  problem.invariant = Invariant::rows;
  EXPECT_THROW(choose_kernel(problem, h100, {.workspace_limit = 0}, own_kernels()), Error);
  EXPECT_THROW(choose_kernel(problem, h100, {.kernel = "direct"}, own_kernels()), Error);
}

}  // namespace
}  // namespace mm::test
