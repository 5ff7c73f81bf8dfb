// The four clauses of the promise of Precision::automatic.
#include <cmath>

#include "algorithms/fixture.hpp"
#include "bench/data/families.hpp"
#include "support/plain_loop.hpp"

namespace matmill::test {
namespace {

class Promise : public Accuracy {
 protected:
  // The classical bound, and the tighter one if the product is emulated. In f32 that holds for any
  // data, but in f64 only benign data are sure not to go to plain arithmetic.
  void check_bounds(Trial& trial, bool benign) {
    const Checker* tight = nullptr;
    if ((benign || tested_types().in == Type::f32) && on_gpu()) {
      tight = &shared([&] {
        return Checker(tested_types(), emulated_error(trial.spec.shape.k), 1,
                       trial.a.initial_values(), trial.b.initial_values(), 0, Matrix());
      });
    }
    if (!launch(trial)) return;
    EXPECT_TRUE(trial.check());
    if (tight == nullptr || !emulates(trial)) return;
    EXPECT_TRUE((*tight)(trial.c.values(trial.c.current_image()))) << trial.spec;
  }

  // Each family takes the next orders of A, B and C.
  void check_every_family(Shape shape, Index orders) {
    for (const mm::bench::Family& data : mm::bench::families()) {
      SCOPED_TRACE(data.name);
      check_bounds(prepare(with_orders(from_families(data.name, data.name, shape), orders++)),
                   data.benign);
    }
  }

  void check_against_plain_loop(const Case& spec) {
    Trial& trial = prepare(spec);
    const PlainLoop& plain = shared([&] { return PlainLoop(trial); });
    if (!launch(trial)) return;
    EXPECT_TRUE(trial.check());
    if (!emulates(trial)) return;
    EXPECT_LE(plain.error_of(trial.c.values(trial.c.current_image())), plain.error) << spec;
  }
};

TEST_P(Promise, LargeProductsOfEveryFamilyKeepTheBounds) {
  check_every_family(on_gpu() ? Shape{520, 650, 1100} : medium(), 0);
}

// The bounds are tightest, and a line of sparse data is emptiest, at the least k that is emulated.
TEST_P(Promise, ShortProductsOfEveryFamilyKeepTheBounds) {
  check_every_family(on_gpu() ? Shape{139, 150, 128} : Shape{21, 13, 128}, 3);
}

TEST_P(Promise, EveryWorkloadKeepsTheBounds) {
  Index orders = 0;
  for (const mm::bench::Workload& workload : mm::bench::workloads()) {
    SCOPED_TRACE(workload.name);
    const Shape shape = on_gpu() ? Shape{390, 523, 1100} : medium();
    check_bounds(prepare(with_orders(from_workload(workload, shape), orders++)), false);
  }
}

// With positive data, a tensor core's truncation adds up.
TEST_P(Promise, LargeKOfUniformDataKeepsTheBounds) {
  const Shape shape = on_gpu() ? Shape{6, 8, 1'000'000} : Shape{1, 2, 1'000'000};
  check_bounds(prepare(with_orders(from_families("uniform", "uniform", shape), 2)), true);
}

// The worst that is known for a tensor core: every 64 terms start with a large one, whose factors
// lie halfway between two fp16 values, and the rest are each just too small to survive beside it.
TEST_P(Promise, TermsAtTheEdgeOfTruncationKeepTheBounds) {
  const auto term = [](Index p, Index variety) {
    const double large = 1 + 0x1p-11 - 0x1p-23;
    return p % 64 == 0 ? large : std::ldexp(1 - 0x1p-11, -11 - static_cast<int>(variety % 4));
  };
  for (const Index k : {128, 1024}) {
    Case spec = from_families("uniform", "uniform", {24, 24, k});
    spec.fill_a = [=](Index row, Index p, Index) { return term(p, row); };
    spec.fill_b = [=](Index p, Index col, Index) { return term(p, col); };
    check_bounds(prepare(spec), true);
  }
}

// Every entry lies just short of halfway between two values of each piece or part, so that what is
// left out is as large as it can be, and has one sign. The first is for fp16, the rest for bf16.
TEST_P(Promise, TheLargestLeftOutProductsKeepTheBounds) {
  for (const double entry : {1 + 0x1p-11 - 0x1p-23, 1 + 0x1p-8 - 0x1p-17 - 0x1p-23,
                             1 + 0x1p-8 - 0x1p-16 + 0x1p-17 - 0x1p-23}) {
    for (const Index k : {128, 20000}) {
      Case spec = from_families("uniform", "uniform", {8, 8, k});
      spec.fill_a = spec.fill_b = [=](Index, Index, Index) { return entry; };
      check_bounds(prepare(spec), true);
    }
  }
}

// A peak in each vector meets a zero. Row i has the rest 2^-i of its peak, and so passes through
// every size at which a part turns subnormal, vanishes or is flagged.
TEST_P(Promise, EntriesAtEveryDistanceBelowThePeakKeepTheBounds) {
  const Fill graded = [fraction = uniform(1)](Index line, Index p, Index) {
    const double rest = std::ldexp(1.4 + fraction(line, p, 0) / 1024, -static_cast<int>(line % 56));
    return p == 0 ? 1 : p == 1 ? 0 : rest;
  };
  for (const Index k : {128, 2000}) {
    // Most lines are ordinary, so that the probe does not give up. At the longer k, the survey
    // finds no need to scale lo either.
    Case spec =
        from_families("uniform", "uniform", on_gpu() ? Shape{2000, 70, k} : Shape{56, 8, k});
    spec.fill_a = [=](Index row, Index p, Index) { return graded(row < 56 ? row : 0, p, 0); };
    spec.fill_b = [=](Index p, Index col, Index) {
      return graded(col < 4 && k == 128 ? 9 * col : 0, p < 2 ? 1 - p : p, 0);
    };
    check_bounds(prepare(spec), false);
  }
}

// Terms of this size overflow where bf16 pieces are scaled up, and then cancel.
TEST_P(Promise, HugeTermsThatCancelKeepTheBounds) {
  for (const int exponent : {36, 39, 40, 41, 60}) {
    Case spec = from_families("uniform", "uniform", {24, 24, 192});
    spec.fill_a = [=, rest = spec.fill_a](Index row, Index p, Index) {
      return std::ldexp(rest(row, p, 0), exponent) * (p / 16 % 4 < 2 ? 1 : -1);
    };
    spec.fill_b = [=, rest = spec.fill_b](Index p, Index col, Index) {
      return std::ldexp(rest(p, col, 0), exponent);
    };
    check_bounds(prepare(spec), true);
  }
}

TEST_P(Promise, FrobeniusErrorIsNoMoreThanAPlainLoops) {
  for (const Shape shape : {Shape{64, 64, 1024}, Shape{200, 264, 1031}, Shape{136, 72, 8192}}) {
    if (!on_gpu() && shape.m > 64) continue;
    for (const std::string_view name : {"normal", "uniform"}) {
      SCOPED_TRACE(name);
      check_against_plain_loop(from_families(name, name, shape));
    }
  }
}

// Whether a sum is NaN, +Inf or -Inf does not depend on its order, so the checker knows what strict
// gives. Every NaN here has the bits 0x7f800001, which lose their meaning if they are cut short.
TEST_P(Promise, InfAndNanAreAsInStrict) {
  const auto [m, n, k, batch] = medium();
  Case spec = from_families("normal", "normal", medium());
  const auto put = [](Fill& fill, Index row, Index col, double value) {
    fill = with_entry(std::move(fill), row, col, value);
  };
  put(spec.fill_a, 3, 5, INFINITY);
  put(spec.fill_b, 5, 1, 0);         // Inf times zero is NaN,
  put(spec.fill_b, 5, 2, 0x1p-100);  // but not Inf times what no f16 can hold,
  put(spec.fill_b, 5, 3, -0x1p-149);
  put(spec.fill_b, 5, 4, 1);  // or times a value whose low part is zero.
  put(spec.fill_a, 9, 0, INFINITY);
  put(spec.fill_a, 9, k - 1, -INFINITY);
  put(spec.fill_a, m - 1, k - 1, NAN);
  put(spec.fill_b, k / 2, n / 2, -INFINITY);
  put(spec.fill_b, 0, n - 1, NAN);
  for (const Index orders : {0, 3, 5, 6}) {
    spec.alpha = orders < 4 ? 1 : -2;
    spec.beta = orders < 4 ? 0 : 1;
    spec.sum_error = classical_error(spec.types.in, k);
    Trial& trial = prepare(with_orders(spec, orders));
    for (const Precision precision : {Precision::automatic, Precision::strict}) {
      trial.c.restore();
      if (!launch(trial, {.precision = precision})) continue;
      EXPECT_TRUE(trial.check()) << (precision == Precision::strict ? "in strict" : "");
    }
  }
}

TEST_P(Promise, IdentityAndPermutationAreExact) {
  const Index side = on_gpu() ? 389 : 131;  // Prime, so that any step visits every column.
  const Index other = on_gpu() ? 267 : 13;
  Index turn = 0;
  for (const std::string_view name : {"normal", "lognormal-4", "subnormal", "near-largest"}) {
    SCOPED_TRACE(name);
    for (const Index step : {1, 57}) {
      const Fill ones = [=](Index row, Index col, Index) { return col == row * step % side; };
      Case left = from_families(name, name, {side, other, side});
      Case right = from_families(name, name, {other, side, side});
      left.fill_b = [a = right.fill_a](Index p, Index col, Index) { return a(col, p, 0); };
      left.fill_a = right.fill_b = ones;
      left.sum_error = right.sum_error = 0;
      run(with_orders(left, turn));
      run(with_orders(right, turn++));
    }
  }
}

TEST_P(Promise, IntegersUpTo2048AreExact) {
  const auto between = [](std::uint64_t seed, double low, double high) -> Fill {
    return [=, fraction = uniform(seed)](Index row, Index col, Index matrix) {
      return std::floor(low + (high - low + 1) * fraction(row, col, matrix));
    };
  };
  // Three terms of up to 2^22, among small ones.
  const auto peaks = [&](std::uint64_t seed, bool in_a) -> Fill {
    return
        [=, large = between(seed, -2048, 2048), small = integers(seed)](Index i, Index j, Index) {
          return (in_a ? j : i) % 400 == 5 ? large(i, j, 0) : small(i, j, 0);
        };
  };
  Shape shape = medium();
  shape.k = 1170;  // 2048 * 7 * k is just below 2^24.
  Index orders = 0;
  for (const auto& [a, b] : {std::pair{between(1, -2048, 2048), between(2, -7, 7)},
                             {between(1, -7, 7), between(2, -2048, 2048)},
                             {between(1, 2040, 2048), between(2, 6, 7)},
                             {peaks(1, true), peaks(2, false)}}) {
    run(with_orders({.types = tested_types(), .shape = shape, .fill_a = a, .fill_b = b}, orders++));
  }
}

MATMILL_TEST_ON(Promise, targets_with({"split-", "fma-"}));
MATMILL_TEST_IN_F64(Promise, targets_with({"ozaki", "dmma-"}));

using DefaultChoice = Accuracy;

TEST_P(DefaultChoice, EmulatesLargeProductsOnHopperUnlessStrict) {
  if (context().device().capability != 90) GTEST_SKIP() << "the GPU is not a Hopper";
  Trial& trial = prepare(tightened(from_families("uniform", "uniform", {1024, 1024, 1024})));
  ASSERT_TRUE(launch(trial));
  EXPECT_TRUE(trial.check());

  // Choosing reads no matrix, so these may be far larger than the memory behind them.
  for (const Index side : {1024, 2048, 4095, 8192}) {
    float* const start = static_cast<float*>(trial.c.view().data);
    const auto square = [&](Index i) { return col_major(start + i * side * side, side, side); };
    for (const View& b : {square(1), square(1).transposed()}) {
      const auto chosen = [&](Precision precision) {
        return choose(context(), square(0), b, square(2), {.precision = precision}).kernel;
      };
      EXPECT_EQ(chosen(Precision::automatic).substr(0, 6), "split-") << "at " << side;
      EXPECT_EQ(chosen(Precision::strict).substr(0, 4), "fma-") << "at " << side;
    }
  }
}

MATMILL_TEST_ON(DefaultChoice, std::vector{gpu_targets().front()});

}  // namespace
}  // namespace matmill::test
