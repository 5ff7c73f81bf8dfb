// What each card would choose.
#include <gtest/gtest.h>

#include "dispatch/chooser.hpp"
#include "dispatch/described.hpp"
#include "kernels/cublas/entry.hpp"
#include "kernels/sm80/mma/entry.hpp"

namespace mm::test {
namespace {

Gpu card(std::string_view key) { return find_card(key)->described(); }

Problem large(Type type, Type output) {
  Problem problem = described(type, 8192, 8192, 8192);
  problem.addend.type = problem.dst.type = output;
  return problem;
}

// "cublas" unless the best of matmill's own is predicted to gain enough on it.
std::string choice(const Gpu& gpu, const Problem& problem) {
  const Chosen own = choose(own_kernels(), problem, gpu, SIZE_MAX);
  return own.offer.seconds < cublas_kernel().least_seconds(problem, gpu) ? own.operation->name()
                                                                         : "cublas";
}

std::string choice(const Gpu& gpu, Type type) { return choice(gpu, large(type, type)); }

TEST(Cards, EmulateF32WhereTheirTensorCoresAreFarFaster) {
  EXPECT_EQ(choice(t4, Type::f32), "split-turing-128x64");
  for (const char* key : {"a100", "b200"})
    EXPECT_EQ(choice(card(key), Type::f32), "split-mma-128x128") << key;
  EXPECT_TRUE(choice(card("h20"), Type::f32).starts_with("split-"));
  for (const char* key : {"l4", "rtx3090", "rtx4090", "rtx5090"})
    EXPECT_EQ(choice(card(key), Type::f32), "cublas") << key;
}

TEST(Cards, AllEmulateLargeF64) {
  for (const Card& each : cards)
    EXPECT_EQ(choice(each.described(), Type::f64), "ozaki") << each.key;
}

TEST(Cards, KeepRoomForMoreModuliWhereFp64IsSlowAndWorkspaceAllows) {
  const auto has_room = [](std::string_view key, std::size_t limit) {
    const Chosen own = choose(own_kernels(), large(Type::f64, Type::f64), card(key), limit);
    EXPECT_STREQ(own.operation->name(), "ozaki");
    return own.operation->details(own.offer.tactic).find("more moduli") != std::string::npos;
  };
  for (const char* key : {"t4", "l4", "rtx4090", "h20"})
    EXPECT_TRUE(has_room(key, 1U << 30U)) << key;
  for (const char* key : {"a100", "h100", "b200"}) EXPECT_FALSE(has_room(key, 1U << 30U)) << key;
  EXPECT_FALSE(has_room("rtx4090", 20'000'000));
}

TEST(Cards, LeavePlainHalvesToCublasUnlessMeasured) {
  for (const Card& each : cards)
    EXPECT_EQ(choice(each.described(), Type::f16) == "cublas", each.key != "h100") << each.key;
}

TEST(Cards, LeaveI8ToCublasOnlyInTheLayoutThatGetsItsTensorCores) {
  Problem problem = large(Type::i8, Type::i32);
  for (const char* key : {"t4", "a100", "rtx4090"})
    EXPECT_NE(choice(card(key), problem).find("int8"), std::string::npos) << key;
  problem.b = problem.b.transposed();
  for (const char* key : {"t4", "a100", "rtx4090"})
    EXPECT_EQ(choice(card(key), problem), "cublas") << key;
}

TEST(Cards, KeepTheirTensorCoresUnderAnEpilogue) {
  Problem problem = large(Type::f16, Type::f16);
  problem.epilogue.activation = Activation::relu;
  for (const Card& each : cards) {
    const Gpu gpu = each.described();
    const std::string name = choose(own_kernels(), problem, gpu, SIZE_MAX).operation->name();
    const auto is = [&](const char* family) { return name.starts_with(family); };
    EXPECT_TRUE(is("hopper-") || is("light-") || is("mma-") || is("turing-"))
        << each.key << ": " << name;
  }
}

TEST(Cards, OneThatFailsTheTestOfItsRoundingKeepsPlainF32AndStillEmulatesF64) {
  Gpu gpu = t4;
  gpu.rounding_fault = "it failed";
  EXPECT_EQ(choice(gpu, Type::f32), "cublas");
  EXPECT_EQ(choice(gpu, Type::f64), "ozaki");
}

// The limits of one block are from the CUDA C++ Programming Guide's table of compute capabilities.
TEST(Cards, AreOfferedOnlyTilesThatFitTheirSharedMemory) {
  for (const auto& [key, kilobytes, usable] :
       {std::tuple{"t4", 64, 2}, {"a100", 163, 4}, {"rtx4090", 99, 2}, {"b200", 227, 4}}) {
    int count = 0;
    for (const auto list :
         {mma::variants<mma::Form::turing>(), mma::variants<mma::Form::ampere>()}) {
      for (const mma::Variant& variant : list) {
        if (mma::Product(variant).unusable(card(key)) != nullptr) continue;
        ++count;
        EXPECT_LE(variant.shape.shared_bytes(), kilobytes << 10) << key << ": " << variant.name;
      }
    }
    EXPECT_EQ(count, usable) << key;
  }
}

}  // namespace
}  // namespace mm::test
