// Every tactic of every kernel, and not only those that the chooser picks for the other tests'
// shapes. Small integers keep every sum exact, so all must give the bytes that `naive` does.
#include <gtest/gtest.h>

#include <cstring>

#include "gpu/chooser.hpp"
#include "gpu/described.hpp"
#include "gpu/gpu.hpp"
#include "gpu/on_gpu.hpp"
#include "kernels/kernel.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;
using Halves = std::vector<std::uint16_t>;

struct Size {
  Index m;
  Index n;
  Index k;
  Index batch;
  Index padding;  // Of each row of C.
};

// -1, 0 and 1 in f16.
Halves signs(Index count, Index seed) {
  constexpr std::array<std::uint16_t, 3> codes{0xbc00, 0, 0x3c00};
  Halves values(count);
  for (Index i = 0; i < count; ++i) values[i] = codes.at(scrambled(i + seed) % 3);
  return values;
}

View batch_of(const OnGpu<std::uint16_t>& memory, Index rows, Index cols, Index batch,
              bool turned) {
  return {memory.data(),     Type::f16,         rows,  cols,
          turned ? 1 : cols, turned ? rows : 1, batch, rows * cols};
}

struct Way {
  const Kernel* kernel;
  Offer offer;
  Gpu gpu;
};

constexpr std::size_t workspace_bytes = 100'000'000;

// With `naive` first. After all of this GPU's come the choices that other GPUs would make, with
// cuBLAS and without.
std::vector<Way> ways_of(const Problem& problem) {
  static const Gpu gpu = describe_gpu(0);
  std::vector<Way> ways;
  std::vector<const Kernel*> own;
  for (const Kernel* kernel : kernel_list()) {
    if (kernel->foreign()) continue;
    own.push_back(kernel);
    if (kernel->unusable(gpu) != nullptr) continue;
    for (const Offer& offer : kernel->offers(problem, gpu)) {
      if (offer.refusal != nullptr || offer.workspace_bytes > workspace_bytes) continue;
      if (ways.empty() || offer.seconds <= 1e-3) ways.push_back({kernel, offer, gpu});
    }
  }
  for (const Gpu& other : {t4, a100}) {
    for (const auto list : {kernel_list(), std::span<const Kernel* const>(own)}) {
      const Chosen chosen =
          choose_kernel(problem, other, {.workspace_limit = workspace_bytes}, list);
      ways.push_back({chosen.kernel, chosen.offer, other});
    }
  }
  return ways;
}

void check_tactics(const Size& size, int layouts) {
  static const OnGpu workspace{std::vector<char>(workspace_bytes)};
  const auto [m, n, k, batch, padding] = size;
  const OnGpu a(signs(batch * m * k, 1));
  const OnGpu b(signs(batch * k * n, 1 << 30));
  const Index pitch = n + padding;
  const Index count = batch * (m + 1) * pitch;
  const OnGpu c{Halves(count)};
  const View dst{c.data(), Type::f16, m, n, pitch, 1, batch, (m + 1) * pitch};
  const Problem problem = normalized({batch_of(a, m, k, batch, layouts % 2 == 1),
                                      batch_of(b, k, n, batch, layouts / 2 == 1), dst, dst, -0.5});
  Halves expected;
  const std::vector<Way> ways = ways_of(problem);
  for (const Way& way : ways) {
    cuda(cudaMemset(c.data(), 0x55, count * sizeof(std::uint16_t)));
    way.kernel->launch(
        problem, {way.gpu, workspace.data(), way.offer.workspace_bytes, nullptr, way.offer.tactic});
    Halves got = c.read();
    // cuBLAS gives +0 where a negative alpha gives our kernels -0.
    for (std::size_t i = 0; way.kernel->foreign() && i < got.size(); ++i) {
      if (got[i] == 0 && expected[i] == 0x8000) got[i] = expected[i];
    }
    if (expected.empty()) expected = got;
    ASSERT_EQ(std::memcmp(got.data(), expected.data(), got.size() * sizeof(got[0])), 0)
        << way.kernel->name() << ", way " << &way - ways.data() << ", " << m << " x " << n << " x "
        << k << ", layouts " << layouts;
  }
}

TEST(Tactics, gpu_AllGiveTheSameBytes) {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) GTEST_SKIP() << "there is no GPU";
  ASSERT_STREQ(kernel_list().front()->name(), "naive");
  int turn = 0;
  for (const Size& size :
       {Size{200, 328, 136, 1, 8}, Size{24, 2056, 1032, 1, 0}, Size{2056, 8, 1096, 1, 8},
        Size{37, 53, 15, 3, 0}, Size{301, 1174, 29, 1, 2}, Size{3, 2051, 1030, 1, 1},
        Size{333, 1, 9001, 2, 0}, Size{456, 1000, 1160, 1, 0}}) {
    for (int layouts = 0; layouts < 4; ++layouts) check_tactics(size, layouts);
  }
  // One, two and three tiles for a block.
  for (const Size& size : {Size{264, 392, 72, 25, 8}, Size{264, 200, 200, 49, 0}})
    check_tactics(size, ++turn);
}

}  // namespace
}  // namespace mm::test
