// The BLAS form, workspace, threads and aliasing, on every device and kernel.
#include <algorithm>
#include <thread>

#include "support/fixture.hpp"

namespace matmill::test {
namespace {

using Calling = OnTarget;

// Few tiles and a long k, which a GPU would like to split; and operands to copy to aligned panels.
std::vector<Case> wanting_workspace(bool gpu) {
  const Layout odd{.padding = Padding::odd, .shift = 1};
  std::vector<Case> cases{
      {.types = f16, .shape = gpu ? Shape{64, 64, 65536} : Shape{24, 24, 2048}, .beta = 1}};
  for (const Types types : {bf16, e4m3, i8, c64, c128}) {
    cases.push_back(
        {.types = types, .shape = {139, 75, 267}, .beta = 1, .a = odd, .b = odd, .c = odd});
  }
  for (const Types types : {f32, f16, e4m3, i8}) {
    cases.push_back({.types = types,
                     .shape = {150, 140, 1100},
                     .beta = 1,
                     .b = odd,
                     .bias = Per::col,
                     .scale_a = Per::row,
                     .activation = Activation::relu,
                     .triangle = Triangle::upper});
  }
  return cases;
}

TEST_P(Calling, ChoiceNamesAListedKernel) {
  const Trial& trial = prepare({.types = f16, .shape = {256, 256, 64}});
  if (!launch(trial)) return;
  const std::string chosen =
      choose(context(), trial.a.view(), trial.b.view(), trial.c.view(), options_for(trial.spec))
          .kernel;
  EXPECT_EQ(std::ranges::count(context().kernels(), chosen, &KernelInfo::name), 1) << chosen;
  if (GetParam().kernel.empty()) return;
  EXPECT_EQ(chosen, GetParam().kernel);
}

TEST_P(Calling, BlasOrderTakesEveryLetter) {
  for (const Types types : {f32, f16_to_f32, bf16, e4m3, i8, c64}) {
    for (const std::string_view op : {"NN", "nT", "tn", "TC", "ct", "Nc", "CN"}) {
      const auto layout = [](char letter) {
        return letter == 'N' || letter == 'n' ? by_cols
                                              : Layout{.conjugate = letter == 'C' || letter == 'c'};
      };
      Trial& trial = prepare({.types = types,
                              .shape = {37, 45, 29},
                              .alpha = 2,
                              .beta = -1,
                              .a = layout(op[0]),
                              .b = layout(op[1]),
                              .c = by_cols});
      const auto ld = [](const Operand& x) {
        return std::max(x.view().row_stride, x.view().col_stride);
      };
      const GemmOptions options = options_for(trial.spec);
      const detail::CGemmOptions c_options(options);
      const matmill_status status = matmill_gemm_blas(
          context().handle(), op[0], op[1], 37, 45, 29, {2, 0}, trial.a.view().data, ld(trial.a),
          trial.b.view().data, ld(trial.b), {-1, 0}, trial.c.view().data, ld(trial.c),
          static_cast<matmill_type>(types.in), static_cast<matmill_type>(types.out), &c_options);
      if (!ran(static_cast<Status>(status))) continue;
      ASSERT_TRUE(trial.check()) << op;
    }
  }
}

TEST_P(Calling, LessWorkspaceIsNoFailure) {
  allow_refusing_all();
  for (const Case& spec : wanting_workspace(on_gpu())) {
    Trial& trial = prepare(spec);
    for (const std::size_t limit : {SIZE_MAX, std::size_t{100'000}, std::size_t{0}}) {
      const GemmOptions options =
          options_for(spec, trial.with_epilogue({.workspace_limit = limit}));
      trial.c.restore();
      if (!launch(trial, options)) continue;
      ASSERT_TRUE(trial.check()) << "with a limit of " << limit;
      EXPECT_LE(workspace_size(context(), trial.a.view(), trial.b.view(), trial.c.view(), options),
                limit);
    }
  }
}

// The workspace starts full of NaN, so nothing may depend on what it held.
TEST_P(Calling, CallersWorkspaceIsEnoughAndNotOverrun) {
  allow_refusing_all();
  constexpr std::size_t guard = 4096;
  for (const Case& spec : wanting_workspace(on_gpu())) {
    Trial& trial = prepare(spec);
    if (!launch(trial)) continue;
    const std::size_t wanted =
        workspace_size(context(), trial.a.view(), trial.b.view(), trial.c.view(),
                       options_for(spec, trial.with_epilogue({})));
    for (const auto& [start, bytes] : {std::pair{guard, wanted}, {guard + 1, wanted / 2 + 5}}) {
      const Memory memory(where(), start + bytes + guard);
      memory.fill(0xff);
      trial.c.restore();
      if (!launch(trial, {.workspace = memory.data() + start, .workspace_bytes = bytes})) continue;
      ASSERT_TRUE(trial.check()) << "with " << bytes << " bytes of the " << wanted << " wanted";
      Bytes around(2 * guard);
      memory.read(std::span(around).first(guard), start - guard);
      memory.read(std::span(around).last(guard), start + bytes);
      EXPECT_EQ(std::ranges::count(around, 0xff), std::ssize(around));
    }
  }
}

TEST_P(Calling, EightThreadsShareAContext) {
  constexpr std::size_t count = 8;
  std::array<Trial*, count> trials{};
  for (std::size_t i = 0; i < count; ++i) {
    trials[i] = &prepare({.types = i < 6 ? f16 : f32,
                          .shape = {40 + static_cast<Index>(i), 72, on_gpu() ? 4099 : 131},
                          .a = i % 2 == 0 ? by_rows : by_cols,
                          .b = i / 2 % 2 == 0 ? by_rows : by_cols,
                          .fill_a = integers(10 + i),
                          .fill_b = integers(20 + i)});
  }
  std::array<Status, count> statuses{};
  {
    std::array<std::jthread, count> threads;
    for (std::size_t i = 0; i < count; ++i) {
      threads[i] = std::jthread([&trial = *trials[i], &status = statuses[i]] {
        for (int repeat = 0; repeat < 4 && status == Status::ok; ++repeat) {
          status = try_gemm(context(), trial.a.view(), trial.b.view(), trial.c.view(),
                            options_for(trial.spec));
        }
      });
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (!ran(statuses[i])) continue;
    EXPECT_TRUE(trials[i]->check());
  }
}

// LAPACK's trailing update: the lower right block of an array loses the product of two others.
TEST_P(Calling, BlocksOfOneArrayMayInterleave) {
  for (const Types types : {f64, f16}) {
    constexpr Index k = 24;
    constexpr Index rest = 77;
    const Operand array(where(), Role::output, types.in, {k + rest, k + rest}, by_cols,
                        integers(1));
    const View& all = array.view();
    if (!ran(try_gemm(context(), all.block(k, 0, rest, k), all.block(0, k, k, rest),
                      all.block(k, k, rest, rest), options_for({types, {}, -1, 1})))) {
      continue;
    }
    // The same update on the whole array, with zeros in the inputs where it must not change.
    const Matrix before = array.initial_values();
    const Matrix a =
        filled({k + rest, k}, [&](Index i, Index p, Index) { return i < k ? 0 : before(i, p); });
    const Matrix b =
        filled({k, k + rest}, [&](Index p, Index j, Index) { return j < k ? 0 : before(p, j); });
    const Bytes after = array.current_image();
    EXPECT_TRUE(Checker(types, 0, -1, a, b, 1, before)(array.values(after)));
    EXPECT_TRUE(array.guards_intact(after));
  }
}

TEST_P(Calling, OverlapIsRefusedAndInputsAreNeverWritten) {
  const Trial& trial = prepare({.types = f16, .shape = {64, 64, 64}});
  const View& a = trial.a.view();
  const View& b = trial.b.view();
  const GemmOptions options = options_for(trial.spec);
  EXPECT_EQ(try_gemm(context(), a, b, a, options), Status::invalid_argument);
  EXPECT_EQ(try_gemm(context(), a, b, b.transposed(), options), Status::invalid_argument);
  EXPECT_EQ(try_gemm(context(), a.block(0, 0, 32, 32), b.block(0, 0, 32, 32),
                     a.block(31, 31, 32, 32), options),
            Status::invalid_argument);
  launch(trial);
  EXPECT_TRUE(trial.a.current_image() == trial.a.initial_image());
  EXPECT_TRUE(trial.b.current_image() == trial.b.initial_image());
}

MATMILL_TEST_ON(Calling, all_targets());

}  // namespace
}  // namespace matmill::test
