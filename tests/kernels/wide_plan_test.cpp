// What is chosen for f64 and complex products, and the workspace that it takes.
#include <gtest/gtest.h>

#include "algorithms/ozaki/moduli.hpp"
#include "dispatch/chooser.hpp"
#include "dispatch/described.hpp"
#include "dispatch/list.hpp"

namespace mm::test {
namespace {

Chosen choice(const Problem& problem, std::size_t limit = SIZE_MAX) {
  return choose_kernel(problem, h100, {.workspace_limit = limit}, kernel_list());
}

// Of a complex product, the kernel that forms the real one.
std::string method(const Problem& problem, std::size_t limit = SIZE_MAX) {
  const Chosen chosen = choice(problem, limit);
  const Way* inner = std::any_cast<Way>(&chosen.offer.tactic.own);
  const std::string name = (inner != nullptr ? inner->operation : chosen.operation)->name();
  return name.substr(0, name.find('-'));
}

TEST(WideChoice, F64IsEmulatedOnlyWhereThatPays) {
  Problem large = described(Type::f64, 9000, 7000, 8000);
  EXPECT_EQ(method(large), "ozaki");
  EXPECT_EQ(method(large, 0), "dmma");
  large.precision = Precision::strict;
  EXPECT_EQ(method(large), "dmma");
  EXPECT_EQ(method(described(Type::f64, 900, 1000, 1100)), "dmma");
  EXPECT_EQ(method(described(Type::f64, 15000, 14000, 300)), "dmma");
  EXPECT_EQ(method(described(Type::f64, 300, 200, 200'000)), "dmma");
  for (const auto& [m, n] : {std::pair{12, 20000}, {20000, 12}}) {
    EXPECT_STREQ(choice(described(Type::f64, m, n, 15000)).operation->name(), "dmma-16x128");
  }
}

TEST(WideChoice, ComplexProductsTakeTheFastPaths) {
  EXPECT_EQ(method(described(Type::c64, 4000, 5000, 3000)), "split");
  EXPECT_EQ(method(described(Type::c128, 4000, 5000, 4500)), "ozaki");
  EXPECT_EQ(method(described(Type::c128, 700, 600, 500)), "dmma");
  EXPECT_EQ(method(described(Type::c128, 700, 600, 500), 0), "dmma");
  EXPECT_EQ(method(described(Type::c64, 700, 600, 500), 0), "tiled");
}

TEST(WideChoice, WorkspaceIsLimitedUnlessMoreIsOffered) {
  const Problem complex = described(Type::c64, 30000, 25000, 28000);
  EXPECT_LE(choice(complex).offer.workspace_bytes, 8'000'000'000);
  EXPECT_GT(choice(complex).offer.workspace_bytes, 2'000'000'000);
  EXPECT_GT(choice(complex, 40'000'000'000).offer.workspace_bytes, 8'000'000'000);
  for (const Type type : {Type::f64, Type::c128}) {
    for (const std::int64_t side : {9000, 12500, 30000}) {
      const Problem problem = described(type, side, side, side);
      EXPECT_LE(choice(problem).offer.workspace_bytes,
                std::max<std::int64_t>(8'000'000'000, 6 * side * side * size_of(type)));
    }
  }
}

TEST(WideChoice, OnlyLargeWholeProductsWithRoomTakeStrassensSeven) {
  const auto halves = [](const Problem& problem, std::size_t limit = SIZE_MAX) {
    const Chosen chosen = choice(problem, limit);
    return describe(*chosen.operation, chosen.offer.tactic).find("Strassen") != std::string::npos;
  };
  Problem large = described(Type::f64, 20000, 22000, 21000);
  EXPECT_TRUE(halves(large));
  EXPECT_TRUE(halves(described(Type::c128, 20000, 18000, 19000)));
  EXPECT_FALSE(halves(large, 2'000'000'000));
  EXPECT_FALSE(halves(described(Type::f64, 5000, 6000, 4000)));
  large.needed.triangle = Triangle::upper;
  EXPECT_FALSE(halves(large));
}

TEST(ResiduePlan, EveryPanelFitsAndThePlanIsFoundAgain) {
  for (const Problem& problem :
       {described(Type::f64, 17000, 16000, 15001), described(Type::f64, 700, 900, 200'001),
        described(Type::f64, 100'003, 300, 1000)}) {
    for (const std::size_t limit : {SIZE_MAX, 2'000'000'000UL, 300'000'000UL}) {
      const auto within = [&](std::size_t bytes) {
        return choose_kernel(problem, h100, {.kernel = "ozaki", .workspace_limit = bytes},
                             kernel_list());
      };
      const Chosen chosen = within(limit);
      EXPECT_LE(chosen.offer.workspace_bytes, limit);
      EXPECT_EQ(within(chosen.offer.workspace_bytes).offer.seconds, chosen.offer.seconds);
      chosen.panels.for_each(problem, [&](const Problem& panel) {
        EXPECT_LE(panel.k(), ozaki::longest_k);
        EXPECT_LE(chosen.operation->offer(panel, h100, chosen.offer.tactic).workspace_bytes,
                  chosen.offer.workspace_bytes);
      });
    }
  }
}

}  // namespace
}  // namespace mm::test
