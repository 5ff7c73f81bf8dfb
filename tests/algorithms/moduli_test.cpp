// The arithmetic and the guard of f64 as int8 residues, run on the host.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <vector>

#include "algorithms/ozaki/guard.hpp"
#include "algorithms/ozaki/strassen.hpp"
#include "bench/data/double_double.hpp"
#include "bench/data/families.hpp"

namespace mm::ozaki {
namespace {

using moduli_detail::Wide;

constexpr const auto& real_bases = bases<1>[0];

std::uint32_t modulo(Wide x, std::uint32_t p) {
  return static_cast<std::uint32_t>((x % p + p) % p);
}

double rebuilt(Wide x, int count) {
  Limbs sum{};
  for (int i = 0; i < count; ++i) real_bases[count - 1].add(i, modulo(x, moduli<1>[i].p), sum);
  return real_bases[count - 1].rebuilt(sum);
}

TEST(Moduli, ReduceTheWholeRange) {
  std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
  for (int i = 0; i < 2 * most_moduli; ++i) {
    const Modulus& modulus = (i % 2 == 0 ? moduli<1> : moduli<2>)[i / 2];
    for (std::int32_t step = 0; step < 600; ++step) {
      for (const std::uint32_t sum : {0U + step, ~0U - step, (1U << 31U) + step - 300}) {
        ASSERT_EQ(wrapped(modulus.nearly_reduce(sum), modulus.p), sum % modulus.p) << sum;
        ASSERT_EQ(modulus.reduce(sum % (1U << 24U)), sum % (1U << 24U) % modulus.p) << sum;
      }
      for (const std::int64_t x : {INT64_MAX - step, INT64_MIN + step, std::int64_t{step} - 300,
                                   static_cast<std::int64_t>(random())}) {
        ASSERT_EQ(modulus.reduce(modulus.folded(x)), modulo(x, modulus.p)) << x;
        ASSERT_EQ(modulus.reduce(modulus.turned(x)), modulo(Wide{x} * modulus.root, modulus.p))
            << x;
      }
    }
  }
}

TEST(Strassen, SevenProductsGiveTheResiduesOfEight) {
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  for (int turn = 0; turn < 20000; ++turn) {
    const std::uint32_t p = (turn % 2 == 0 ? moduli<1> : moduli<2>)[turn / 2 % most_moduli].p;
    const auto residue = [&] { return std::min<std::uint32_t>(random() % (p + 50), p - 1); };
    const auto times = [&](Pair x, Pair y) {
      return (x & 0xffffU) * (y & 0xffffU) % p | (x >> 16U) * (y >> 16U) % p << 16U;
    };
    Pair a[4];
    Pair b[4];
    for (int i = 0; i < 8; ++i) (i < 4 ? a : b)[i % 4] = residue() | residue() << 16U;
    Pair products[strassen::products];
    std::ranges::transform(strassen::factors(0, a, p), strassen::factors(1, b, p), products, times);
    const auto found = strassen::results(products, p);
    for (std::size_t i = 0; i < 4; ++i) {
      const std::uint32_t sum = times(a[i & 2], b[i % 2 * 2]) + times(a[i | 1], b[i % 2 * 2 + 1]);
      ASSERT_EQ(found[i], (sum & 0xffffU) % p | (sum >> 16U) % p << 16U) << p;
    }
  }
}

template <int parts>
void expect_exact_limbs(int part) {
  for (int count = 1; count <= most_moduli; ++count) {
    const Basis& basis = bases<parts>[part][count - 1];
    for (int limb = 0; limb < 3; ++limb) {
      Tally grain;
      grain.add(basis.product.at[limb]);
      double before = 0;
      double after = std::abs(basis.product.at[limb]);
      for (int i = 0; i < count; ++i) {
        const double* weight = basis.weights[i].at;
        const double wraps = (weight[2] + weight[1] + weight[0]) * basis.reciprocal;
        grain.add(weight[limb]);
        before += parts * moduli<parts>[i].p * std::abs(weight[limb]);
        after +=
            parts * moduli<parts>[i].p * std::abs(weight[limb] - wraps * basis.product.at[limb]);
      }
      EXPECT_LT(std::max(before, after), 0x1p53 * grain.finest) << count << " moduli";
    }
  }
}

TEST(Moduli, SumsOfLimbsAreExactForAnyResidues) {
  expect_exact_limbs<1>(0);
  expect_exact_limbs<2>(0);
  expect_exact_limbs<2>(1);
}

TEST(Moduli, TwoProductsGiveAComplexOne) {
  std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
  for (int count = 1; count <= most_moduli; ++count) {
    // Each has few enough significant bits for a double to hold the products.
    const double limit = std::sqrt(bases<2>[0][count - 1].room / 2);
    const auto unit =
        static_cast<Wide>(std::exp2(std::max(0.0, std::floor(std::log2(limit)) - 24)));
    const auto draw = [&] {
      return static_cast<Wide>(std::uniform_real_distribution(-limit, limit)(random)) / unit * unit;
    };
    for (int trial = 0; trial < 50; ++trial) {
      const Wide a[] = {draw(), draw()};
      const Wide b[] = {draw(), draw()};
      const Wide exact[] = {a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]};
      for (const int part : {0, 1}) {
        const Basis& basis = bases<2>[part][count - 1];
        Limbs sum{};
        for (int i = 0; i < count; ++i) {
          const std::uint32_t p = moduli<2>[i].p;
          const auto product = [&](Wide root) {
            return modulo(a[0] + root * a[1], p) * modulo(b[0] + root * b[1], p) % p;
          };
          basis.add(i, mixed(part, product(moduli<2>[i].root), product(p - moduli<2>[i].root), p),
                    sum);
        }
        ASSERT_EQ(basis.rebuilt(sum), static_cast<double>(exact[part])) << count << " moduli";
      }
    }
  }
  EXPECT_GE(bases<2>[0][14].room, least_rounded_reach * least_rounded_reach);
}

TEST(Moduli, RebuildWhatADoubleHoldsAndRoundTheRest) {
  std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
  for (int count = 1; count <= most_moduli; ++count) {
    for (int step = 0; step < 80 * count; ++step) {
      const double size = real_bases[count - 1].room * std::pow(0.93, step);
      const Wide held = static_cast<Wide>(size) * (random() % 2 == 0 ? 1 : -1);
      ASSERT_EQ(rebuilt(held, count), static_cast<double>(held)) << count << " moduli";
      const Wide other = held - (held >> 50) / 256 * static_cast<int>(random() % 256);
      const Wide error = static_cast<Wide>(rebuilt(other, count)) - other;
      ASSERT_LE(std::abs(static_cast<double>(error)), 0x1.0001p-53 * size) << count << " moduli";
    }
  }
}

// As the GPU forms it, for vectors of numbers with so many parts.
template <int parts>
double wide_product(const std::vector<double>& a, const std::vector<double>& b, int count,
                    int part = 0) {
  WideSum sum{};
  for (int i = 0; i < count; ++i) {
    const Modulus& modulus = moduli<parts>[i];
    const Radix& radix = radices<parts>[i];
    const auto byte = [&](const double* number, int plane) {
      const WideFactor x = WideFactor::of(number[0]);
      const WideFactor y = WideFactor::of(parts == 2 ? number[parts - 1] : 0);
      const std::uint32_t real = modulus.folded(x.low) + radix.high(x.high);
      const std::uint32_t imag = modulus.turned(y.low) + radix.high_turned(y.high);
      return modulus.byte_of(plane, real, imag);
    };
    std::uint32_t planes[2] = {};
    for (int plane = 0; plane < parts; ++plane) {
      for (std::size_t p = 0; p < a.size(); p += parts)
        planes[plane] += byte(&a[p], plane) * byte(&b[p], plane);
      planes[plane] = wrapped(modulus.nearly_reduce(planes[plane]), modulus.p);
    }
    radix.extend(sum, modulus, part, mixed(part, planes[0], planes[1], modulus.p), i == count - 1);
  }
  return sum.rounded();
}

// One fused multiply-add is the correctly rounded sum of two products, if one of them is exact.
TEST(WideModuli, RoundSumsOfAnySizeCorrectly) {
  std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
  const auto draw = [&](double limit) {
    return std::trunc(std::uniform_real_distribution(-limit, limit)(random));
  };
  for (int count = 1; count <= most_wide_moduli(1); ++count) {
    for (int step = 0; step < 40; ++step) {
      const double size = std::ldexp(radices<1>[count - 1].room / 2, -step * count / 6);
      const double x = draw(std::min(std::pow(size, 0.55), most_wide_reach));
      const double y = draw(size / std::max(std::abs(x), 1.0));
      const double z = draw(std::min(size, most_wide_reach));
      ASSERT_EQ(wide_product<1>({x, z}, {y, 1}, count), std::fma(x, y, z)) << count << " moduli";
    }
  }
}

TEST(WideModuli, RebuildTheEndsOfTheirRoom) {
  for (int count = 1; count <= most_wide_moduli(1); ++count) {
    const double room = radices<1>[count - 1].room;
    const double unit = std::exp2(std::ilogb(room) / 2);
    for (const double x : {std::trunc(room / unit), -std::trunc(room / unit), -1.0, 0.0})
      ASSERT_EQ(wide_product<1>({x}, {unit}, count), x * unit) << count << " moduli";
  }
}

TEST(WideModuli, TwoProductsGiveAComplexOne) {
  std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
  for (int count = 1; count <= most_wide_moduli(2); ++count) {
    const double limit = std::sqrt(radices<2>[count - 1].room / 2);
    const double unit = std::exp2(std::max(0, std::ilogb(limit) - 24));
    const auto draw = [&] {
      return std::trunc(std::uniform_real_distribution(-limit, limit)(random) / unit) * unit;
    };
    for (int trial = 0; trial < 20; ++trial) {
      const std::vector a{draw(), draw()};
      const std::vector b{draw(), draw()};
      ASSERT_EQ(wide_product<2>(a, b, count, 0), a[0] * b[0] - a[1] * b[1]) << count << " moduli";
      ASSERT_EQ(wide_product<2>(a, b, count, 1), a[0] * b[1] + a[1] * b[0]) << count << " moduli";
    }
  }
}

// A product of a few vectors, by the steps that the GPU takes.
struct Model {
  static constexpr int vectors = 12;

  struct Vector {
    std::vector<double> terms;
    Tally tally;
  };

  Model(std::string_view of_a, std::string_view of_b, std::int64_t k, bool slow_fp64 = false) {
    for (const int side : {0, 1}) {
      const bench::Family& data = bench::family(side == 0 ? of_a : of_b);
      Needs& needs = findings.needs[side];
      for (std::int64_t line = 0; line < vectors; ++line) {
        auto& [terms, tally] = sides[side].emplace_back();
        for (std::int64_t p = 0; p < k; ++p) {
          tally.add(terms.emplace_back(
              data.entry({static_cast<bench::Side>(side), line, p, vectors, k, 0, Type::f64})));
        }
        findings.out_of_range |= tally.in_range() ? 0 : 1;
        if (!tally.in_range()) continue;
        needs.exact_reach = std::max(needs.exact_reach, tally.exact_reach());
        needs.unevenness = std::max(needs.unevenness, tally.unevenness(k));
        needs.nonzeros = std::max<std::uint32_t>(needs.nonzeros, tally.nonzeros);
        if (weights_of(tally).rounded == 0) continue;
        ++needs.rounded;
        needs.peaks += peak_of(weights_of(tally));
      }
    }
    findings.propose(k, real_bases.data(), {radices<1>.data(), slow_fp64 ? radices<1>.size() : 0});
    for (Level& level : findings.tried) {
      for_each_entry([&](const Vector& a, const Vector& b) {
        level.segments += findings.wants_guard() && flags(level, a, b) ? 1 : 0;
      });
    }
    const double slowdown = slow_fp64 ? 16 : 1;
    findings.decide({.modulus = 1, .segment = 0.25 * slowdown, .plain = 25 * slowdown});
    for_each_entry([&](const Vector& a, const Vector& b) {
      const bool flagged = findings.wants_guard() && flags(findings.tried[findings.level], a, b);
      if (findings.count > 0 && !flagged) multiply(a, b);
    });
  }

  void for_each_entry(const auto& body) const {
    for (const Vector& a : sides[0]) {
      for (const Vector& b : sides[1]) body(a, b);
    }
  }

  static bool flags(const Level& level, const Vector& a, const Vector& b) {
    const auto byte = [](const Vector& x, std::size_t p) {
      const double size = std::abs(x.terms[p]) * x.tally.byte_factor();
      const double step = std::ldexp(1, std::max(std::ilogb(size), -14) - 2);
      return std::floor(size / step) * step;
    };
    double bound = 0;
    for (std::size_t p = 0; p < a.terms.size(); ++p) bound += byte(a, p) * byte(b, p);
    return level.flags(static_cast<float>(bound), weights_of(a.tally), weights_of(b.tally));
  }

  void multiply(const Vector& a, const Vector& b) {
    const double scale_a = findings.scale_of(0, a.tally.norm(), weights_of(a.tally));
    const double scale_b = findings.scale_of(1, b.tally.norm(), weights_of(b.tally));
    Wide sum = 0;
    std::vector<double> scaled[2];
    bench::DoubleDouble exact;
    double plain = 0;
    double size = 0;
    for (std::size_t p = 0; p < a.terms.size(); ++p) {
      const double x = scaled[0].emplace_back(a.terms[p] * scale_a);
      const double y = scaled[1].emplace_back(b.terms[p] * scale_b);
      if (!findings.wide) sum += Wide{std::llrint(x)} * std::llrint(y);
      exact.add_product(a.terms[p], b.terms[p]);
      plain = std::fma(a.terms[p], b.terms[p], plain);
      size += std::abs(a.terms[p] * b.terms[p]);
    }
    const double found =
        findings.wide
            ? wide_product<1>(scaled[0], scaled[1], findings.count) * (1 / scale_a) * (1 / scale_b)
            : rebuilt(sum, findings.count) * (1 / scale_a * (1 / scale_b));
    const double off = found - exact.high - exact.low;
    if (off != 0) worst = std::max(worst, std::abs(off) / size);
    error = std::hypot(error, off);
    plain_error = std::hypot(plain_error, plain - exact.high - exact.low);
  }

  std::vector<Vector> sides[2];
  Findings findings{};
  double worst = 0;  // As a share of |A| |B|.
  double error = 0;
  double plain_error = 0;
};

TEST(ResidueGuard, EveryFamilyKeepsTheBoundOrIsGivenUp) {
  for (const std::int64_t k : {128, 1500}) {
    for (const bench::Family& data : bench::families()) {
      const Model model(data.name, data.name, k);
      EXPECT_TRUE(model.findings.count > 0 || !data.benign) << data.name;
      EXPECT_EQ(model.findings.count == 0, model.findings.gave_up != 0) << data.name;
      EXPECT_LE(model.worst, (64 + static_cast<double>(k) / 64) * 0x1p-53) << data.name;
    }
  }
}

TEST(ResidueGuard, SlowFp64TakesMoreModuliRatherThanFixUp) {
  int widened = 0;
  for (const bench::Family& data : bench::families()) {
    const Model model(data.name, data.name, 128, true);
    const Findings& findings = model.findings;
    EXPECT_LE(model.worst, 66 * 0x1p-53) << data.name;
    if (!findings.wide) continue;
    ++widened;
    EXPECT_LT(findings.tried[2].segments, findings.tried[1].segments) << data.name;
  }
  EXPECT_GE(widened, 3);
  EXPECT_EQ(Model("normal", "normal", 1024, true).findings.count, 14);
}

TEST(ResidueGuard, FourteenModuliErrLessThanAPlainLoop) {
  for (const std::int64_t k : {1024, 2800, 4096, 8192}) {
    for (const std::string_view name : {"normal", "uniform"}) {
      const Model model(name, name, k);
      EXPECT_EQ(model.findings.count, 14) << name << " at " << k;
      EXPECT_LE(model.error, 0.6 * model.plain_error) << name << " at " << k;
    }
  }
}

TEST(ResidueGuard, EvenVectorsNeedNoProductOfMagnitudes) {
  EXPECT_FALSE(Model("normal", "uniform", 256).findings.wants_guard());
  EXPECT_FALSE(Model("normal", "normal", 8192).findings.wants_guard());
  for (const std::string_view name : {"lognormal-2", "half-zero", "triangular", "diagonal"})
    EXPECT_TRUE(Model(name, "normal", 1024).findings.wants_guard()) << name;
}

// Each is large where the other is small, which is the least that |A| |B| can be with such norms.
TEST(ResidueGuard, NormsPassNoVectorsThatCouldBreakTheBound) {
  constexpr std::int64_t k = 1024;
  int passed = 0;
  int failed = 0;
  for (int step = 1; step <= 140; ++step) {
    const double small = std::pow(1.05, -step);
    Tally tally;
    for (std::int64_t p = 0; p < k; ++p) tally.add(p % 2 == 0 ? 1 : small);
    Findings findings{};
    for (Needs& needs : findings.needs) needs = {0x1p70, tally.unevenness(k), k, 0, 0};
    findings.propose(k, real_bases.data());
    const double error = tally.norm() * tally.sum / findings.tried[0].reach[0];
    const double share = error / (allowed_error(k) * k * small);
    EXPECT_TRUE(findings.is_even ? share < 1 : share > 0.9) << small;
    ++(findings.is_even ? passed : failed);
  }
  EXPECT_GT(std::min(passed, failed), 10);
}

TEST(ResidueGuard, FewerBitsTakeFewerModuli) {
  const Model counts("counts", "counts", 4096);
  EXPECT_EQ(counts.findings.count, 2);
  EXPECT_EQ(counts.error, 0);
  EXPECT_FALSE(counts.findings.wants_guard());
  EXPECT_EQ(Model("counts", "normal", 4096).findings.count, 8);
  EXPECT_LE(Model("halves", "halves", 4096).findings.count, 8);
}

TEST(ResidueGuard, GivesUpWhereNoNumberOfModuliIsEnough) {
  for (const std::string_view name :
       {"scaled-inner", "huge-meets-zero", "subnormal", "near-largest"}) {
    EXPECT_EQ(Model(name, name, 1024).findings.count, 0) << name;
  }
  for (const double entry : {INFINITY, NAN}) {
    Tally tally;
    tally.add(entry);
    tally.add(1.0);
    EXPECT_FALSE(tally.in_range());
  }
}

TEST(ResidueGuard, TheProbeSeesWhatBalancingSaves) {
  const auto outlook = [](const Model& model, bool balances) {
    Sample sample;
    const std::vector<double>& a = model.sides[0][0].terms;
    const std::vector<double>& b = model.sides[1][0].terms;
    for (std::size_t p = 0; p < a.size(); ++p) {
      const int shift = balances ? (std::ilogb(b[p]) - std::ilogb(a[p])) / 2 : 0;
      sample.a.add(balanced(a[p], std::ldexp(1, shift)));
      sample.b.add(balanced(b[p], std::ldexp(1, -shift)));
      sample.size += std::abs(a[p] * b[p]);
    }
    return sample.outlook(std::ssize(a));
  };
  const Model mixed("scaled-inner", "scaled-inner", 1024);
  EXPECT_EQ(outlook(mixed, false).failures, 1U);
  EXPECT_EQ(outlook(mixed, true).failures, 0U);
  EXPECT_LT(outlook(mixed, true).bits + 20, outlook(mixed, false).bits);
  EXPECT_EQ(outlook(Model("normal", "normal", 1024), false).failures, 0U);
}

}  // namespace
}  // namespace mm::ozaki
