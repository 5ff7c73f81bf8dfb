// multiply, verify and convert through the public interface.
#include <cmath>

#include "stream/scratch.hpp"
#include "stream/thrown.hpp"
#include "support/trial.hpp"

namespace matmill::test {
namespace {

using mm::test::ScratchDirectory;
using mm::test::throws;

class MultiplyTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!on_gpu()) return;
    try {
      Context::gpu(0);
    } catch (const Error& error) {
      if (error.status() != Status::no_device) throw;
      GTEST_SKIP() << error.what();
    }
  }

  static bool on_gpu() { return GetParam() == "gpu"; }

  // `budget` is for the device's own memory.
  static MultiplyOptions within(std::uint64_t budget, MultiplyOptions options = {}) {
    options.device = on_gpu() ? "0" : "cpu";
    (on_gpu() ? options.gpu_memory : options.host_memory) = budget;
    return options;
  }

  static std::uint64_t peak(const Report& report) {
    return on_gpu() ? report.gpu_bytes_peak : report.host_bytes_peak;
  }

  static Report check(const Case& spec, std::uint64_t budget, Where where = Where::cpu) {
    Trial trial(where, spec);
    Report report = multiply(trial.a.view(), trial.b.view(), trial.c.view(),
                             within(budget, {.alpha = trial.spec.alpha, .beta = trial.spec.beta}));
    EXPECT_TRUE(trial.check()) << spec << " within " << budget;
    EXPECT_LE(peak(report), budget != 0 ? budget : UINT64_MAX);
    return report;
  }

  ScratchDirectory scratch_;
};

TEST_P(MultiplyTest, EveryTypeUnderAmpleAndTightBudgets) {
  for (const Types& types : all_types) {
    check({.types = types, .shape = {130, 70, 90}}, 0);
    const Case spec{
        .types = types, .shape = {530, 390, 300}, .alpha = -2, .beta = 0.5, .a = by_cols};
    EXPECT_GT(check(spec, 400'000).blocks, 1);
    Case deep = Case{.types = types, .shape = {70, 150, 2100}, .c = by_cols}.with_normal_data();
    if (on_gpu() && is_fp8(types.in)) deep.sum_error += fp8_tensor_error;
    check(deep, types.in == Type::c128 ? 400'000 : 250'000);
  }
}

TEST_P(MultiplyTest, LargerBlocksAndPanels) {
  const Index scale = on_gpu() ? 3 : 1;
  const Shape shape{700 * scale + 1, 600 * scale + 3, 500 * scale + 5};
  const Report report = check({.types = bf16, .shape = shape}, 800'000 * scale * scale);
  EXPECT_GT(report.blocks, on_gpu() ? 1 : 0);  // The CPU forms this one in place.
  if (on_gpu()) return;
  EXPECT_GT(check({.types = bf16, .shape = shape, .beta = 1}, 800'000).blocks, 1);
}

TEST_P(MultiplyTest, VectorsAndEmptyShapes) {
  for (const Shape& shape : {Shape{1, 1, 70000},
                             {70000, 1, 3},
                             {1, 70000, 3},
                             {300, 200, 1},
                             {0, 4, 4},
                             {4, 0, 4},
                             {4, 4, 0}}) {
    check({.types = f16, .shape = shape, .beta = 1}, 200'000);
    check({.types = f64, .shape = shape, .a = by_cols, .b = by_cols, .c = by_cols}, 200'000);
  }
}

TEST_P(MultiplyTest, ResultsInTheDevicesOwnMemoryAreVerified) {
  const Layout odd{.order = Order::col_major, .padding = Padding::odd, .shift = 1};
  for (const Types& types : all_types) {
    Trial trial(on_gpu() ? Where::gpu : Where::cpu,
                {.types = types, .shape = {333, 290, 410}, .a = odd, .c = odd});
    const MultiplyOptions options = within(8'000'000, {.verify = true});
    const Report made = multiply(trial.a.view(), trial.b.view(), trial.c.view(), options);
    EXPECT_TRUE(made.verified && trial.check());
    EXPECT_LE(peak(made), 8'000'000);
    const Report checked = verify(trial.a.view(), trial.b.view(), trial.c.view(), options);
    EXPECT_EQ(checked.gpu_bytes_peak > 0, on_gpu());
    EXPECT_TRUE(throws(Status::verification_failed, "verification failed", [&] {
      verify(trial.a.view(), trial.b.view(), trial.c.view(), within(8'000'000, {.alpha = 2}));
    }));
  }
}

TEST_P(MultiplyTest, OperandsInTheDevicesOwnMemory) {
  const Layout odd{.order = Order::col_major, .padding = Padding::odd, .shift = 1};
  for (const Types& types : all_types) {
    const Report report =
        check({.types = types, .shape = {333, 290, 410}, .beta = 2, .a = odd, .c = odd}, 400'000,
              on_gpu() ? Where::gpu : Where::cpu);
    EXPECT_EQ(report.uploaded_bytes == 0, on_gpu());
  }
  if (!on_gpu()) return;
  const Trial trial(Where::gpu, {.types = f32, .shape = {8, 8, 8}});
  const auto run = [&](const MultiplyOptions& options) {
    return multiply(trial.a.view(), matmill::normal(8, 8, 1), create(scratch_ / "c.npy"), options);
  };
  EXPECT_TRUE(
      throws(Status::unsupported, "A is in the memory of GPU 0", [&] { run({.device = "cpu"}); }));
  EXPECT_TRUE(scratch_.empty());
  EXPECT_TRUE(throws(Status::unsupported, "fit i8", [&] { run({.type = Type::i8}); }));
  EXPECT_EQ(run({}).device_reason, "A is in its memory");
  EXPECT_TRUE(run({.verify = true}).verified);
}

TEST_P(MultiplyTest, FilesEndToEnd) {
  Trial trial(Where::cpu, {.types = f16, .shape = {900, 800, 300}, .beta = 1});
  convert(trial.a.view(), create(scratch_ / "a.npy"));
  convert(trial.b.view().transposed(), create(scratch_ / "bt.npy"), {.host_memory = 5000});
  const Source a = open(scratch_ / "a.npy");
  const Source b = open(scratch_ / "bt.npy").transposed();
  const Report report = multiply(a, b, create(scratch_ / "c.npy"),
                                 within(3'000'000, {.add = trial.c.view(), .verify = true}));
  EXPECT_TRUE(report.verified);
  EXPECT_GT(report.detectable_error, 0);
  EXPECT_GT(report.blocks, 1);
  EXPECT_LE(peak(report), 3'000'000);
  EXPECT_EQ(std::tuple(report.m, report.n, report.k, report.out_type),
            std::tuple(900, 800, 300, Type::f16));

  const Source c = open(scratch_ / "c.npy");
  EXPECT_TRUE(verify(a, b, c, {.add = trial.c.view()}).verified);
  EXPECT_TRUE(throws(Status::verification_failed, "", [&] { verify(a, b, c); }));
  convert(c, trial.c.view());
  EXPECT_TRUE(trial.check());
}

TEST_P(MultiplyTest, ChecksumsOfGeneratedOperandsRepeatAndAddUp) {
  const Source a = random(310, 200, 1);
  const Source b = random(200, 290, 2);
  std::vector<double> c(310 * 290);
  multiply(a, b, row_major(c.data(), 310, 290), within(0, {.type = Type::f64}));

  std::array<std::vector<double>, 2> runs;
  for (std::vector<double>& sums : runs) {
    const Sink sink = checksum([&](const BlockSum& block) {
      double expected = 0;
      for (Index i = block.row; i < block.row + block.rows; ++i) {
        for (Index j = block.col; j < block.col + block.cols; ++j) expected += c[i * 290 + j];
      }
      // All terms are positive, so the classical bound is relative. Rounding A and B adds 2 u.
      EXPECT_NEAR(block.sum.real(), expected, expected * classical_error(Type::f32, 202));
      sums.push_back(block.sum.real());
    });
    const Report report = multiply(a, b, sink, within(300'000));
    EXPECT_EQ(report.type, Type::f32);
    EXPECT_EQ(report.blocks, sums.size());
    EXPECT_GT(report.blocks, 1);
  }
  EXPECT_EQ(runs[0], runs[1]);
}

TEST_P(MultiplyTest, MixedInputsMeetInTheNarrowestTypeThatHoldsBoth) {
  for (const auto& [first, second, common] : {std::tuple{Type::f16, Type::bf16, Type::f32},
                                              {Type::f32, Type::f16, Type::f32},
                                              {Type::bf16, Type::f64, Type::f64},
                                              {Type::bf16, Type::bf16, Type::bf16},
                                              {Type::i8, Type::bf16, Type::bf16},
                                              {Type::e4m3, Type::e5m2, Type::f16},
                                              {Type::i8, Type::e4m3, Type::f16},
                                              {Type::i32, Type::i32, Type::f64},
                                              {Type::i64, Type::f32, Type::f64}}) {
    const Operand a(Where::cpu, Role::input, first, {20, 30}, by_rows, integers(1));
    const Operand b(Where::cpu, Role::input, second, {30, 10}, by_cols, integers(2));
    Trial trial(Where::cpu, {.types = {common, common}, .shape = {20, 10, 30}});
    EXPECT_EQ(multiply(a.view(), b.view(), trial.c.view(), within(0)).type, common);
    EXPECT_TRUE(trial.check());
  }
}

TEST_P(MultiplyTest, EveryTypeIsVerifiedInAnyMemoryAndOneWrongEntryFails) {
  for (const Types& types : all_types) {
    Trial trial(Where::cpu, Case{.types = types,
                                 .shape = {211, 301, 333},
                                 .alpha = 0.7,
                                 .beta = -1.3,
                                 .a = {.order = Order::col_major, .conjugate = true},
                                 .alpha_imag = -2,
                                 .beta_imag = 0.4}
                                .with_normal_data());
    const Operand add(Where::cpu, Role::input, types.out, {211, 301}, by_cols, trial.spec.fill_c);
    MultiplyOptions options =
        within(0, {.alpha = std::complex(trial.spec.alpha, trial.spec.alpha_imag),
                   .beta = std::complex(trial.spec.beta, trial.spec.beta_imag),
                   .add = add.view(),
                   .verify = true});
    const View& c = trial.c.view();
    SCOPED_TRACE(trial.spec);
    const auto check = [&] {
      return verify(trial.a.view(), trial.b.view(), c, options).detectable_error;
    };
    EXPECT_EQ(multiply(trial.a.view(), trial.b.view(), c, options).detectable_error == 0,
              is_whole(types.out));
    for (const std::uint64_t memory : {0, 1'100'000}) {
      options.host_memory = memory;
      const double threshold = check();
      // The imaginary part, if there is one.
      void* entry = static_cast<char*>(c.block(210, 300, 1, 1).data) +
                    (is_complex(c.type) ? size_of(c.type) / 2 : 0);
      const double right = load(c.type, entry);
      store(c.type, entry, right + (is_whole(c.type) ? 1 : 2 * threshold));
      EXPECT_TRUE(throws(Status::verification_failed, "210, column", check));
      EXPECT_NE(last_error().find(" to 300"), std::string_view::npos) << last_error();
      store(c.type, entry, right);
    }
  }
}

TEST_P(MultiplyTest, TheSmallestBudgetInTheMessageIsTrue) {
  const auto run = [&](std::uint64_t budget) {
    multiply(matmill::normal(150, 130, 1), matmill::normal(130, 140, 2), create(scratch_ / "c.npy"),
             within(budget));
  };
  ASSERT_TRUE(throws(Status::budget_too_small, "budget is 3 bytes", [&] { run(3); }));
  const std::string_view text = last_error();
  const std::uint64_t least = std::stoull(std::string(text.substr(text.rfind(" is ") + 4)));
  EXPECT_TRUE(throws(Status::budget_too_small, std::to_string(least), [&] { run(least - 1); }));
  EXPECT_TRUE(scratch_.empty());
  run(least);
  EXPECT_TRUE(
      verify(matmill::normal(150, 130, 1), matmill::normal(130, 140, 2), open(scratch_ / "c.npy"))
          .verified);
}

TEST_P(MultiplyTest, CancellingLeavesAnEarlierFileAsItWas) {
  convert(random(2, 3, 1), create(scratch_ / "c.npy"));
  for (const double at : {0.0, 0.5, 1.0}) {
    const ProgressCallback cancel = [&](const Progress& progress) {
      return progress.fraction >= at;
    };
    EXPECT_TRUE(throws(Status::cancelled, "cancelled", [&] {
      multiply(random(300, 99, 1), random(99, 300, 2), create(scratch_ / "c.npy"),
               within(150'000, {.progress = cancel}));
    }));
    EXPECT_EQ(open(scratch_ / "c.npy").cols(), 3);
    EXPECT_EQ(std::filesystem::exists(scratch_ / "c.npy.partial"), at > 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, MultiplyTest, testing::Values("cpu", "gpu"),
                         [](const auto& test) { return test.param; });

TEST(Convert, RoundsAndTransposesWithinAnyBudget) {
  for (const Layout& from : {by_rows, by_cols}) {
    for (const std::uint64_t budget : {4096, 0}) {
      const Operand source(Where::cpu, Role::input, Type::f64, {130, 2500}, from, normal(1));
      const Operand expected(Where::cpu, Role::output, Type::bf16, {130, 2500}, by_rows, normal(1));
      const Operand copy(Where::cpu, Role::output, Type::bf16, {130, 2500}, by_rows, constant(NAN));
      convert(source.view(), copy.view(), {.host_memory = budget});
      EXPECT_TRUE(copy.current_image() == expected.initial_image());
    }
  }
}

}  // namespace
}  // namespace matmill::test
