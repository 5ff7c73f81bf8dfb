// What is particular to f64 as int8 residues.
#include <cmath>

#include "algorithms/fixture.hpp"
#include "bench/data/families.hpp"
#include "dispatch/architecture.hpp"

namespace matmill::test {
namespace {

class Residues : public Accuracy {
 protected:
  // Giving up would be right too, but shows as the very bits of the FP64 kernel.
  void expect_emulated(const Case& spec, const GemmOptions& options = {}) {
    Trial& trial = prepare(tightened(spec));
    ASSERT_TRUE(launch(trial, options)) << last_error();
    EXPECT_TRUE(trial.check());
    const Bytes emulated = trial.c.current_image();
    GemmOptions plain = options_for(spec, {.workspace_limit = 0});
    const mm::Architecture& architecture = mm::architecture_of(context().device().capability);
    plain.kernel = architecture.dmma ? "dmma-128x128" : "tiled";
    trial.c.restore();
    gemm(context(), trial.a.view(), trial.b.view(), trial.c.view(), plain);
    EXPECT_FALSE(trial.c.current_image() == emulated) << spec;
  }
};

TEST_P(Residues, BenignDataAreEmulated) {
  Index turn = 0;
  for (const mm::bench::Family& data : mm::bench::families()) {
    SCOPED_TRACE(data.name);
    if (!data.benign) continue;
    expect_emulated(with_orders(from_families(data.name, "uniform", {139, 267, 603}), turn++));
  }
}

TEST_P(Residues, AFewBadVectorsOrEntriesLeaveTheRestEmulated) {
  const Shape shape{1030, 1043, 203};
  Index turn = 0;
  for (const Flaw flaw : {Flaw::scattered, Flaw::row, Flaw::column}) {
    expect_emulated(with_orders(flawed(flaw, shape, turn % 2 == 0), turn));
    ++turn;
  }
  for (const Types types : {f64, c128}) {
    for (const double bad : {double{NAN}, double{INFINITY}, 0x1p60, 0x1p500}) {
      SCOPED_TRACE(bad);
      Case spec = Case{.types = types, .shape = shape, .beta = 0.5}.with_normal_data();
      spec.fill_a = with_entry(spec.fill_a, 1029, 6, bad);
      spec.fill_b = with_entry(spec.fill_b, 9, 514, -bad);
      spec.a.conjugate = types.in == Type::c128 && turn % 2 == 0;
      expect_emulated(with_orders(spec, turn++ % 8));
    }
  }
}

// Most sums have no terms, so the guard would flag them if either operand were rounded.
TEST_P(Residues, SparseVectorsThatFitTheModuliAreEmulated) {
  Case spec = from_families("uniform", "uniform", {139, 267, 603});
  spec.fill_a = spec.fill_b = [noise = uniform(1)](Index row, Index col, Index matrix) {
    return row % 16 == col % 16 ? (2 + noise(row, col, matrix)) / 3 : 0;
  };
  expect_emulated(spec);
}

// These have too many bits for 16 moduli, and most of their sums have no terms.
TEST_P(Residues, WhereFp64IsSlowWiderDataAreEmulated) {
  const auto& device = context().device();
  const bool slow = mm::architecture_of(device.capability, device.name).peaks.f64 < 8;
  Index turn = 0;
  for (const Types types : {f64, c128}) {
    for (const int spread : {12, 45}) {
      const Index parts = types.in == Type::c128 ? 2 : 1;
      Case spec = Case{.types = types, .shape = {139, 267, 603}, .beta = 0.5}.with_normal_data();
      spec.fill_a = spec.fill_b = [=, noise = uniform(1)](Index row, Index col, Index matrix) {
        const double size = std::ldexp(2 + noise(row, col, matrix), (row + col) / 16 % 2 * spread);
        return row % 16 == col / parts % 16 ? size / 3 : 0;
      };
      spec = with_orders(spec, turn++);
      slow && (parts == 1 || spread == 12) ? expect_emulated(spec) : run(spec);
    }
  }
}

TEST_P(Residues, MixedUnitsAreBalanced) {
  for (Index orders = 0; orders < 4; ++orders) {
    expect_emulated(
        with_orders(from_families("scaled-inner", "scaled-inner", {139, 267, 603}), orders));
  }
}

// Balancing would take the small entry below the least double.
TEST_P(Residues, BalancingLosesNoEntry) {
  Case spec = tightened(from_families("uniform", "uniform", {300, 40, 128}));
  spec.fill_a = [rest = spec.fill_a](Index row, Index p, Index) {
    if (row == 1) return p == 0 ? 0x1p-800 : 0;
    return rest(row, p, 0) * (p == 0 ? 0x1p390 : 0x1p95);
  };
  spec.fill_b = [rest = spec.fill_b](Index p, Index col, Index) {
    return rest(p, col, 0) * (p == 0 ? 0x1p-200 : 0x1p95);
  };
  run(spec);
}

// Each width takes another number of moduli, and its extremes fill them.
TEST_P(Residues, IntegersOfEveryWidthAreCorrectlyRounded) {
  for (int bits = 1; bits <= 25; bits += 2) {
    const auto near_limit = [=](std::uint64_t seed, bool in_a) -> Fill {
      return [=, noise = uniform(seed)](Index row, Index col, Index matrix) {
        const double size = std::ceil(std::ldexp(1 - noise(row, col, matrix) / 1024, bits));
        return (in_a ? row : col) % 3 == 0 ? 1 - size : size - 1;
      };
    };
    run({.types = f64,
         .shape = {21, 37, 256},
         .fill_a = near_limit(1, true),
         .fill_b = near_limit(2, false)});
  }
}

// An integer one under a multiple of 256 has the largest byte, so sums come close to 2^32.
TEST_P(Residues, LargeKDoesNotOverflow) {
  for (const Index k : {65536, 65537, 131073}) {
    const Fill fill = [](Index row, Index col, Index) { return row + col == 0 ? 1 : 255; };
    run({.types = f64, .shape = {3, 2, k}, .beta = 1, .fill_a = fill, .fill_b = fill});
  }
}

TEST_P(Residues, LessWorkspaceTakesStripsOfRows) {
  Case spec = from_families("scaled-rows", "normal", {1100, 270, 200});
  spec.beta = -0.5;
  for (const std::size_t limit : {12'000'000, 7'000'000, 4'500'000}) {
    expect_emulated(spec, {.workspace_limit = limit});
  }
}

TEST_P(Residues, LargeOutputGivesEachBlockSeveralTiles) {
  expect_emulated(from_families("normal", "normal", {2299, 2101, 130}));
}

TEST_P(Residues, VectorsAtTheEdgeOfTheRange) {
  for (const int exponent : {-420, -401, -398, 390, 399, 420}) {
    Case spec = tightened(from_families("normal", "normal", {21, 37, 131}));
    for (Fill* fill : {&spec.fill_a, &spec.fill_b}) {
      *fill = [=, rest = *fill](Index row, Index col, Index matrix) {
        return std::ldexp(rest(row, col, matrix), exponent);
      };
    }
    run(spec);
  }
}

// With these entries the error bound alone would allow rounding.
TEST_P(Residues, IdentityMovesEvenEntriesUnchanged) {
  const Fill ones = [](Index row, Index col, Index) { return row == col; };
  const Fill even = [fraction = from_families("uniform", "uniform", {}).fill_a](
                        Index row, Index col, Index) { return 1 + fraction(row, col, 0); };
  run({.types = f64, .shape = {300, 70, 300}, .fill_a = ones, .fill_b = even});
  run({.types = f64, .shape = {70, 300, 300}, .fill_a = even, .fill_b = ones});
}

TEST_P(Residues, ComplexProductsAreEmulatedOrGivenUp) {
  const auto fill = [](std::string_view name, Shape shape) {
    return from_families(name, name, {shape.m, 2 * shape.n, 2 * shape.k});
  };
  const Shape shape{270, 139, 331};
  Index turn = 0;
  for (const std::string_view name :
       {"normal", "uniform", "scaled-rows", "scaled-inner", "huge-meets-zero"}) {
    SCOPED_TRACE(name);
    Case spec = fill(name, shape);
    spec.types = c128;
    spec.shape = shape;
    spec.a.conjugate = turn % 2 == 1;
    spec.b.conjugate = turn / 2 % 2 == 1;
    spec.alpha_imag = turn % 3 == 2 ? 0.5 : 0;
    spec.beta = static_cast<double>(turn % 2);
    spec = with_orders(spec, turn++);
    if (mm::bench::family(name).benign) {
      expect_emulated(spec, {.workspace_limit = turn == 2 ? 7'000'000 : SIZE_MAX});
    } else {
      run(spec);
    }
  }
}

// As in a complex-step derivative, whose digits are all in the imaginary part.
TEST_P(Residues, APartFarSmallerThanTheOtherKeepsItsDigits) {
  const auto with_imag = [](std::uint64_t seed, double size) -> Fill {
    return [=, fill = normal(seed)](Index row, Index col, Index matrix) {
      return fill(row, col, matrix) * (col % 2 == 1 ? size : 1);
    };
  };
  for (const double in_a : {0.0, 1e-20, 1e-3, 1.0}) {
    for (const double in_b : {0.0, 1e-20, 1e-3, 1.0}) {
      SCOPED_TRACE(testing::Message() << in_a << " and " << in_b);
      Case spec = Case{.types = c128, .shape = {70, 45, 331}}.with_normal_data();
      spec.fill_a = with_imag(1, in_a);
      spec.fill_b = with_imag(2, in_b);
      const auto ordinary = [](double size) { return size == 0 || size == 1; };
      ordinary(in_a) && ordinary(in_b) ? expect_emulated(spec) : run(spec);
    }
  }
}

std::vector<Target> emulation() {
  std::vector<Target> targets = gpu_targets();
  if (targets.size() > 1)
    std::erase_if(targets, [](const Target& one) { return one.kernel != "ozaki"; });
  return targets;
}

MATMILL_TEST_IN_F64(Residues, emulation());

}  // namespace
}  // namespace matmill::test
