// Precision::tf32. A kernel may be more exact than TF32, but not less.
#include <cmath>

#include "algorithms/fixture.hpp"

namespace matmill::test {
namespace {

const GemmOptions tf32{.precision = Precision::tf32};
constexpr double rounding = 0x1p-11;  // Of an input, to nearest.

// Each step of a sum may err by a whole unit in the last place, since tensor cores truncate.
double adding_error(Index k) { return 2 * classical_error(Type::f32, k); }

// A product whose inputs each move by at most this share.
double tf32_error(Index k, double moved = rounding) {
  return (1 + moved) * (1 + moved) * (1 + adding_error(k)) - 1;
}

class Tf32 : public Accuracy {
 protected:
  static Shape ragged() { return on_gpu() ? Shape{267, 331, 139} : Shape{37, 45, 139}; }

  static Case rounded(std::string_view family, Shape shape, bool scaled) {
    Case spec = from_families(family, family, shape);
    spec.alpha = scaled ? -1.5 : 1;
    spec.beta = scaled ? 0.75 : 0;
    spec.sum_error = tf32_error(shape.k);
    return spec;
  }
};

TEST_P(Tf32, EveryOrderWithAndWithoutBeta) {
  forbid_refusing_all();
  for (Index orders = 0; orders < 8; ++orders) {
    run(with_orders(rounded("normal", ragged(), false), orders), tf32);
    run(with_orders(rounded("normal", ragged(), true), orders), tf32);
  }
}

TEST_P(Tf32, OddSizesAndUnalignedLines) {
  for (Index turn = 0; turn < 12; ++turn) {
    Case spec = rounded("normal", ragged(), turn % 5 < 2);
    const std::array<Layout, 3> layouts{
        {{.padding = Padding::none}, {.padding = Padding::odd}, {.shift = 1}}};
    spec.a = spec.b = spec.c = layouts[turn / 4];
    run(with_orders(spec, turn), tf32);
  }
  for (const Shape shape : {Shape{1, 1, 1}, Shape{1, 65, 131}, Shape{129, 3, 7}}) {
    run(rounded("normal", shape, true), tf32);
  }
}

// TF32 has the range of f32, which f16 lacks.
TEST_P(Tf32, KeepsTheRangeOfF32) {
  Index orders = 0;
  for (const std::string_view family :
       {"lognormal-4", "scaled-rows", "scaled-columns", "scaled-inner", "huge-meets-zero",
        "near-largest", "near-identity", "sparse"}) {
    SCOPED_TRACE(family);
    run(with_orders(rounded(family, ragged(), false), orders++), tf32);
  }
  for (const Flaw flaw : {Flaw::scattered, Flaw::block}) {
    Case spec = flawed(flaw, ragged(), true);
    spec.sum_error = tf32_error(spec.shape.k);
    run(spec, tf32);
  }
}

// Each input lies just above or just below a small integer. Rounding in any one direction would
// move half of them some fifty times as far as rounding to nearest does.
TEST_P(Tf32, InputsAreRoundedToNearest) {
  constexpr double offset = 0x1p-16;
  const auto near_integers = [](std::uint64_t seed) -> Fill {
    return [fraction = uniform(seed)](Index row, Index col, Index matrix) {
      const auto eighth = static_cast<int>(8 * fraction(row, col, matrix));
      return (1 + eighth % 4) * (eighth < 4 ? 1 - offset : 1 + offset);
    };
  };
  Case spec = rounded("normal", ragged(), false);
  spec.fill_a = near_integers(1);
  spec.fill_b = near_integers(2);
  spec.sum_error = tf32_error(spec.shape.k, offset / (1 - offset));
  for (Index orders = 0; orders < 4; ++orders) run(with_orders(spec, orders), tf32);
}

// Truncating one operand would lower the total of C by about 0.7 * 2^-11, ten times what is
// allowed.
TEST_P(Tf32, UniformDataShowsNoBias) {
  const Shape shape = ragged();
  const auto total = [&](const Matrix& values) {
    double sum = 0;
    for (Index i = 0; i < shape.m * shape.n; ++i) sum += values(i / shape.n, i % shape.n);
    return sum;
  };
  // The inputs' errors are independent, with a deviation below half their bound: allow six.
  const double inputs = static_cast<double>(std::min(shape.m, shape.n) * shape.k);
  const double allowed = adding_error(shape.k) + 6 * (rounding / 2) * std::sqrt(2 / inputs);
  for (Index orders = 0; orders < 4; ++orders) {
    Trial& trial = prepare(with_orders(rounded("uniform", shape, false), orders));
    const double exact = shared([&] {
      return total(Checker({Type::f32, Type::f64}, 0, 1, trial.a.initial_values(),
                           trial.b.initial_values(), 0, Matrix())
                       .low());
    });
    if (!launch(trial, tf32)) continue;
    EXPECT_TRUE(trial.check());
    EXPECT_NEAR(total(trial.c.values(trial.c.current_image())) / exact, 1, allowed) << trial.spec;
  }
}

// The inputs' errors average out here, and truncation in the sums may not grow past the bound on
// them. Without workspace, k cannot be split.
TEST_P(Tf32, LargeKStaysWithinTheInputsRoundingError) {
  Case spec = rounded("uniform", on_gpu() ? Shape{8, 12, 1 << 19} : Shape{1, 2, 1 << 16}, true);
  spec.sum_error = tf32_error(0);
  Trial& trial = prepare(with_orders(spec, 2));
  for (const std::size_t limit : {SIZE_MAX, std::size_t{0}}) {
    trial.c.restore();
    if (!launch(trial, {.precision = Precision::tf32, .workspace_limit = limit})) continue;
    EXPECT_TRUE(trial.check()) << "with a limit of " << limit;
  }
}

TEST_P(Tf32, LargeOutputGivesEachBlockSeveralTiles) {
  const Shape shape = on_gpu() ? Shape{2299, 2500, 136} : ragged();
  run({.types = f32, .shape = shape, .beta = 1, .a = by_cols}, tf32);
}

MATMILL_TEST_ON(Tf32, targets_with({"tf32-", "split-"}));

}  // namespace
}  // namespace matmill::test
