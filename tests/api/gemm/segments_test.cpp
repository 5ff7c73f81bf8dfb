// Groups, block scales and batch invariance, on each device and each kernel that has them.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "support/fixture.hpp"

namespace matmill::test {
namespace {

constexpr Index block = 128;
constexpr std::array float_types{bf16, f16, bf16_to_f32, e4m3, e4m3_to_f32, e5m2_to_f16, f32, f64};

// What one scale covers.
enum class Covers { nothing, all, vector, run, square };

struct Segmented {
  Types types;
  Shape shape;
  std::optional<GroupAxis> axis{};
  std::vector<Index> ends{};
  Covers scale_a = Covers::nothing;
  Covers scale_b = Covers::nothing;
  bool bias = false;
  double alpha = 1;
  double beta = 0;
  bool relu = false;
  std::array<Layout, 5> layouts{};  // Of A, B, C, the scales and bias, and the offsets.

  [[nodiscard]] Index matrices(GroupAxis if_along) const {
    return !axis ? shape.batch : axis == if_along ? std::ssize(ends) : 1;
  }
};

// As for A: a row for vectors, and a column for terms.
struct Scales {
  Scales(Covers kind, Index vectors, Index k, Index batch)
      : covers(kind),
        extent{covers == Covers::square ? (vectors + block - 1) / block
               : covers == Covers::all  ? 1
                                        : vectors,
               covers >= Covers::run ? (k + block - 1) / block : 1, batch} {}

  static double stored(Index row, Index col, Index matrix) {
    return std::ldexp(1.0, static_cast<int>((row + 2 * col + matrix) % 3) - 1);
  }

  [[nodiscard]] double at(Index vector, Index term, Index matrix) const {
    if (covers == Covers::nothing) return 1;
    const Index row = covers == Covers::square ? vector / block : vector % extent.rows;
    return stored(row, term / block % extent.cols, matrix % extent.batch);
  }

  Covers covers;
  Extent extent;
};

double rounded(Type type, double value) {
  std::array<double, 1> element{};
  store(type, element.data(), value);
  return load(type, element.data());
}

std::vector<Target> targets() {
  std::vector<Target> all{{Where::cpu}, gpu_targets().front()};
  if (!all.back().unusable.empty()) return all;
  for (const KernelInfo& kernel : Context::gpu(0).kernels()) {
    if (kernel.name.starts_with("grouped"))
      all.push_back({Where::gpu, kernel.name, kernel.unusable, true});
  }
  return all;
}

class Segments : public OnTarget {
 protected:
  Index below(Index limit) { return static_cast<Index>(random_() % limit); }

  Layout any_layout() {
    return {below(2) == 0 ? Order::row_major : Order::col_major,
            below(3) == 0 ? Padding::odd : Padding::aligned};
  }

  // Some groups are empty or tiny, and a third of the time some ends fall or are out of range.
  std::vector<Index> any_ends(Index length, Index most_groups) {
    std::vector<Index> ends(1 + below(most_groups));
    for (Index& end : ends) end = below(length + 1);
    for (std::size_t i = 2; i < ends.size(); i += 3)
      ends[i] = std::min(length, ends[i - 1] + below(3));
    std::ranges::sort(ends);
    if (below(3) != 0) ends.back() = length;
    if (below(3) == 0) {
      for (const Index wild : {Index{-7}, length / 3, length + 1000})
        ends[below(std::ssize(ends))] = wild;
    }
    return ends;
  }

  Segmented drawn(Types types, Index largest, Index most_groups) {
    Segmented spec{types, {1 + below(largest), 1 + below(largest), 1 + below(largest)}};
    const bool scales = is_fp8(types.in);
    if (scales) {
      spec.scale_a = static_cast<Covers>(below(5));
      spec.scale_b = static_cast<Covers>(below(5));
    }
    if (scales && below(3) == 0) {
      spec.shape.batch = 1 + below(2);
      spec.shape.k += block;
      spec.scale_a = static_cast<Covers>(3 + below(2));
    } else {
      const auto [m, n, k, batch] = spec.shape;
      spec.axis = static_cast<GroupAxis>(std::array{0, 0, 1, 2, 2}.at(below(5)));
      spec.ends = any_ends(std::array{m, n, k}.at(static_cast<int>(*spec.axis)), most_groups);
    }
    if (below(2) == 0) {
      spec.bias = below(2) == 0;
      spec.alpha = below(2) == 0 ? 1 : -0.5;
      spec.beta = static_cast<double>(below(3));
      spec.relu = below(3) == 0;
    }
    for (Layout& layout : spec.layouts) layout = any_layout();
    return spec;
  }

  // The entries are small integers and the scales powers of two, so every sum is exact. A has a
  // NaN, which may reach only the entries that it belongs to.
  void check(const Segmented& spec) {
    const auto [m, n, k, batch] = spec.shape;
    SCOPED_TRACE(testing::Message()
                 << name(spec.types.in) << " to " << name(spec.types.out) << ", " << m << " x " << n
                 << " x " << k << ", axis " << (spec.axis ? static_cast<int>(*spec.axis) : -1)
                 << ", ends " << testing::PrintToString(spec.ends) << ", scales "
                 << static_cast<int>(spec.scale_a) << static_cast<int>(spec.scale_b) << ", bias "
                 << spec.bias << ", beta " << spec.beta << testing::PrintToString(spec.layouts));
    const Index groups = spec.axis ? std::ssize(spec.ends) : batch;
    const auto input = [&](Type type, Extent extent, int layout, const Fill& fill) {
      return Operand(where(), Role::input, type, extent, spec.layouts.at(layout), fill);
    };
    const Operand a = input(spec.types.in, {m, k, spec.matrices(GroupAxis::n)}, 0,
                            with_entry(integers(1), m / 2, k / 2, NAN));
    const Operand b = input(spec.types.in, {k, n, spec.matrices(GroupAxis::m)}, 1, integers(2));
    const Operand c(where(), Role::output, spec.types.out, {m, n, spec.matrices(GroupAxis::k)},
                    spec.layouts[2], spec.beta != 0 ? integers(3) : constant(NAN));
    const Scales of_a(spec.scale_a, m, std::max<Index>(k, 1), spec.matrices(GroupAxis::n));
    const Scales of_b(spec.scale_b, n, std::max<Index>(k, 1), groups);
    const Operand scale_a = input(Type::f32, of_a.extent, 3, Scales::stored);
    const Operand scale_b = input(Type::f32, of_b.extent, 3, Scales::stored);
    const Operand bias = input(spec.types.out, {1, n, groups}, 3, integers(4));
    const Operand offsets =
        input(m % 2 == 0 ? Type::i32 : Type::i64, {std::ssize(spec.ends), 1}, 4,
              [&](Index group, Index, Index) { return static_cast<double>(spec.ends[group]); });

    GemmOptions options = options_for({spec.types, spec.shape, spec.alpha, spec.beta});
    if (spec.axis) options.offsets = offsets.view();
    options.group_axis = spec.axis.value_or(GroupAxis::m);
    if (spec.scale_a != Covers::nothing) options.scale_a = scale_a.view();
    if (spec.scale_b != Covers::nothing) options.scale_b = scale_b.view().transposed();
    if (spec.bias) options.bias = bias.view();
    if (spec.relu) options.activation = Activation::relu;
    if (!ran(try_gemm(context(), a.view(), b.view(), c.view(), options))) return;
    const Bytes image = c.current_image();
    ASSERT_TRUE(c.guards_intact(image));

    const Matrix found = c.values(image);
    const Matrix before = c.initial_values();
    const Matrix x = a.initial_values();
    const Matrix y = b.initial_values();
    const Matrix added = bias.initial_values();
    std::vector<Index> ends{0};
    for (const Index end : spec.ends) ends.push_back(std::max(ends.back(), end));
    for (Index matrix = 0; matrix < found.extent().batch; ++matrix) {
      for (Index entry = 0; entry < m * n; entry += 1 + below(1 + m * n * k / 3'000'000)) {
        const Index i = entry / n;
        const Index j = entry % n;
        Index group = matrix;
        Index first = 0;
        Index end = k;
        if (spec.axis == GroupAxis::k) {
          first = ends[group];
          end = std::min(ends[group + 1], k);
        } else if (spec.axis) {
          group =
              std::ranges::upper_bound(ends, spec.axis == GroupAxis::m ? i : j) - ends.begin() - 1;
          if (group == groups) std::tie(group, end) = std::pair(groups - 1, 0);
        }
        double sum = 0;
        for (Index l = first; l < end; ++l)
          sum += x(i, l, group) * of_a.at(i, l, group) * y(l, j, group) * of_b.at(j, l, group);
        sum = spec.alpha * sum + (spec.beta != 0 ? spec.beta * before(i, j, matrix) : 0) +
              (spec.bias ? added(0, j, group) : 0);
        const double expected = rounded(spec.types.out, spec.relu && sum < 0 ? 0 : sum);
        const double value = found(i, j, matrix);
        ASSERT_TRUE(value == expected || (std::isnan(value) && std::isnan(expected)))
            << value << " for " << expected << " at " << i << ", " << j << ", " << matrix;
      }
    }
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};

// tests/gpu/sanitize.sh runs this one and the next.
TEST_P(Segments, AlongEachAxis) {
  for (const Types types : {bf16, bf16_to_f32, e4m3, f32, f64}) {
    Segmented spec{types, {150, 136, 240}};
    spec.layouts[1] = by_cols;
    if (is_fp8(types.in))
      std::tie(spec.scale_a, spec.scale_b) = std::pair(Covers::run, Covers::square);
    spec.ends = {0, 3, -1, 133, 135};
    for (const GroupAxis axis : {GroupAxis::m, GroupAxis::n, GroupAxis::k}) {
      spec.axis = axis;
      if (on_gpu() || axis == GroupAxis::m || types.in == Type::e4m3) check(spec);
    }
  }
}

// Each pipeline goes round, with scales for blocks of columns and then for each one.
TEST_P(Segments, OfManyBlocks) {
  allow_refusing_all();
  Segmented spec{e4m3, {on_gpu() ? 150 : 9, 136, 1100}};
  spec.layouts[1] = by_cols;
  spec.scale_a = Covers::run;
  for (const Covers of_b : {Covers::square, Covers::run}) {
    spec.scale_b = of_b;
    check(spec);
  }
}

TEST_P(Segments, OfAnyKind) {
  const int cases = on_gpu() ? 160 : 64;
  for (int i = 0; i < cases && !HasFailure(); ++i) {
    const Index largest = on_gpu() ? (i % 3 == 0 ? 600 : 280) : i % 5 == 0 ? 150 : 40;
    SCOPED_TRACE(testing::Message() << "seed " << random_seed() << ", case " << i);
    // A kernel that refuses a case draws nothing to check it.
    random_.seed(random_seed() * cases + i);
    check(drawn(float_types.at(i % float_types.size()), largest,
                i % 7 == 0 && largest < 600 ? 70 : 6));
  }
}

// Each block has many tiles, and the groups take several rounds of a warp.
TEST_P(Segments, OfManyTiles) {
  for (const Types types : {bf16, e4m3, f16_to_f32, f32}) {
    Segmented spec{types, {on_gpu() ? 90'000 : 300, on_gpu() ? 264 : 8, 144}, GroupAxis::m};
    spec.ends = any_ends(spec.shape.m, 100);
    if (is_fp8(types.in))
      std::tie(spec.scale_a, spec.scale_b) = std::pair(Covers::run, Covers::square);
    check(spec);
  }
}

// A tile leaves while the next is being multiplied.
TEST_P(Segments, OfManyTilesOfManyBlocks) {
  allow_refusing_all();
  Segmented spec{e4m3, {on_gpu() ? 3000 : 9, on_gpu() ? 3336 : 136, 656}};
  spec.layouts[1] = by_cols;
  std::tie(spec.scale_a, spec.scale_b) = std::pair(Covers::run, Covers::square);
  check(spec);
}

TEST_P(Segments, WithNoTermsOnlyFinishC) {
  allow_refusing_all();
  for (const GroupAxis axis : {GroupAxis::m, GroupAxis::k})
    check({.types = f32,
           .shape = {70, 9, 0},
           .axis = axis,
           .ends = {5, 66},
           .bias = true,
           .beta = 2});
}

MATMILL_TEST_ON(Segments, targets());

class Invariance : public OnTarget {};

// Each size goes to the kernel that suits it.
TEST_P(Invariance, ARowHasTheSameBitsInAnyBatch) {
  const Index most = on_gpu() ? 2100 : 70;
  for (const Types types : float_types) {
    for (const auto& [n, k] :
         {std::pair<Index, Index>{on_gpu() ? 1000 : 70, 1100}, {1, 100}, {24, 17'000}}) {
      if (!on_gpu() && k > 2000) continue;
      const Layout order = k == 1100 && is_fp8(types.in) ? by_cols : by_rows;
      const Operand a(where(), Role::input, types.in, {k > 2000 ? 300 : most, k}, by_rows,
                      normal(1));
      const Operand b(where(), Role::input, types.in, {k, n}, order, normal(2));
      const Operand scales(where(), Role::input, Type::f32, {1, most + n}, by_rows, uniform(3));
      const Operand bias(where(), Role::input, types.out, {1, n}, by_rows, normal(4));
      for (const bool fused : {false, true}) {
        const auto rows = [&](Index first, Index m, const Layout& layout) {
          const Operand c(where(), Role::output, types.out, {m, n}, layout, constant(NAN));
          GemmOptions options{.batch_invariant = true};
          if (fused) {
            options.alpha = 0.3;
            options.bias = bias.view();
            options.activation = Activation::gelu;
          }
          if (fused && is_fp8(types.in)) {
            options.scale_a = scales.view().block(0, first, 1, m).transposed();
            options.scale_b = scales.view().block(0, most, 1, n);
          }
          ran(try_gemm(context(), a.view().block(first, 0, m, k), b.view(), c.view(), options));
          return c.values(c.current_image());
        };
        const Matrix all = rows(0, a.view().rows, by_rows);
        for (const Index m : {1, 2, 9, 64, 65, 200, 777}) {
          if (m + 3 > a.view().rows) break;
          const Matrix some = rows(3, m, m % 2 == 0 ? by_rows : by_cols);
          ASSERT_TRUE(std::isfinite(some(0, 0)));
          ASSERT_EQ(std::memcmp(&some(0, 0), &all(3, 0), m * n * sizeof(double)), 0)
              << name(types.in) << " to " << name(types.out) << ", " << m << " x " << n << " x "
              << k << ", fused " << fused;
        }
      }
    }
  }
}

MATMILL_TEST_ON(Invariance, (std::vector<Target>{{Where::cpu}, gpu_targets().front()}));

TEST(SegmentErrors, NameTheirCause) {
  std::vector<float> memory(4000);
  const std::array<std::int32_t, 2> ends{1, 4};
  const View a{memory.data(), Type::f32, 4, 300, 300, 1};
  const View b{memory.data(), Type::f32, 300, 2, 2, 1};
  const View c{memory.data() + 3000, Type::f32, 4, 2, 2, 1};
  const ConstView offsets{ends.data(), Type::i32, 1, 2, 0, 1};
  const auto refuses = [&](const View& x, const View& y, const GemmOptions& options,
                           const char* cause) {
    EXPECT_NE(try_gemm(Context::cpu(), x, y, c, options), Status::ok) << cause;
    EXPECT_NE(std::string(last_error()).find(cause), std::string::npos) << last_error();
  };
  refuses(a, b.batched(3, 600), {.offsets = offsets},
          "B is a batch of 3, but with 2 groups along m");
  refuses(a.batched(2, 0), b, {.offsets = offsets}, "it must be one matrix");
  refuses(a, b, {.offsets = offsets, .group_axis = GroupAxis::k}, "it must be a batch of 2");
  refuses(a, b, {.offsets = a.block(0, 0, 1, 2)}, "must be i32 or i64");
  refuses(a, b, {.offsets = offsets.block(0, 0, 1, 0)}, "needs a group");
  refuses(a, b, {.offsets = ConstView{c.data, Type::i32, 1, 2, 0, 1}},
          "shares elements with offsets");
  refuses(a, b, {.group_axis = GroupAxis::n}, "there are no offsets");
  refuses(a, b, {.triangle = Triangle::lower, .batch_invariant = true}, "goes with no triangle");
  refuses(a, b, {.kernel = "openblas", .batch_invariant = true}, "cannot run this product");
  const auto as = [](View view, Type type) {
    view.type = type;
    return view;
  };
  refuses(as(a, Type::e4m3), as(b, Type::e4m3), {.scale_a = a.block(0, 0, 4, 2)},
          "for each 128 terms");
  refuses(as(a, Type::i8), as(b, Type::i8), {.scale_a = a.block(0, 0, 4, 3)}, "1 x 1 or 4 x 1");
  refuses(as(a, Type::i8), as(b, Type::i8), {.offsets = offsets}, "real floating-point inputs");
}

}  // namespace
}  // namespace matmill::test
