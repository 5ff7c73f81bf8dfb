// The order of a sum does not depend on where its entry lies in C.
#include <cstring>

#include "support/fixture.hpp"

namespace matmill::test {
namespace {

constexpr Index row_period = 3;
constexpr Index col_period = 5;

// A's rows repeat, and so do B's columns.
struct Periodic {
  Periodic(Types types, Shape shape, const Layout& of_a, const Layout& of_b)
      : a(Where::gpu, Role::input, types.in, {shape.m, shape.k}, of_a,
          [fill = normal(1)](Index i, Index p, Index) { return fill(i % row_period, p, 0); }),
        b(Where::gpu, Role::input, types.in, {shape.k, shape.n}, of_b,
          [fill = normal(2), period = col_period * parts_of(types.in)](Index p, Index j, Index) {
            return fill(p, j % period, 0);
          }),
        memory(Where::gpu, shape.m * shape.n * size_of(types.out)),
        c{memory.data(), types.out, shape.m, shape.n, shape.n, 1} {}

  [[nodiscard]] testing::AssertionResult c_repeats() const {
    Bytes image(memory.size());
    memory.read(image);
    const auto size = static_cast<Index>(size_of(c.type));
    const Index line = c.cols * size;
    if (std::isnan(load(c.type, image.data()))) return testing::AssertionFailure() << "it is NaN";
    for (Index i = 0; i < c.rows; ++i) {
      const unsigned char* row = image.data() + i * line;
      if (std::memcmp(row, image.data() + i % row_period * line, line) != 0) {
        return testing::AssertionFailure() << "row " << i << " differs from an equal row";
      }
      if (i < row_period &&
          std::memcmp(row, row + col_period * size, line - col_period * size) != 0) {
        return testing::AssertionFailure() << "equal columns differ in row " << i;
      }
    }
    return testing::AssertionSuccess();
  }

  Operand a;
  Operand b;
  Memory memory;
  View c;
};

class EqualVectors : public OnTarget {
 protected:
  void expect_equal_sums(const Case& spec, const GemmOptions& options = {}) {
    SCOPED_TRACE(spec);
    const Periodic& data = shared([&] { return Periodic(spec.types, spec.shape, spec.a, spec.b); });
    data.memory.fill(0xff);
    if (ran(try_gemm(context(), data.a.view(), data.b.view(), data.c,
                     options_for(spec, options)))) {
      EXPECT_TRUE(data.c_repeats());
    }
  }
};

// The first shape takes several waves of the largest tiles, and the others split k.
TEST_P(EqualVectors, GiveEqualSums) {
  allow_refusing_all();
  for (const Types types : {bf16_to_f32, f32, e4m3_to_f32, f64, c64}) {
    expect_equal_sums({.types = types, .shape = {2503, 1901, 520}});
    for (const Shape shape : {Shape{301, 267, 9000}, Shape{4, 3001, 2000}, Shape{41, 37, 700}}) {
      expect_equal_sums({.types = types, .shape = shape});
      expect_equal_sums({.types = types, .shape = shape, .a = by_cols, .b = by_cols});
    }
  }
}

// The last panel is far smaller than the others.
TEST_P(EqualVectors, GiveEqualSumsInEveryPanel) {
  allow_refusing_all();
  for (const Types types : {bf16_to_f32, f32, f64, c64, c128}) {
    const Case spec{.types = types, .shape = {2051, 770, 1500}, .a = {.padding = Padding::odd}};
    for (const std::size_t limit : {6'000'000, 20'000'000}) {
      SCOPED_TRACE(limit);
      expect_equal_sums(spec, {.workspace_limit = limit});
    }
  }
}

MATMILL_TEST_ON(EqualVectors, gpu_targets());

}  // namespace
}  // namespace matmill::test
