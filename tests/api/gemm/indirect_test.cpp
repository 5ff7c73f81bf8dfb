// A separate addend, scalars and pointers in the device's memory, and a limit on the time.
#include <cmath>

#include "support/fixture.hpp"

namespace matmill::test {
namespace {

constexpr std::array wide_types{f64, f32, f16, bf16_to_f32, c64, c128};

template <class T>
Memory upload(Where where, const std::vector<T>& values) {
  Memory memory(where, values.size() * sizeof(T));
  memory.write({reinterpret_cast<const unsigned char*>(values.data()), memory.size()});
  return memory;
}

Memory scalar_on(Where where, Type input, double real, double imag) {
  if (input == Type::f64 || input == Type::c128) return upload<double>(where, {real, imag});
  return upload<float>(where, {static_cast<float>(real), static_cast<float>(imag)});
}

// The matrices go backwards, so that no stride could stand for the array.
struct PointerArray {
  PointerArray(Where where, View of) : memory(where, of.batch * sizeof(void*)), view(of) {
    std::vector<const char*> pointers;
    for (Index i = of.batch - 1; i >= 0; --i) {
      pointers.push_back(static_cast<const char*>(of.data) +
                         i * of.batch_stride * static_cast<Index>(size_of(of.type)));
    }
    memory = upload(where, pointers);
    view.data = memory.data();
    view.batch_stride = 0;
  }

  Memory memory;
  View view;
};

using Addends = OnTarget;

TEST_P(Addends, TakeThePlaceOfC) {
  allow_refusing_all();
  Index turn = 0;
  for (const Types types : all_types) {
    for (const Layout& layout : {by_rows, by_cols, Layout{.padding = Padding::odd, .shift = 1}}) {
      Case spec = with_orders({.types = types, .shape = {139, 267, 131, 2}, .alpha = 2, .beta = -3},
                              turn++);
      Trial& trial = prepare(spec);
      spec.c = layout;
      const Trial& other = prepare(spec);
      gemm(context(), trial.a.view(), trial.b.view(), trial.c.view(), {.alpha = 0});
      if (!launch(trial, {.addend = other.c.view()})) continue;
      EXPECT_TRUE(trial.check()) << spec;
    }
  }
}

MATMILL_TEST_ON(Addends, all_targets());

class Indirect : public OnTarget {
 protected:
  void check(const Case& given, bool scalars, bool arrays, std::optional<std::size_t> limit = {}) {
    Trial& trial = prepare(given);
    const Case& spec = trial.spec;
    const Memory alpha = scalar_on(where(), spec.types.in, spec.alpha, spec.alpha_imag);
    const Memory beta = scalar_on(where(), spec.types.in, spec.beta, spec.beta_imag);
    GemmOptions options = trial.with_epilogue(options_for(spec, {.workspace_limit = limit}));
    if (scalars) {
      options.alpha = options.beta = NAN;
      options.device_alpha = alpha.data();
      options.device_beta = beta.data();
    }
    options.pointer_arrays = arrays;
    const auto in = [&](const Operand& x, const PointerArray& array) {
      return arrays ? array.view : x.view();
    };
    const PointerArray a(where(), trial.a.view());
    const PointerArray b(where(), trial.b.view());
    const PointerArray c(where(), trial.c.view());
    if (limit) {
      EXPECT_LE(choose(context(), in(trial.a, a), in(trial.b, b), in(trial.c, c), options)
                    .workspace_bytes,
                *limit);
    }
    if (!ran(try_gemm(context(), in(trial.a, a), in(trial.b, b), in(trial.c, c), options))) return;
    EXPECT_TRUE(trial.check()) << spec << ", scalars " << scalars << ", arrays " << arrays;
  }
};

TEST_P(Indirect, InEveryTypeAndOrder) {
  Index turn = 0;
  for (const Types types : wide_types) {
    for (const int form : {1, 2, 3}) {
      Case spec = with_orders({.types = types,
                               .shape = {75, 37, 139, 3},
                               .alpha = 2,
                               .beta = turn % 2 == 0 ? -1.0 : 0,
                               .single_b = turn % 5 == 1,
                               .alpha_imag = 1,
                               .bias = turn % 4 == 0 ? Per::col : Per::none,
                               .triangle = turn % 7 == 2 ? Triangle::lower : Triangle::both,
                               .single_vectors = true},
                              turn);
      spec.a.conjugate = turn++ % 3 == 0;
      check(spec, form % 2 == 1, form > 1);
    }
  }
}

TEST_P(Indirect, InPiecesOrWithNoWorkspace) {
  for (const Types types : {f32, f16, c128}) {
    for (const std::size_t limit : {0, 1'500'000, 6'000'000}) {
      const Case spec{.types = types,
                      .shape = {515, 300, on_gpu() ? 130 : 3, 3},
                      .alpha = -1,
                      .beta = 2,
                      .a = by_cols};
      check(spec, true, false, limit);
      check(spec, false, true, limit);
    }
  }
}

TEST_P(Indirect, AZeroOnTheDeviceHidesNan) {
  for (const Types types : wide_types) {
    check(
        {.types = types, .shape = {33, 20, 140, 2}, .alpha = 0, .beta = 2, .fill_a = constant(NAN)},
        true, true);
    check({.types = types, .shape = {33, 20, 0, 2}, .alpha = 3, .beta = 2}, true, false);
  }
}

TEST_P(Indirect, MistakesChangeNothing) {
  Trial& trial = prepare({.types = f32, .shape = {8, 8, 8}, .alpha = 0, .beta = 1});
  const Trial& bytes = prepare({.types = i8, .shape = {8, 8, 8}});
  const auto status = [&](const Trial& of, const GemmOptions& options) {
    return try_gemm(context(), of.a.view(), of.b.view(), of.c.view(), options);
  };
  const auto* odd = static_cast<const char*>(trial.a.view().data) + 1;
  EXPECT_EQ(status(trial, {.device_alpha = odd}), Status::invalid_argument);
  EXPECT_EQ(status(trial, {.beta = 1, .addend = trial.c.view().transposed()}),
            Status::invalid_argument);
  EXPECT_EQ(status(trial, {.beta = 1, .addend = bytes.c.view()}), Status::invalid_argument);
  EXPECT_EQ(status(bytes, {.pointer_arrays = true}), Status::unsupported);
  if (on_gpu()) {
    EXPECT_EQ(status(trial, {.time_limit = 1e-15}), Status::budget_too_small);
  }
  if (launch(trial, {.time_limit = 1})) {
    EXPECT_TRUE(trial.check());
  }
}

MATMILL_TEST_ON(Indirect, (std::vector{all_targets().front(), gpu_targets().front()}));

}  // namespace
}  // namespace matmill::test
