// The residues give the same bits in every tactic, with Strassen's products or without.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "algorithms/ozaki/guard.hpp"
#include "dispatch/chooser.hpp"
#include "dispatch/list.hpp"
#include "gpu/gpu.hpp"
#include "kernels/on_gpu.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

std::vector<double> normal(Index count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> draw;
  std::vector<double> values(count);
  for (double& value : values) value = draw(random);
  return values;
}

class Strassen : public testing::TestWithParam<Type> {
 protected:
  void SetUp() override {
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) GTEST_SKIP() << "there is no GPU";
  }

  // A row of A and a column of B have a `flaw`, which must not reach the others that they are added
  // to. C's rows are `pitch` apart.
  static void check(Index m, Index n, Index k, Index pitch, bool transposed, double flaw) {
    const Gpu gpu = describe_gpu(0);
    const Type type = GetParam();
    const Index parts = is_complex(type) ? 2 : 1;
    std::vector<double> of_a = normal(m * k * parts, 1);
    std::vector<double> of_b = normal(k * n * parts, 2);
    of_a[5 * parts] = of_b.back() = flaw;
    const OnGpu a(of_a);
    const OnGpu b(of_b);
    const std::vector<double> before = normal(m * pitch * parts, 3);
    std::vector<double> expected;
    int halved = 0;
    for (std::size_t index = 0;; ++index) {
      const OnGpu c(before);
      const View dst = View::row_major(c.data(), type, m, n, pitch);
      const auto view = [&](double* data, Index rows, Index cols) {
        return transposed ? View::row_major(data, type, cols, rows, rows).adjoint()
                          : View::row_major(data, type, rows, cols, cols);
      };
      const Problem problem =
          normalized({view(a.data(), m, k), view(b.data(), k, n), dst, dst, 1.5, -0.5});
      const Operation* ozaki =
          choose_kernel(problem, gpu, {.kernel = "ozaki"}, kernel_list()).operation;
      const std::vector<Tactic> tactics = ozaki->tactics(problem, gpu);
      if (index == tactics.size()) break;
      const std::string words = describe(*ozaki, tactics[index]);
      if (words.find("more moduli") != std::string::npos) continue;
      halved += words.find("Strassen") != std::string::npos ? 1 : 0;
      const std::size_t bytes = ozaki->offer(problem, gpu, tactics[index]).workspace_bytes;
      const OnGpu workspace(std::vector<unsigned char>(bytes, 0xa5));
      ozaki->launch(problem, {gpu, workspace.data(), bytes, nullptr, tactics[index]});
      ozaki::Findings findings{};
      cuda(cudaMemcpy(&findings, workspace.data(), sizeof findings, cudaMemcpyDefault));
      EXPECT_TRUE(findings.count > 0 || !gpu.architecture->measured) << flaw << words;
      const std::vector<double> found = c.read();
      if (expected.empty()) expected = found;
      const auto same = [](double x, double y) {
        return x == y || (std::isnan(x) && std::isnan(y));
      };
      EXPECT_TRUE(std::ranges::equal(found, expected, same)) << flaw << words;
    }
    EXPECT_TRUE(halved > 0 || !gpu.architecture->measured);
  }
};

// tests/gpu/sanitize.sh runs this one.
TEST_P(Strassen, KeepsEveryBit) {
  check(517, 70, 131, 70, false, 1);
  check(70, 261, 200, 263, true, 1);
}

TEST_P(Strassen, ABadVectorSpoilsNoOther) {
  bool transposed = false;
  for (const double flaw : {double{NAN}, double{INFINITY}, 0x1p60, 0x1p500})
    check(1030, 1140, 203, 1140, transposed = !transposed, flaw);
}

INSTANTIATE_TEST_SUITE_P(, Strassen, testing::Values(Type::f64, Type::c128),
                         [](const auto& each) { return "gpu_" + std::string(name(each.param)); });

}  // namespace
}  // namespace mm::test
