// The checker and the guard bands must fail when they should.
#include <cmath>

#include "support/trial.hpp"

namespace matmill::test {
namespace {

// Writes one element at an offset from C's first entry.
void poke(const Trial& trial, Index offset, double value) {
  const View& c = trial.c.view();
  store(c.type, static_cast<char*>(c.data) + offset * static_cast<Index>(size_of(c.type)), value);
}

void multiply(const Trial& trial) {
  trial.c.restore();
  gemm(Context::cpu(), trial.a.view(), trial.b.view(), trial.c.view());
}

TEST(Checker, AgreesWithAProductDoneByHand) {
  const Matrix a = filled({1, 2}, [](Index, Index p, Index) { return p + 1; });
  const Matrix b = filled({2, 1}, [](Index p, Index, Index) { return p == 0 ? 3 : -4; });
  const Checker checker(f64, 0.25, 2, a, b, -1, filled({1, 1}, constant(6)));
  // 2 (3 - 8) - 6 = -16, and a quarter of 2 (3 + 8) + 6 is 7.
  EXPECT_EQ(checker.low()(0, 0), -23);
  EXPECT_EQ(checker.high()(0, 0), -9);
}

TEST(Checker, AgreesWithKnownComplexWrappedAndActivatedResults) {
  const auto pair = [](double real, double imag) {
    return filled({1, 2}, [=](Index, Index part, Index) { return part == 0 ? real : imag; });
  };
  // i (1 + 2i) (3 + 4i) + (2 - i) (5 + 6i) = (-10 - 5i) + (16 + 7i)
  EXPECT_TRUE(Checker(c64, 0, {0, 1}, pair(1, 2), pair(3, 4), {2, -1}, pair(5, 6))(pair(6, 2)));

  const auto one = [](double value) { return filled({1, 1}, constant(value)); };
  EXPECT_TRUE(Checker(i8, 0, 0x1p31, one(1), one(1), 0, Matrix())(one(-0x1p31)));
  // 0.5 * 4 * 3 - 5 = 1
  for (const auto& [activation, result] : {std::pair{Activation::gelu, 0.8413447},
                                           {Activation::gelu_tanh, 0.8411920},
                                           {Activation::silu, 0.7310586}}) {
    const Checker checker(e4m3_to_f32, 0, 1, one(3), one(1), 0, Matrix(), 1,
                          {one(-5), one(0.5), one(4), activation});
    EXPECT_TRUE(checker(one(result)));
    EXPECT_FALSE(checker(one(result + 1e-6)));
  }
}

TEST(Checker, FailsOnAWriteOutsideATriangle) {
  Trial trial(Where::cpu, {.types = f32, .shape = {9, 11, 5}, .triangle = Triangle::lower});
  multiply(trial);
  EXPECT_FALSE(trial.check());
}

TEST(Checker, FailsOnOneWrongEntry) {
  for (const Types types : all_types) {
    Trial trial(Where::cpu, Case{.types = types, .shape = {9, 11, 40}}.with_normal_data());
    EXPECT_FALSE(trial.check()) << "C was never written";
    multiply(trial);
    ASSERT_TRUE(trial.check());
    const Index parts = parts_of(types.out);
    const double right = trial.c.values(trial.c.current_image())(8, 10 * parts);
    const double error = types.in == Type::i8 ? 1 + 4 * unit_roundoff(types.out) * std::abs(right)
                                              : 4 * unit_roundoff(types.out) * std::abs(right) +
                                                    200 * trial.spec.sum_error;
    for (const double wrong : {right + error, right - error, double{NAN}, HUGE_VAL}) {
      poke(trial, 8 * trial.c.view().row_stride + 10, wrong);
      const testing::AssertionResult verdict = trial.check();
      EXPECT_FALSE(verdict) << wrong << " for " << right;
      EXPECT_TRUE(
          std::string_view(verdict.message()).starts_with(parts == 1 ? "1 of 99 " : "1 of 198 "))
          << verdict.message();
    }
  }
}

TEST(Checker, ExactMeansToTheLastBit) {
  const Matrix three = filled({1, 1}, constant(3));
  const Checker checker(f32, 0, 1, three, three, 0, Matrix());
  EXPECT_TRUE(checker(filled({1, 1}, constant(9))));
  EXPECT_FALSE(checker(filled({1, 1}, constant(std::nextafter(9.0F, 0.0F)))));
}

TEST(Checker, WantsNanWhereItIsDue) {
  const Matrix nan = filled({1, 1}, constant(NAN));
  const Checker checker(f32, 1, 1, nan, nan, 0, Matrix());
  EXPECT_TRUE(checker(nan));
  EXPECT_FALSE(checker(filled({1, 1}, constant(0))));
}

TEST(Checker, FailsOnAWriteOutsideTheMatrix) {
  Trial trial(Where::cpu, {.types = f16, .shape = {9, 11, 5}});
  const Index ld = trial.c.view().row_stride;
  for (const Index offset : {Index{-1}, Index{11}, 4 * ld - 1, 8 * ld + 11, 9 * ld}) {
    multiply(trial);
    ASSERT_TRUE(trial.check());
    poke(trial, offset, 0);
    EXPECT_FALSE(trial.check()) << offset;
  }
}

TEST(Checker, InputsAreSurroundedByNan) {
  for (const Types types : {f64, f32, f16, bf16, e4m3, e5m2_to_f16, c64}) {
    const Operand a(Where::cpu, Role::input, types.in, {3, 8}, by_rows, constant(1));
    EXPECT_EQ(load(types.in, a.view().block(2, 7, 1, 1).data), 1);
    EXPECT_TRUE(std::isnan(load(types.in, a.view().block(0, 8, 0, 0).data)));
    EXPECT_TRUE(std::isnan(load(types.in, a.view().block(3, 0, 0, 0).data)));
  }
}

}  // namespace
}  // namespace matmill::test
