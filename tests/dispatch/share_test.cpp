// Choices for the part of a GPU that a green context has.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "dispatch/choices.hpp"
#include "dispatch/described.hpp"
#include "dispatch/list.hpp"

namespace mm::test {
namespace {

TEST(ShareOfAGpu, IsOfferedNoClusterThatItCannotHold) {
  for (const auto& [processors, cluster] : {std::pair{2, 2}, {4, 4}, {12, 2}, {16, 8}}) {
    Gpu part = h100;
    part.processors = processors;
    part.largest_cluster = cluster;
    for (const Type type : {Type::f16, Type::f32, Type::f64, Type::c64}) {
      for (const auto& [m, n, k] :
           {std::array{1, 64, 65536}, {16, 16, 9000}, {64, 4096, 4096}, {256, 256, 2048}}) {
        const Problem problem = described(type, m, n, k);
        recall_choice(problem, h100, {}, kernel_list());
        const Offer offer = recall_choice(problem, part, {}, kernel_list()).offer;
        EXPECT_LE(offer.tactic.cluster.size(), cluster);
        EXPECT_TRUE(std::isfinite(offer.seconds));
      }
    }
  }
}

}  // namespace
}  // namespace mm::test
