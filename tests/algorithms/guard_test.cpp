// Each path through the emulation: its hi and lo planes, its guard, its panels and its workspace.
#include <algorithm>

#include "algorithms/fixture.hpp"

namespace matmill::test {
namespace {

std::string label(Flaw flaw) { return "flaw " + std::to_string(static_cast<int>(flaw)); }

using Guard = Accuracy;

TEST_P(Guard, FixesUpEveryPatternOfFlaws) {
  Index turn = 0;
  for (const Flaw flaw : all_flaws) {
    SCOPED_TRACE(label(flaw));
    run(with_orders(flawed(flaw, medium(), false), turn));
    run(with_orders(flawed(flaw, medium(), true), turn + 5));
    ++turn;
  }
}

TEST_P(Guard, FixesUpInUnalignedAndStridedMatrices) {
  const Layout odd{.padding = Padding::odd, .shift = 1};
  const Layout strided{.row_step = 2, .col_step = 3};
  for (const Flaw flaw : {Flaw::scattered, Flaw::crossing, Flaw::block, Flaw::everything}) {
    SCOPED_TRACE(label(flaw));
    Case spec = flawed(flaw, on_gpu() ? Shape{390, 139, 203} : medium(), true);
    spec.a = spec.b = spec.c = odd;
    run(spec);
    spec.a = {.row_step = -1, .col_step = -1};
    spec.b = spec.c = strided;
    run(spec);
  }
}

// Lines with few terms, and lines at and beyond each end of the range that scaling can bring in.
TEST_P(Guard, OddLinesKeepTheBound) {
  const auto with_odd_lines = [](Fill fill, bool in_a) -> Fill {
    return [=, rest = std::move(fill)](Index row, Index col, Index matrix) {
      constexpr std::array scales{0x1p-90, 0x1p-67, 0x1p-65, 0x1p-63, 0x1p77, 0x1p79, 0x1p90};
      const auto [line, p] = in_a ? std::pair{row, col} : std::pair{col, row};
      const double value = rest(row, col, matrix);
      if (line < 6) return p % 20 == 7 && p / 20 < line ? value : 0;
      return line < 6 + std::ssize(scales) ? value * scales[line - 6] : value;
    };
  };
  for (const bool scaled : {false, true}) {
    for (Fill Case::*fill : {&Case::fill_a, &Case::fill_b}) {
      Case spec = flawed(Flaw::none, medium(), scaled);
      spec.*fill = with_odd_lines(spec.*fill, fill == &Case::fill_a);
      run(spec);
    }
  }
}

// Every kind of row meets every kind of column: 0 to 6 nonzeros, 1 to 6 Infs, a NaN, or dense.
TEST_P(Guard, ShortAndInfiniteVectorsMeetEachOther) {
  Shape shape = medium();
  shape.batch = 2;
  const auto with_kinds = [&](Fill fill, bool in_a) -> Fill {
    return [=, rest = std::move(fill)](Index row, Index col, Index matrix) -> double {
      const auto [line, p] = in_a ? std::pair{row, col} : std::pair{col, row};
      const Index kind = (line + matrix) % 128;
      const Index term = p % 19 == line / 128 % 2 ? p / 19 : shape.k;
      const double value = rest(row, col, matrix);
      if (kind <= 6) return term < kind ? value : 0;
      if (kind <= 12) return term < kind - 6 ? value * INFINITY : value;
      return kind == 13 && term == 0 ? NAN : value;
    };
  };
  for (Index orders = 0; orders < 8; ++orders) {
    Case spec = flawed(Flaw::none, shape, orders % 3 == 0);
    spec.fill_a = with_kinds(spec.fill_a, true);
    spec.fill_b = with_kinds(spec.fill_b, false);
    spec.single_b = orders == 5;
    run(with_orders(spec, orders));
  }
}

// Enough rows for several gathered tiles in each strip, but too few for the probe to see.
TEST_P(Guard, ManyFlaggedRowsAreGathered) {
  const Shape shape = on_gpu() ? Shape{9000, 140, 131} : medium();
  for (const Index orders : {0, 3, 5}) {
    Case spec = flawed(Flaw::everything, shape, true);
    spec.fill_a = [bad = spec.fill_a, good = flawed(Flaw::none, shape, true).fill_a](
                      Index row, Index p, Index matrix) {
      return (row % 31 == 0 ? bad : good)(row, p, matrix);
    };
    run(with_orders(spec, orders));
  }
}

TEST_P(Guard, OneBadMatrixInABatch) {
  const Shape shape = on_gpu() ? Shape{267, 139, 203, 4} : Shape{37, 21, 131, 4};
  Index turn = 0;
  for (const Flaw flaw : {Flaw::scattered, Flaw::column, Flaw::block, Flaw::everything}) {
    SCOPED_TRACE(label(flaw));
    run(with_orders(flawed(flaw, shape, false), turn));
    run(with_orders(flawed(flaw, shape, true), turn + 5));
    ++turn;
  }
  // One B, with its zeros, serves the whole batch.
  Case spec = flawed(Flaw::scattered, shape, true);
  spec.single_b = true;
  spec.fill_b = [=, b = spec.fill_b](Index p, Index j, Index) { return b(p, j, shape.batch - 1); };
  run(spec);
}

TEST_P(Guard, LargeKIsSplit) {
  const Shape shape = on_gpu() ? Shape{64, 64, 65536} : Shape{8, 8, 2048};
  Index turn = 0;
  for (const Flaw flaw : all_flaws) {
    SCOPED_TRACE(label(flaw));
    run(with_orders(flawed(flaw, shape, turn % 3 != 0), turn));
    ++turn;
  }
}

TEST_P(Guard, LargeProductsGoInPanels) {
  // Less than the copies of 256 lines along any axis, so m, n and k must all be cut.
  const std::size_t least = (tested_types().in == Type::f64 ? 4096UL : 512UL) * 1024;
  const Shape shape = on_gpu() ? Shape{1030, 1043, 1057} : medium();
  bool took_least = true;
  for (const auto& [flaw, scaled] :
       {std::pair{Flaw::scattered, true}, {Flaw::block, false}, {Flaw::everything, true}}) {
    Trial& trial = prepare(flawed(flaw, shape, scaled));
    for (const std::size_t limit : {SIZE_MAX, 6 * least, least}) {
      SCOPED_TRACE(label(flaw) + " with a limit of " + std::to_string(limit));
      const GemmOptions options = options_for(trial.spec, {.workspace_limit = limit});
      trial.c.restore();
      if (!launch(trial, options)) {
        EXPECT_EQ(limit, least) << last_error();
        took_least = false;
        continue;
      }
      EXPECT_TRUE(trial.check());
      EXPECT_LE(workspace_size(context(), trial.a.view(), trial.b.view(), trial.c.view(), options),
                limit);
    }
  }
  if (!took_least && !HasFailure()) GTEST_SKIP() << "it refused a workspace of " << least;
}

TEST_P(Guard, DirtyWorkspaceChangesNoBitAndIsNotOverrun) {
  constexpr std::size_t band = 4096;
  for (const Flaw flaw : {Flaw::none, Flaw::scattered, Flaw::block, Flaw::everything}) {
    Trial& trial = prepare(flawed(flaw, medium(), true));
    if (!launch(trial)) continue;
    const std::size_t wanted = workspace_size(context(), trial.a.view(), trial.b.view(),
                                              trial.c.view(), options_for(trial.spec));
    for (const std::size_t bytes : {wanted, wanted / 2}) {
      SCOPED_TRACE(label(flaw) + " with " + std::to_string(bytes) + " bytes");
      const Memory memory(where(), bytes + 2 * band);
      Bytes first;
      for (const unsigned char dirt : {0xff, 0x00, 0x01}) {
        memory.fill(dirt);
        trial.c.restore();
        if (!launch(trial, {.workspace = memory.data() + band, .workspace_bytes = bytes})) break;
        if (first.empty()) {
          EXPECT_TRUE(trial.check());
          first = trial.c.current_image();
        }
        EXPECT_TRUE(trial.c.current_image() == first) << "over bytes of " << int{dirt};
        Bytes before(band);
        Bytes after(band);
        memory.read(before);
        memory.read(after, band + bytes);
        EXPECT_TRUE(before == Bytes(band, dirt) && after == before) << "a stray write";
      }
    }
  }
}

TEST_P(Guard, RepeatedRunsGiveIdenticalBits) {
  const Shape deep = on_gpu() ? Shape{64, 64, 8192} : Shape{8, 8, 512};
  for (const Case& spec : {flawed(Flaw::block, medium(), true), flawed(Flaw::scattered, deep, true),
                           from_families("lognormal-4", "sparse", medium())}) {
    Trial& trial = prepare(spec);
    if (!launch(trial)) continue;
    EXPECT_TRUE(trial.check());
    const Bytes first = trial.c.current_image();
    for (int repeat = 0; repeat < 5; ++repeat) {
      trial.c.restore();
      launch(trial);
      EXPECT_TRUE(trial.c.current_image() == first) << spec;
    }
  }
}

MATMILL_TEST_ON(Guard, targets_with({"split-"}));
MATMILL_TEST_IN_F64(Guard, targets_with({"ozaki"}));

using HiLo = Accuracy;

TEST_P(HiLo, EitherOperandMayLackLowParts) {
  Index turn = 0;
  for (const auto& [of_a, of_b] : {std::pair{"halves", "normal"},
                                   {"normal", "halves"},
                                   {"halves", "halves"},
                                   {"counts", "uniform"},
                                   {"uniform", "counts"}}) {
    SCOPED_TRACE(std::string(of_a) + " times " + of_b);
    // A column-major C swaps the operands.
    run(with_orders(tightened(from_families(of_a, of_b, medium())), turn++ % 4));
    run(with_orders(tightened(from_families(of_a, of_b, medium())), 4 + turn % 4));
  }
}

// The entry is large enough for its low part to show in its whole row or column of C.
TEST_P(HiLo, OneLastEntryNeedsItsLowPart) {
  const Shape shape = on_gpu() ? Shape{139, 267, 203, 2} : Shape{13, 21, 131, 2};
  for (Fill Case::*fill : {&Case::fill_a, &Case::fill_b}) {
    Case spec = tightened(from_families("halves", "halves", shape));
    const Index last = (fill == &Case::fill_a ? shape.m : shape.n) + shape.k - 2;
    spec.*fill = [=, rest = spec.*fill](Index row, Index col, Index matrix) {
      return matrix == 1 && row + col == last ? 1024.25 : rest(row, col, matrix);
    };
    run(spec);
  }
}

// The small integers of tests/api/gemm have no low parts, so their sweeps never reach three
// products.
TEST_P(HiLo, BothAreUsedAtEveryDepthAndEdge) {
  constexpr std::array<Index, 9> sides{1, 7, 63, 65, 127, 128, 129, 255, 257};
  for (Index turn = 0; turn < (on_gpu() ? 18 : 3); ++turn) {
    const Shape shape{sides[turn % 9], sides[(4 * turn + turn / 9 + 2) % 9], 128 + 61 * turn};
    run(with_orders(flawed(Flaw::none, shape, turn % 3 == 1), turn));
  }
}

TEST_P(HiLo, LargeOutputGivesEachBlockSeveralTiles) {
  run(flawed(Flaw::scattered, on_gpu() ? Shape{2299, 2101, 200} : medium(), false));
}

MATMILL_TEST_ON(HiLo, targets_with({"split-"}));

}  // namespace
}  // namespace matmill::test
