// Scales, bias, activations and triangles, on the kernels that apply them.
#include <cmath>

#include "support/fixture.hpp"

namespace matmill::test {
namespace {

class Epilogues : public OnTarget {
 protected:
  Epilogues() { allow_refusing_all(); }

  static Shape ragged() { return on_gpu() ? Shape{267, 299, 139} : Shape{37, 299, 29}; }
  static Shape small() { return on_gpu() ? Shape{75, 139, 147} : Shape{13, 21, 17}; }

  // All that the types allow, of what keeps small integers exact.
  static Case with_everything(Case spec) {
    spec.bias = Per::col;
    spec.scale_a = Per::row;
    spec.scale_b = Per::col;
    if (!is_complex(spec.types.in)) spec.activation = Activation::relu;
    return spec;
  }
};

TEST_P(Epilogues, BiasPerRowAndPerColumn) {
  Index turn = 0;
  for (const Types types : all_types) {
    for (const Per per : {Per::row, Per::col, Per::matrix}) {
      for (const bool c_by_cols : {false, true}) {
        run(with_orders({.types = types,
                         .shape = per == Per::matrix ? small() : ragged(),
                         .alpha = 2,
                         .beta = turn % 5 < 2 ? -1.0 : 0,
                         .bias = per,
                         .wide_bias = turn / 2 % 2 == 0},
                        turn % 7 % 4 + (c_by_cols ? 4 : 0)));
        ++turn;
      }
    }
  }
}

TEST_P(Epilogues, ScalesPerMatrixRowAndColumn) {
  Index turn = 0;
  for (const Types types :
       {e4m3, e4m3_to_f32, e5m2_to_f16, i8_to_bf16, Types{Type::i8, Type::f32}}) {
    for (const Per of_a : {Per::none, Per::matrix, Per::row}) {
      for (const Per of_b : {Per::none, Per::matrix, Per::col}) {
        run(with_orders({.types = types,
                         .shape = ragged(),
                         .alpha = -0.5,
                         .beta = turn % 5 < 2 ? 2.0 : 0,
                         .scale_a = of_a,
                         .scale_b = of_b},
                        turn));
        ++turn;
      }
    }
  }
}

// Alpha brings the sums to where the activations bend, and then to where exp overflows.
TEST_P(Epilogues, EveryActivation) {
  Index turn = 0;
  for (const Types types : all_types) {
    for (const Activation activation :
         {Activation::relu, Activation::gelu, Activation::gelu_tanh, Activation::silu}) {
      if (is_complex(types.in) || (is_whole(types.out) && activation != Activation::relu)) continue;
      for (const double alpha : {0x1p-4, 16.0}) {
        run(with_orders({.types = types,
                         .shape = small(),
                         .alpha = alpha,
                         .beta = turn % 3 == 0 ? 0.5 : 0,
                         .bias = turn % 5 < 3 ? Per::col : Per::none,
                         .activation = activation},
                        turn % 7));
        ++turn;
      }
    }
  }
}

TEST_P(Epilogues, ActivationsKeepNanAndInfinity) {
  const Fill special = with_entry(with_entry(integers(3), 1, 2, NAN), 3, 4, INFINITY);
  for (const Types types : {f64, f32, f16, e4m3}) {
    for (const Activation activation :
         {Activation::relu, Activation::gelu, Activation::gelu_tanh, Activation::silu}) {
      run({.types = types,
           .shape = small(),
           .beta = 1,
           .fill_c = special,
           .activation = activation});
    }
  }
}

TEST_P(Epilogues, NormalData) {
  for (const Types types : all_types) {
    Case spec = with_everything(
        {.types = types, .shape = small(), .alpha = 0.3, .beta = -1.7, .b = by_cols});
    if (!is_complex(types.in) && !is_whole(types.out)) spec.activation = Activation::gelu;
    run(spec.with_normal_data());
  }
}

TEST_P(Epilogues, Triangles) {
  Index turn = 0;
  const Index side = on_gpu() ? 531 : 259;
  for (const Types types : all_types) {
    for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
      const Shape shape = std::array{Shape{side, side, on_gpu() ? 131 : 5}, Shape{300, 70, 131},
                                     Shape{70, 300, 131}}[turn % 3];
      run(with_orders(
          {.types = types, .shape = shape, .beta = turn % 5 < 2 ? 2.0 : 0, .triangle = triangle},
          turn % 7));
      run(with_orders(
          with_everything({.types = types, .shape = small(), .beta = 1, .triangle = triangle}),
          turn % 7 + 4));
      ++turn;
    }
  }
  for (const Shape shape : {Shape{1, 1, 3}, Shape{1, 9, 3}, Shape{9, 1, 3}}) {
    for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
      run({.types = f16, .shape = shape, .triangle = triangle});
    }
  }
}

TEST_P(Epilogues, BatchesAndBroadcasts) {
  Shape shape = small();
  shape.batch = 3;
  Index turn = 0;
  for (const Types types : all_types) {
    Case spec =
        with_orders(with_everything({.types = types, .shape = shape, .single_b = true}), turn++);
    run(spec);
    spec.single_vectors = true;
    spec.bias = Per::row;
    spec.triangle = Triangle::lower;
    run(spec);
    run(with_everything({.types = types, .shape = {5, 7, 6, 67}, .beta = 1}));
  }
}

TEST_P(Epilogues, UnalignedAndStridedVectorsAndOutputs) {
  const Layout shifted{.padding = Padding::none, .shift = 1};
  for (const Types types : all_types) {
    const Case plain = with_everything({.types = types, .shape = {64, 64, 128}, .b = by_cols});
    for (const Layout& layout :
         {shifted, Layout{.row_step = -1, .col_step = 3, .conjugate = true}}) {
      Case spec = plain;
      spec.vectors = layout;
      run(spec);
    }
    for (const Layout& layout : {shifted, Layout{.padding = Padding::odd}}) {
      Case spec = plain;
      spec.c = layout;
      run(spec);
    }
  }
}

// A kernel that splits k must apply each of them once, after the last slice.
TEST_P(Epilogues, ComeAfterAllOfALongK) {
  for (const Types types : {f64, f32, bf16, f16_to_f32, e4m3, i8, i8_to_bf16, c64}) {
    run(with_everything({.types = types,
                         .shape = {24, 40, on_gpu() ? 20011 : 1100},
                         .beta = 2,
                         .b = by_cols,
                         .triangle = Triangle::upper}));
  }
}

TEST_P(Epilogues, ApplyWithoutAProduct) {
  for (const Types types : all_types) {
    for (const double beta : {0, 1}) {
      run(with_everything({.types = types, .shape = {13, 21, 0, 2}, .beta = beta}));
      run(with_everything({.types = types,
                           .shape = {13, 21, 8},
                           .alpha = 0,
                           .beta = beta,
                           .c = by_cols,
                           .fill_a = constant(NAN),
                           .triangle = Triangle::lower}));
    }
  }
}

MATMILL_TEST_ON(Epilogues, all_targets());

}  // namespace
}  // namespace matmill::test
