// Every tactic of every kernel in every type, and not only those that the chooser picks for the
// other tests' shapes. Small integers keep every sum exact, so all must give the values that
// `naive` does.
#include <gtest/gtest.h>

#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "dispatch/chooser.hpp"
#include "dispatch/described.hpp"
#include "dispatch/list.hpp"
#include "gpu/gpu.hpp"
#include "kernels/cublas/entry.hpp"
#include "kernels/on_gpu.hpp"
#include "kernels/passes/convert.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;
using Bytes = std::vector<unsigned char>;

struct Kind {
  Type input;
  Type output;
  Precision precision = Precision::automatic;
};

constexpr std::array<Kind, 11> kinds{{{Type::f16, Type::f16},
                                      {Type::bf16, Type::bf16},
                                      {Type::bf16, Type::f32},
                                      {Type::f32, Type::f32},
                                      {Type::f32, Type::f32, Precision::tf32},
                                      {Type::f64, Type::f64},
                                      {Type::e4m3, Type::bf16},
                                      {Type::e5m2, Type::f32},
                                      {Type::i8, Type::i32},
                                      {Type::c64, Type::c64},
                                      {Type::c128, Type::c128}}};

struct Size {
  Index m;
  Index n;
  Index k;
  Index batch;
  Index padding;  // Of each row of C.
};

// The last two give a persistent block one, two and three tiles.
constexpr std::array<Size, 11> sizes{{{200, 328, 136, 1, 8},
                                      {21, 30, 45, 9, 0},
                                      {24, 2056, 1032, 1, 0},
                                      {2056, 8, 1096, 1, 8},
                                      {37, 53, 15, 3, 0},
                                      {301, 1174, 29, 1, 2},
                                      {3, 2051, 1030, 1, 1},
                                      {333, 1, 9001, 2, 0},
                                      {456, 1000, 1160, 1, 0},
                                      {264, 392, 72, 25, 8},
                                      {264, 200, 200, 49, 0}}};

// Few enough for the sanitizers: the first is for the tensor cores, and the second for all else.
constexpr std::array<Size, 2> small_sizes{{{264, 392, 136, 1, 8}, {3, 41, 300, 2, 1}}};

constexpr std::size_t workspace_bytes = 200'000'000;

View batch_of(void* data, Type type, Index rows, Index cols, Index batch, bool transposed) {
  return {data, type, rows, cols, transposed ? 1 : cols, transposed ? rows : 1, batch, rows * cols};
}

// With these addresses, and bit 0 of `layouts` for A and bit 1 for B.
Problem problem_of(const Kind& kind, const Size& size, int layouts,
                   const std::array<void*, 3>& at) {
  const auto [m, n, k, batch, padding] = size;
  const View dst{at[2], kind.output, m, n, n + padding, 1, batch, (m + 1) * (n + padding)};
  return normalized({batch_of(at[0], kind.input, m, k, batch, layouts % 2 == 1),
                     batch_of(at[1], kind.input, k, n, batch, layouts / 2 == 1), dst, dst,
                     kind.input == Type::i8 ? 1 : -0.5, 0, kind.precision});
}

// Each that fits the workspace, with `naive` first. An operation that needs panels comes with its
// own choice.
std::vector<Chosen> offers_for(const Problem& problem, const Gpu& gpu) {
  std::vector<Chosen> list;
  for (const auto& [operation, tactic] : ways_of(own_kernels(), problem, gpu)) {
    Chosen chosen{operation, operation->offer(problem, gpu, tactic), Panels(problem)};
    if (chosen.offer.refusal != nullptr)
      chosen = choose(std::array{operation}, problem, gpu, workspace_bytes);
    if (chosen.offer.refusal == nullptr && chosen.offer.workspace_bytes <= workspace_bytes) {
      list.push_back(chosen);
    }
  }
  return list;
}

// Those of another card's that `gpu` would not use itself.
std::vector<Chosen> further_offers(const Problem& problem, const Gpu& other, const Gpu& gpu) {
  std::vector<Chosen> list = offers_for(problem, other);
  std::erase_if(list, [&](const Chosen& each) {
    return each.operation->unusable(gpu) == nullptr &&
           each.operation->name() != std::string("ozaki");
  });
  return list;
}

// For each operation, its first tactic and the one with the most blocks in a cluster and slices.
std::vector<Chosen> some_of(const std::vector<Chosen>& all) {
  const auto spread = [](const Chosen& each) {
    return each.offer.tactic.cluster.size() * std::min(each.offer.tactic.slices, 2);
  };
  std::vector<Chosen> some;
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(
        first, all.end(), [&](const Chosen& each) { return each.operation != first->operation; });
    some.push_back(*first);
    if (const auto most = std::ranges::max_element(first, end, {}, spread); most != first)
      some.push_back(*most);
    first = end;
  }
  return some;
}

// -1, 0 and 1.
OnGpu<unsigned char> signs(Type type, Index count, Index seed) {
  const Index parts = is_complex(type) ? 2 * count : count;
  std::vector<float> values(parts);
  for (Index i = 0; i < parts; ++i) values[i] = static_cast<float>(scrambled(i + seed) % 3) - 1;
  const OnGpu wide(values);
  OnGpu stored{Bytes(count * size_of(type))};
  launch_convert(View::row_major(stored.data(), real_type(type), 1, parts, parts),
                 View::row_major(wide.data(), Type::f32, 1, parts, parts), nullptr);
  cuda(cudaDeviceSynchronize());
  return stored;
}

// Whether they are the same but for the signs of zeros, which depend on the order of a sum.
bool same_values(const Bytes& x, const Bytes& y, Type type) {
  if (x == y) return true;
  const auto size = static_cast<std::size_t>(size_of(real_type(type)));
  for (std::size_t i = 0; i < x.size(); i += size) {
    std::array<std::uint64_t, 2> bits{};
    std::memcpy(bits.data(), &x[i], size);
    std::memcpy(&bits[1], &y[i], size);
    if (bits[0] != bits[1] && (is_integer(type) || (bits[0] | bits[1]) != 1ULL << (8 * size - 1)))
      return false;
  }
  return true;
}

class Tactics : public testing::TestWithParam<Kind> {
 protected:
  void SetUp() override {
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) GTEST_SKIP() << "there is no GPU";
    ASSERT_STREQ(kernel_list().front()->name(), "naive");
  }

  static void check(const Size& size, int layouts, bool all) {
    static const Gpu gpu = describe_gpu(0);
    static const OnGpu workspace{Bytes(workspace_bytes)};
    const Kind& kind = GetParam();
    const auto [m, n, k, batch, padding] = size;
    const OnGpu a = signs(kind.input, batch * m * k, 1);
    const OnGpu b = signs(kind.input, batch * k * n, 1 << 30);
    const Index c_bytes = batch * (m + 1) * (n + padding) * size_of(kind.output);
    const OnGpu c{Bytes(c_bytes)};
    const Problem problem = problem_of(kind, size, layouts, {a.data(), b.data(), c.data()});
    Bytes expected;
    const auto run = [&](const Chosen& way, const Gpu& planned_for) {
      cuda(cudaMemset(c.data(), 0x55, c_bytes));
      launch_chosen(
          way, problem,
          {planned_for, workspace.data(), way.offer.workspace_bytes, nullptr, way.offer.tactic});
      const Bytes got = c.read();
      if (expected.empty()) expected = got;
      EXPECT_TRUE(same_values(got, expected, kind.output))
          << way.operation->name() << describe(*way.operation, way.offer.tactic) << ": " << m
          << " x " << n << " x " << k << ", layouts " << layouts;
    };
    const std::vector<Chosen> ways = offers_for(problem, gpu);
    for (const Chosen& way : all ? ways : some_of(ways)) run(way, gpu);
    // A Hopper can run the kernels and make the choices of other GPUs, with cuBLAS and without.
    if (!gpu.architecture->wgmma) return;
    for (const Gpu& other : {t4, a100}) {
      for (const Chosen& way : some_of(further_offers(problem, other, gpu))) run(way, other);
      if (!all) continue;
      for (const Operations list : {kernel_list(), own_kernels()})
        run(choose(list, problem, other, workspace_bytes), other);
    }
  }
};

TEST_P(Tactics, AllGiveTheSameValues) {
  // The real products of a complex one have the same layouts for all of its own.
  const bool in_every_layout = !is_complex(GetParam().input);
  int turn = 0;
  for (const Size& size : sizes) {
    for (int i = 0; i < (in_every_layout && size.batch < 10 ? 4 : 1); ++i)
      check(size, turn++ % 4, true);
  }
}

// tests/gpu/sanitize.sh runs this one.
TEST_P(Tactics, OfEveryKernelOnSmallProducts) {
  for (const Size& size : small_sizes) check(size, 0, false);
}

INSTANTIATE_TEST_SUITE_P(, Tactics, testing::ValuesIn(kinds), [](const auto& each) {
  const Kind& kind = each.param;
  return "gpu_" + std::string(kind.precision == Precision::tf32 ? "tf32" : name(kind.input)) +
         "_to_" + std::string(name(kind.output));
});

template <std::size_t count>
std::set<std::string> missed_by(const std::array<Size, count>& some, int layouts) {
  std::set<std::string> missed;
  for (const Operation* operation : kernel_list()) missed.insert(operation->name());
  missed.erase(cublas_kernel().name());
  for (const Kind& kind : kinds) {
    for (const Size& size : some) {
      const Problem problem = problem_of(kind, size, layouts, {});
      for (const auto& ways : {offers_for(problem, h100), further_offers(problem, a100, h100),
                               further_offers(problem, t4, h100)}) {
        for (const Chosen& way : some_of(ways)) missed.erase(way.operation->name());
      }
    }
  }
  return missed;
}

TEST(Coverage, TheTacticsTestMissesNoKernel) {
  EXPECT_EQ(missed_by(sizes, 0), std::set<std::string>{});
}

TEST(Coverage, TheSanitizersMissNoKernel) {
  EXPECT_EQ(missed_by(small_sizes, 0), std::set<std::string>{});
  std::ostringstream script;
  script << std::ifstream(MATMILL_SOURCE_DIR "/tests/gpu/sanitize.sh").rdbuf();
  EXPECT_NE(script.str().find("kernels_test:Tactics.OfEveryKernelOnSmallProducts"),
            std::string::npos);
}

}  // namespace
}  // namespace mm::test
