// The GPU's conversions and generated operands have the host's bits, in every type.
#include "kernels/passes/convert.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/convert.hpp"
#include "support/fixture.hpp"

namespace mm::test {
namespace {

namespace support = matmill::test;
using support::Index;

class Passes : public support::OnTarget {
 protected:
  Passes() { ran(matmill::Status::ok); }

  // The same matrix on the host and on the GPU.
  struct Twins {
    Twins(Type type, const support::Layout& layout, const support::Fill& fill)
        : host(support::Where::cpu, support::Role::output, static_cast<matmill::Type>(type),
               {67, 301}, layout, fill),
          gpu(support::Where::gpu, support::Role::output, static_cast<matmill::Type>(type),
              {67, 301}, layout, fill) {}

    [[nodiscard]] bool agree() const { return host.current_image() == gpu.current_image(); }

    support::Operand host;
    support::Operand gpu;
  };

  static View inner(const support::Operand& operand) {
    const matmill::View& view = operand.view();
    return {view.data,
            static_cast<Type>(view.type),
            view.rows,
            view.cols,
            view.row_stride,
            view.col_stride,
            1,
            0,
            view.conjugate};
  }
};

TEST_P(Passes, ConvertEveryPairOfTypes) {
  for (int pair = 0; pair < MATMILL_I64 * MATMILL_I64; ++pair) {
    const Type from{1 + pair % MATMILL_I64};
    const Type to{1 + pair / MATMILL_I64};
    // Sizes from a subnormal of e5m2 up to what both types hold, and no imaginary part to lose.
    const int top = is_8_bit(to) || is_8_bit(from) ? 6 : to == Type::i32 ? 30 : 62;
    const support::Fill fill = [&, unit = support::uniform(1)](Index row, Index col, Index) {
      if (is_complex(from) && !is_complex(to) && col % 2 == 1) return 0.0;
      const int highest = from == Type::f16 ? std::min(top, 15) : top;
      return std::ldexp(2 * unit(row, col, 0) - 1,
                        highest - static_cast<int>(row + col) % (highest + 18));
    };
    for (const support::Order order : {support::Order::row_major, support::Order::col_major}) {
      const Twins src(from, {.order = order, .conjugate = is_complex(from) && pair % 2 == 0}, fill);
      const Twins dst(to, {.shift = 1}, support::constant(1));
      convert(inner(dst.host), inner(src.host));
      launch_convert(inner(dst.gpu), inner(src.gpu), nullptr);
      EXPECT_TRUE(dst.agree()) << name(from) << " to " << name(to);
    }
  }
}

TEST_P(Passes, GenerateEveryType) {
  for (matmill_type code = 1; to_type(code); ++code) {
    for (const Distribution distribution : {Distribution::uniform, Distribution::normal}) {
      const Twins dst(Type{code}, {}, support::constant(1));
      generate(inner(dst.host), {distribution, 5}, 5'000'000'000, 7);
      launch_generate(inner(dst.gpu), {distribution, 5}, 5'000'000'000, 7, nullptr);
      EXPECT_TRUE(dst.agree()) << name(Type{code});
    }
  }
}

MATMILL_TEST_ON(Passes, std::vector{support::gpu_targets().front()});

}  // namespace
}  // namespace mm::test
