// Sizes, layouts and batches. Unless a case says otherwise, its lines are padded to multiples of 16
// bytes, so that the fastest kernels take ragged sizes directly.
#include "support/fixture.hpp"

namespace matmill::test {
namespace {

class Shapes : public OnTarget {
 protected:
  // On the GPU, more than one of the largest tile each way, and ragged for every tile. Both
  // have the k of 128 that emulation needs.
  static Shape ragged() { return on_gpu() ? Shape{331, 347, 139} : Shape{37, 45, 29}; }
  static Shape small() { return on_gpu() ? Shape{75, 139, 147} : Shape{13, 21, 17}; }
};

TEST_P(Shapes, EveryTypeInEveryOrder) {
  for (const Types types : all_types) {
    for (Index orders = 0; orders < 8; ++orders) {
      // A column-major C swaps the operands, so each order of A and B meets both betas.
      const double beta = orders < 4 ? 0 : -2;
      run(with_orders({.types = types, .shape = ragged(), .beta = beta}, orders));
    }
  }
}

// However specialised a kernel is, there is something that it takes.
TEST_P(Shapes, EveryPairOfTypes) {
  forbid_refusing_all();
  std::vector<Types> pairs{f64, f32, f16, bf16, c64, c128, i8, i8_to_i64};
  for (const Type in : {Type::e4m3, Type::e5m2, Type::i8}) {
    for (const Type out : {Type::f32, Type::f16, Type::bf16}) pairs.push_back({in, out});
  }
  for (const Types types : pairs) {
    run({.types = types, .shape = small(), .beta = 1, .b = by_cols});
    run({.types = types, .shape = {4, 136, 272}});
    run({.types = types, .shape = {8, 8, 8, 37}});
  }
}

TEST_P(Shapes, ComplexScalarsAndConjugates) {
  allow_refusing_all();
  for (const Types types : {c64, c128}) {
    for (Index turn = 0; turn < 32; ++turn) {
      run(with_orders({.types = types,
                       .shape = small(),
                       .alpha = turn % 3 - 1.0,
                       .beta = turn % 5 < 2 ? 0 : 0.5,
                       .a = {.conjugate = turn / 8 % 2 == 1, .half_shift = turn % 7 == 1},
                       .b = {.conjugate = turn / 16 == 1, .half_shift = turn % 7 == 2},
                       .c = {.half_shift = turn % 7 == 3},
                       .alpha_imag = 2,
                       .beta_imag = turn % 5 % 2 == 0 ? 0 : -1.0},
                      turn));
    }
    run({.types = types, .shape = small(), .a = {.col_step = 2, .conjugate = true}});
    run({.types = types, .shape = {5, 7, 0}, .beta = 2, .beta_imag = -1});
    run(Case{.types = types,
             .shape = ragged(),
             .alpha = 0.3,
             .beta = 1.1,
             .b = {.conjugate = true},
             .alpha_imag = -0.7,
             .beta_imag = 0.9}
            .with_normal_data());
  }
}

TEST_P(Shapes, WholeTiles) {
  const Shape shape = on_gpu() ? Shape{512, 768, 128} : Shape{32, 64, 16};
  const Layout tight{.padding = Padding::none};
  Index orders = 0;
  for (const Types types : all_types) {
    run(with_orders({.types = types, .shape = shape, .a = tight, .b = tight, .c = tight},
                    orders++));
  }
}

// Lines that are whole vectors have instances of their own, and so has a large C with a short k.
TEST_P(Shapes, WholeVectorsInEveryOrder) {
  allow_refusing_all();
  for (Index orders = 0; orders < 4; ++orders) {
    run(with_orders({.types = f32, .shape = {76, 140, 36}}, orders));
    for (const Types types : {f32, f16, bf16})
      run(with_orders({.types = types, .shape = {4, 72, 40}}, orders));
  }
  for (const double imag : {0, 1}) run({.types = c128, .shape = {16, 24, 128}, .alpha_imag = imag});
  if (!on_gpu()) return;
  for (const Types types : {f64, f32, f16, bf16}) run({.types = types, .shape = {1100, 1100, 16}});
}

TEST_P(Shapes, SidesAroundEveryTileEdge) {
  Index turn = 0;
  for (const Index edge : {8, 16, 64, 128, 192, 256, 320}) {
    for (const Index side : {edge - 1, edge, edge + 1}) {
      for (const Shape shape : {Shape{side, 41, 134}, Shape{41, side, 134}}) {
        for (const Types types :
             {f16, bf16_to_f32, turn % 3 == 0 ? f64 : f32, turn % 4 < 2 ? e4m3 : e4m3_to_f32,
              turn % 5 == 0 ? i8_to_i64 : i8, turn % 4 % 3 == 0 ? c128 : c64}) {
          const double beta = turn % 5 < 2 ? 1 : 0;
          run(with_orders({.types = types, .shape = shape, .beta = beta}, turn / 2 % 4));
        }
        ++turn;
      }
    }
  }
}

TEST_P(Shapes, VectorsAndTinyMatrices) {
  Index turn = 0;
  for (const Shape shape :
       {Shape{1, 1, 1}, Shape{1, 1, 77}, Shape{1, 333, 141}, Shape{333, 1, 141},
        Shape{3, 131, 2999}, Shape{45, 77, 1}, Shape{2, 3, 4}, Shape{5, 5, 5}}) {
    for (const Types types : all_types) {
      run(with_orders({.types = types, .shape = shape}, turn));
      run(with_orders({.types = types, .shape = shape, .beta = 1}, turn + 3));
      ++turn;
    }
  }
}

// An odd count of tiles leaves a block without its partner in a cluster.
TEST_P(Shapes, OddAndEvenTileCounts) {
  Index turn = 0;
  for (const Index side : {150, 290, 530, 700, 1100}) {
    for (const Shape shape : {Shape{side, 50, 24}, Shape{50, side, 24}, Shape{side, 600, 24}}) {
      if (!on_gpu() && shape.m * shape.n > 20000) continue;
      run(with_orders({.types = turn % 2 == 0 ? f16 : bf16, .shape = shape}, turn % 4));
      run(with_orders({.types = f32, .shape = {shape.m, shape.n, 128}}, turn % 4));
      run(with_orders({.types = turn % 2 == 0 ? i8 : e4m3, .shape = shape}, turn / 2 % 4));
      ++turn;
    }
  }
}

// 17 is more than twice the deepest pipeline, so its stages wrap and end at every position.
TEST_P(Shapes, EveryCountOfKTiles) {
  const auto [m, n, unused_k, batch] = small();
  for (Index tiles = 1; tiles <= 17; ++tiles) {
    const Index k = 64 * tiles - 3 * tiles - 1;
    run(with_orders({.types = f16, .shape = {m, n, k}}, tiles % 4));
    run(with_orders({.types = bf16_to_f32, .shape = {m, n, k}}, (tiles + 1) % 4));
    run(with_orders({.types = f32, .shape = {m, n, 8 * tiles - tiles % 8}}, tiles % 4));
    run(with_orders({.types = f32, .shape = {m, n, 32 * tiles - tiles}}, (tiles + 1) % 4));
    run(with_orders({.types = f32, .shape = {m, n, k}}, (tiles + 2) % 4));
    run(with_orders({.types = f64, .shape = {m, n, 8 * tiles - 1}}, (tiles + 1) % 4));
    run(with_orders({.types = f64, .shape = {m, n, k}}, tiles % 4));
    run(with_orders({.types = i8, .shape = {m, n, 2 * k}}, tiles % 4));
    run(with_orders({.types = e4m3_to_f32, .shape = {m, n, 2 * k}}, (tiles + 2) % 4));
    run(with_orders({.types = tiles % 2 == 0 ? c64 : c128, .shape = {m, n, k / 2}}, tiles / 2 % 4));
  }
}

TEST_P(Shapes, ShiftedByOneElement) {
  allow_refusing_all();
  const Layout tight{.padding = Padding::none};
  for (const Types types : all_types) {
    for (Layout Case::*operand : {&Case::a, &Case::b, &Case::c}) {
      Case spec{
          .types = types, .shape = {64, 64, 64}, .beta = 1, .a = tight, .b = tight, .c = tight};
      (spec.*operand).shift = 1;
      run(spec);
    }
  }
}

TEST_P(Shapes, UnalignedLeadingDimensions) {
  allow_refusing_all();
  Index turn = 0;
  for (const Types types : all_types) {
    for (Layout Case::*operand : {&Case::a, &Case::b, &Case::c}) {
      Case spec{.types = types, .shape = small(), .beta = turn % 2 == 0 ? 0 : 0.5};
      (spec.*operand).padding = Padding::odd;
      run(with_orders(spec, turn++));
    }
    const Layout tight{.padding = Padding::none};
    run(with_orders({.types = types, .shape = ragged(), .a = tight, .b = tight, .c = tight}, turn));
  }
}

TEST_P(Shapes, ZeroNegativeAndWideStrides) {
  allow_refusing_all();
  Index turn = 0;
  for (const auto& [row_step, col_step] :
       {std::pair{0, 1}, {1, 0}, {0, 0}, {-1, 1}, {1, -1}, {-1, -1}, {2, 1}, {1, 2}, {-2, 3}}) {
    const Layout odd{.row_step = row_step, .col_step = col_step};
    for (const Types types : {f64, f32, f16, bf16_to_f32, e4m3, i8, c64}) {
      run(with_orders({.types = types, .shape = small(), .a = odd}, turn));
      run(with_orders({.types = types, .shape = small(), .beta = 1, .b = odd}, turn));
      if (row_step > 0 && col_step > 0) {
        run(with_orders({.types = types, .shape = small(), .beta = 1, .c = odd}, turn));
      }
      turn += 3;
    }
    ++turn;
  }
}

TEST_P(Shapes, AnyStrideOnAnAxisOfLengthOne) {
  for (const Types types : {f32, f16, i8, c128}) {
    for (const Shape shape : {Shape{1, 40, 24}, Shape{40, 1, 24}, Shape{40, 24, 1}}) {
      for (const Index stride : {Index{0}, Index{-7}, INT64_MAX, INT64_MIN}) {
        const auto strange = [&](View view) {
          if (view.rows == 1) view.row_stride = stride;
          if (view.cols == 1) view.col_stride = stride;
          view.batch_stride = stride;
          return view;
        };
        Trial& trial = prepare({.types = types, .shape = shape});
        if (!ran(try_gemm(context(), strange(trial.a.view()), strange(trial.b.view()),
                          strange(trial.c.view()), options_for(trial.spec)))) {
          continue;
        }
        ASSERT_TRUE(trial.check()) << "with stride " << stride;
      }
    }
  }
}

TEST_P(Shapes, BatchesAndBroadcasts) {
  allow_refusing_all();
  Shape shape = small();
  shape.batch = 5;
  Index turn = 0;
  for (const Types types : all_types) {
    run(with_orders({.types = types, .shape = shape}, turn++));
    run(with_orders({.types = types, .shape = shape, .beta = 2, .single_a = true}, turn++));
    run(with_orders({.types = types, .shape = shape, .single_b = true}, turn++));
    run(with_orders({.types = types, .shape = shape, .a = {.batch_step = -1}}, turn++));
    run(with_orders({.types = types, .shape = shape, .beta = 1, .b = {.batch_step = 0}}, turn++));
  }
}

// The matrices of C lie side by side in one wide matrix, so the batch stride is not the largest.
TEST_P(Shapes, InterleavedBatch) {
  allow_refusing_all();
  for (const Types types : {f64, f32, f16, bf16_to_f32, e4m3, i8, c64}) {
    Trial& trial = prepare({.types = types, .shape = {70, Index{3} * 40, 150}});
    if (!ran(try_gemm(context(), trial.a.view(), trial.b.view().block(0, 0, 150, 40).batched(3, 40),
                      trial.c.view().block(0, 0, 70, 40).batched(3, 40),
                      options_for(trial.spec)))) {
      continue;
    }
    EXPECT_TRUE(trial.check());
  }
}

TEST_P(Shapes, EmptyOutputIsLeftAlone) {
  allow_refusing_all();
  for (const Shape shape : {Shape{0, 8, 8}, Shape{8, 0, 8}, Shape{0, 0, 0}, Shape{8, 8, 8, 0}}) {
    run({.types = f16, .shape = shape, .beta = 2});
    run({.types = f64, .shape = shape});
  }
}

MATMILL_TEST_ON(Shapes, all_targets());

}  // namespace
}  // namespace matmill::test
