// Seeded random problems: types, shapes, strides, alignment, scalars, epilogues, data and budgets.
#include <algorithm>
#include <cmath>
#include <random>

#include "support/family.hpp"
#include "support/fixture.hpp"

namespace matmill::test {
namespace {

constexpr int problems = 250;

class Draw {
 public:
  explicit Draw(std::uint64_t seed) : engine_(seed) {}

  std::string_view data = "plain";  // Of the last problem.

  Index below(Index count) { return static_cast<Index>(engine_() % count); }
  bool one_in(Index count) { return below(count) == 0; }

  template <class T>
  T of(std::initializer_list<T> choices) {
    return *(choices.begin() + below(std::ssize(choices)));
  }

  // Its logarithm is uniform.
  Index between(double least, double most) {
    return std::llround(least * std::pow(most / least, static_cast<double>(below(4097)) / 4096));
  }

  // Half are large enough for every kernel, and some are at or beside the edge of a tile. The work
  // is the reference's.
  Shape shape(Index most_work) {
    for (const double least = one_in(2) ? 1 : 64;;) {
      const auto side = [&] {
        const Index length = between(least, 5000);
        return one_in(3) ? (length / 64 + 1) * 64 + of({-1, 0, 0, 0, 1}) : length;
      };
      const Shape shape{side(), side(), one_in(60) ? 0 : side(), one_in(6) ? between(2, 100) : 1};
      const auto [m, n, k, batch] = shape;
      if (batch * (m * n * k + 100 * (m * n + m * k + k * n)) <= most_work) return shape;
    }
  }

  Layout layout(Role role) {
    Layout layout{.order = of({Order::row_major, Order::col_major}),
                  .padding = of({Padding::aligned, Padding::aligned, Padding::odd, Padding::none}),
                  .shift = one_in(4) ? below(17) : 0,
                  .conjugate = role == Role::input && one_in(3),
                  .half_shift = one_in(8)};
    for (Index* step : {&layout.row_step, &layout.col_step, &layout.batch_step}) {
      if (one_in(16)) *step = role == Role::input ? of({-2, -1, 0, 2, 3}) : of({2, 3});
    }
    return layout;
  }

  Case problem(Index most_work) {
    const auto scalar = [&](double usual) {
      return one_in(2) ? usual : of({0.0, 1.0, -1.0, 2.0, 0.5, -0.25, 3.0});
    };
    Case spec{.types = all_types.at(below(all_types.size())),
              .shape = shape(most_work),
              .alpha = scalar(1),
              .beta = scalar(0),
              .a = layout(Role::input),
              .b = layout(Role::input),
              .c = layout(Role::output),
              .single_a = one_in(5),
              .single_b = one_in(5),
              .alpha_imag = scalar(0),
              .beta_imag = scalar(0)};
    const bool emulated = spec.types.in == Type::f32 || spec.types.in == Type::f64;
    if (emulated && one_in(2)) return with_hard_data(spec);
    if (one_in(4)) add_epilogue(spec);
    return one_in(3) ? spec.with_normal_data() : spec;
  }

 private:
  // A family stays in range only if each entry meets its own partner, so none may stand for others.
  Case with_hard_data(const Case& plain) {
    Case spec = plain.with_normal_data();
    const auto families = mm::bench::families();
    const mm::bench::Family& family = families[below(std::ssize(families))];
    spec.fill_a = from_family(family, mm::bench::Side::a, spec.shape, spec.types.in);
    spec.fill_b = from_family(family, mm::bench::Side::b, spec.shape, spec.types.in);
    spec.single_a = spec.single_b = false;
    for (Layout* input : {&spec.a, &spec.b}) {
      for (Index* step : {&input->row_step, &input->col_step, &input->batch_step})
        if (*step == 0) *step = 1;
    }
    data = family.name;
    return spec;
  }

  void add_epilogue(Case& spec) {
    spec.bias = of({Per::none, Per::row, Per::col, Per::matrix});
    spec.scale_a = of({Per::none, Per::row, Per::matrix});
    spec.scale_b = of({Per::none, Per::col, Per::matrix});
    if (!is_complex(spec.types.in) && one_in(2)) {
      spec.activation =
          is_whole(spec.types.out)
              ? Activation::relu
              : of({Activation::relu, Activation::gelu, Activation::gelu_tanh, Activation::silu});
    }
    if (one_in(4)) spec.triangle = of({Triangle::lower, Triangle::upper});
    spec.vectors = layout(Role::input);
    spec.single_vectors = one_in(2);
    spec.wide_bias = one_in(2);
  }

  std::mt19937_64 engine_;
};

class RandomProblems : public OnTarget {
 protected:
  // The default choice and two kernels that take the problem, each with some limit on workspace.
  void multiply_in_place(Trial& trial, Draw& draw) {
    std::vector<KernelInfo> kernels = context().kernels();
    std::string kernel;
    for (int done = 0; done < (on_gpu() ? 3 : 1) && !kernels.empty();) {
      GemmOptions options = options_for(trial.spec, trial.with_epilogue({}));
      if (done > 0) options.kernel = kernel.c_str();
      if (trial.spec.types.in == Type::f32 && trial.spec.fits_tf32 && draw.one_in(3))
        options.precision = Precision::tf32;
      if (draw.one_in(8)) options.precision = Precision::strict;
      const Index limit = draw.one_in(3) ? draw.between(1e3, 3e7) : 0;
      if (limit > 0) options.workspace_limit = limit;
      const Status status =
          try_gemm(context(), trial.a.view(), trial.b.view(), trial.c.view(), options);
      if (done == 0 || status != Status::unsupported) {
        ASSERT_TRUE(ran(status));
        ASSERT_TRUE(trial.check()) << "with kernel '" << kernel << "', precision "
                                   << static_cast<int>(options.precision) << ", limit " << limit;
        trial.c.restore();
        ++done;
      }
      const auto next = kernels.begin() + draw.below(std::ssize(kernels));
      kernel = next->name;
      kernels.erase(next);
    }
  }

  static void stream(Trial& trial, Draw& draw) {
    const Case& spec = trial.spec;
    MultiplyOptions options{.alpha = std::complex(spec.alpha, spec.alpha_imag),
                            .beta = std::complex(spec.beta, spec.beta_imag),
                            .device = on_gpu() ? "0" : "cpu"};
    const auto budget = static_cast<std::uint64_t>(draw.between(4e5, 3e7));
    (on_gpu() ? options.gpu_memory : options.host_memory) = budget;
    const Report report = multiply(trial.a.view(), trial.b.view(), trial.c.view(), options);
    ASSERT_TRUE(trial.check()) << "streamed within " << budget;
    ASSERT_LE(on_gpu() ? report.gpu_bytes_peak : report.host_bytes_peak, budget);
  }
};

bool streams(const Case& spec) {
  return spec.shape.batch == 1 && spec.bias == Per::none && spec.scale_a == Per::none &&
         spec.scale_b == Per::none && spec.activation == Activation::none &&
         spec.triangle == Triangle::both;
}

TEST_P(RandomProblems, MatchTheReference) {
  const std::uint64_t seed = random_seed();
  for (int index = 0; index < problems; ++index) {
    Draw draw(seed * problems + index);
    Case spec = draw.problem(!on_gpu() ? 3'000'000 : draw.one_in(30) ? 600'000'000 : 30'000'000);
    if (on_gpu() && is_fp8(spec.types.in) && spec.sum_error != 0)
      spec.sum_error += fp8_tensor_error;
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", problem " << index << ", " << draw.data
                                    << " data: " << spec);
    Trial trial(where(), spec);
    multiply_in_place(trial, draw);
    if (!streams(trial.spec) || !draw.one_in(3)) continue;
    if (on_gpu() && draw.one_in(2)) trial = Trial(Where::cpu, spec);
    stream(trial, draw);
  }
}

MATMILL_TEST_ON(RandomProblems, (std::vector{Target{Where::cpu}, gpu_targets().front()}));

}  // namespace
}  // namespace matmill::test
