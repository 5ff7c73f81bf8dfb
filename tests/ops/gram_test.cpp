// Gram matrices and normalised products, by small plans made by hand, on each device.
#include <gtest/gtest.h>

#include <complex>
#include <cstring>
#include <numeric>
#include <random>

#include "core/convert.hpp"
#include "ops/gram/plugin.hpp"
#include "ops/normalize/zero_norm.hpp"
#include "ops/plugins.hpp"
#include "stream/device_test.hpp"
#include "stream/execute/executor.hpp"
#include "stream/execute/products.hpp"
#include "stream/plan/planner.hpp"
#include "verify/verify.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;
using Entry = std::complex<long double>;
using Rows = std::vector<std::vector<Entry>>;

Rows transposed(const Rows& rows) {
  Rows cols(rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) cols[j].push_back(row[j]);
  }
  return cols;
}

Entry dot(const std::vector<Entry>& x, const std::vector<Entry>& y, bool conjugate) {
  Entry sum;
  for (std::size_t i = 0; i < x.size(); ++i) sum += x[i] * (conjugate ? std::conj(y[i]) : y[i]);
  return sum;
}

void center(std::vector<Entry>& line) {
  const Entry mean = std::reduce(line.begin(), line.end()) / static_cast<long double>(line.size());
  for (Entry& x : line) x -= mean;
}

long double length_of(const std::vector<Entry>& line) {
  return std::sqrt(dot(line, line, true).real());
}

Rows normalized(const Job& job, const Rows& given) {
  Rows features = transposed(given);
  for (auto& feature : features) {
    if (job.missing) {
      const Entry missing = *job.missing;
      std::vector<Entry> known = feature;
      std::erase(known, missing);
      const long double count = std::max<std::size_t>(known.size(), 1);
      std::ranges::replace(feature, missing, std::reduce(known.begin(), known.end()) / count);
    }
    if (!job.standardize_features) continue;
    const long double size = length_of(feature);
    center(feature);
    const long double deviation = length_of(feature) / std::sqrt(1.0L * feature.size());
    for (Entry& x : feature) x = deviation <= 1e-12 * size ? 0 : x / deviation;
  }
  Rows vectors = transposed(features);
  for (auto& vector : vectors) {
    if (job.normalize == Normalize::center || job.normalize == Normalize::correlation)
      center(vector);
    const long double length = makes_unit_vectors(job.normalize) ? length_of(vector) : 1;
    for (Entry& x : vector) x /= length;
  }
  return vectors;
}

// A matrix with aligned lines, in RAM and perhaps on a device too.
class Matrix {
 public:
  Matrix(Device& device, const Rows& values, Type type, bool column_major, bool resident)
      : queue_(device.make_queue()) {
    const Index rows = std::ssize(values);
    const Index cols = std::ssize(values[0]);
    const Index ld = round_up(column_major ? rows : cols, 16) + 16;
    bytes_ = ld * (column_major ? cols : rows) * size_of(type);
    ram_ = resident ? device.allocate_staging(bytes_) : allocate_host(bytes_);
    host = {ram_.get(), type, rows, cols, column_major ? 1 : ld, column_major ? ld : 1};
    for (Index i = 0; i < rows; ++i) {
      std::vector<std::complex<double>> row(values[i].begin(), values[i].end());
      convert(host.block(i, 0, 1, cols), View::row_major(row.data(), Type::c128, 1, cols, 0));
    }
    view = host;
    if (!resident) return;
    memory_ = device.allocate(bytes_);
    view.data = memory_.get();
    copy(view, host);
  }

  Rows values() {
    if (memory_) copy(host, view);
    Rows rows;
    std::vector<std::complex<double>> row(host.cols);
    for (Index i = 0; i < host.rows; ++i) {
      convert(View::row_major(row.data(), Type::c128, 1, host.cols, 0),
              host.block(i, 0, 1, host.cols));
      rows.emplace_back(row.begin(), row.end());
    }
    return rows;
  }

  View host;
  View view;

 private:
  void copy(const View& dst, const View& src) {
    queue_->copy(dst, src);
    queue_->record()->synchronize();
  }

  std::size_t bytes_;
  Buffer ram_;
  Buffer memory_;
  std::unique_ptr<Queue> queue_;
};

struct Case {
  Job job;  // Without its operands. It has an addend if beta is not 0.
  Index m;
  Index n;
  Index k;
  Index side;
  Index depth;
  Route route = Route::staged;
  bool symmetric_addend = false;
};

Job job_of(const Product& product, bool gram, Normalize normalize = Normalize::none,
           bool standardize_features = false) {
  Job job{product, gram};
  job.normalize = normalize;
  job.standardize_features = standardize_features;
  return job;
}

class GramTest : public DeviceTest {
 protected:
  Index from_1_to(Index most) { return static_cast<Index>(random_() % most) + 1; }
  bool coin() { return random_() % 2 == 0; }
  Route any_route() { return static_cast<Route>(random_() % 3); }

  // Small integers, which every type holds.
  Rows drawn(Index rows, Index cols, Type type) {
    Rows values(rows, std::vector<Entry>(cols));
    for (auto& row : values) {
      for (Entry& x : row) x = Entry(from_1_to(9) - 3, is_complex(type) ? from_1_to(3) - 2 : 0);
    }
    return values;
  }

  void check(const Case& spec) { check(spec, drawn(spec.m, spec.k, spec.job.type)); }

  // Returns the job's warnings.
  std::string check(const Case& spec, const Rows& a_values) {
    Job job = spec.job;
    const bool resident = spec.route != Route::staged;
    const Rows b_values = job.gram ? a_values : drawn(spec.n, spec.k, job.type);
    Rows before = drawn(spec.m, spec.n, job.out_type);
    for (Index i = 0; spec.symmetric_addend && i < spec.m; ++i) {
      before[i][i].imag(0);
      for (Index j = 0; j < i; ++j) before[i][j] = std::conj(before[j][i]);
    }
    Matrix a(*device_, a_values, job.type, coin(), resident);
    Matrix b(*device_, transposed(b_values), job.type, coin(), resident);
    Matrix c(*device_, before, job.out_type, coin(), resident);
    job.a = memory_source(a.view);
    job.b = memory_source(job.gram ? a.view.adjoint() : b.view);
    if (job.beta != 0) job.addend = memory_source(c.view);

    const SinkPtr sink = memory_sink(c.view);
    Plan plan{workload_of(job, sink->info(), device_->info()),
              spec.side,
              job.gram ? spec.side : from_1_to(40),
              spec.depth,
              job.gram || coin(),
              coin() ? 1 : 2};
    if (job.gram) {
      const auto is_gram = [&](const PluginPtr& plugin) {
        std::vector<Fact> facts;
        plugin->identify(facts);
        return facts == std::vector<Fact>{{"gram", "on"}};
      };
      std::ranges::replace_if(plan.work.plugins, is_gram, gram_plugin(job, 128));
    }
    plan.work.folds = plan.work.folds && coin();
    plan.work.a.route = plan.work.b.route = plan.work.c.route = spec.route;
    if (job.addend && resident) plan.work.addend.value().route = Route::on_device;
    plan.workspace_bytes = workspace_wanted(plan, *device_);
    const Execution execution = execute(plan, {{3, 1024}, {3, 1024}}, *device_, sink->info(),
                                        *sink->begin(spec.m, spec.n, job.out_type), Progress());
    EXPECT_EQ(a.values(), a_values);
    compare(spec, normalized(job, a_values), normalized(job, b_values), before, c.values());

    const Matrix addend(*device_, before, job.out_type, false, false);
    job.a = memory_source(a.host);
    job.b = memory_source(job.gram ? a.host.adjoint() : b.host);
    if (job.addend) job.addend = memory_source(addend.host);
    EXPECT_NO_THROW(make_verifier(job, 1 << 22)->finish(nullptr, memory_source(c.host).get()));
    return ZeroNorms(execution.findings).warnings(job);
  }

  static void compare(const Case& spec, const Rows& a, const Rows& b, const Rows& before,
                      const Rows& c) {
    const Job& job = spec.job;
    const Entry alpha(job.alpha.real, job.alpha.imag);
    const Entry beta(job.beta.real, job.beta.imag);
    const bool hermitian =
        job.gram && alpha.imag() == 0 && (job.beta == 0 || spec.symmetric_addend);
    const long double least_normal = job.out_type == Type::f16 ? 0x1p-14 : 0;
    // Sums of small integers are exact.
    const double summing = job.rescales() ? unit_roundoff(job.product_type()) * (spec.k + 16) : 0;
    for (Index i = 0; i < spec.m && !HasFailure(); ++i) {
      for (Index j = 0; j < spec.n && !HasFailure(); ++j) {
        const Entry want = alpha * dot(a[i], b[j], job.gram) + beta * before[i][j];
        if (std::isnan(want.real())) {
          EXPECT_TRUE(std::isnan(c[i][j].real())) << "at " << i << ", " << j;
          continue;
        }
        const long double reach =
            (length_of(a[i]) + 1) * (length_of(b[j]) + 1) + std::abs(before[i][j]);
        EXPECT_LE(std::abs(c[i][j] - want),
                  unit_roundoff(job.out_type) * std::max(std::abs(want), least_normal) +
                      summing * std::abs(alpha) * reach)
            << c[i][j] << " for " << want << " at " << i << ", " << j;
        EXPECT_TRUE(!hermitian || c[i][j] == std::conj(c[j][i])) << "at " << i << ", " << j;
        if (!makes_unit_vectors(job.normalize) || job.beta != 0) continue;
        EXPECT_LE(std::abs(c[i][j].real()), std::abs(alpha));
        EXPECT_TRUE(!job.gram || i != j || c[i][j] == alpha) << "at " << i;
      }
    }
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};

constexpr std::array<std::pair<Type, Type>, 13> type_pairs{{{Type::f32, Type::f32},
                                                            {Type::f64, Type::f64},
                                                            {Type::f16, Type::f16},
                                                            {Type::bf16, Type::f32},
                                                            {Type::e4m3, Type::bf16},
                                                            {Type::i8, Type::f32},
                                                            {Type::c64, Type::c64},
                                                            {Type::c128, Type::c128},
                                                            {Type::f32, Type::f64},
                                                            {Type::f64, Type::f16},
                                                            {Type::e5m2, Type::f16},
                                                            {Type::i8, Type::i32},
                                                            {Type::i8, Type::i64}}};

TEST_P(GramTest, UpperBlocksGiveTheWholeProductWithAnyAddend) {
  for (int i = 0; i < 144 && !HasFailure(); ++i) {
    const auto [type, out_type] = type_pairs.at(i % type_pairs.size());
    const Index m = from_1_to(50);
    SCOPED_TRACE(i);
    check({job_of({.alpha = {2, is_complex(type) && coin() ? 1.0 : 0.0},
                   .beta = coin() ? 0 : -3,
                   .type = type,
                   .out_type = out_type},
                  true),
           m, m, from_1_to(40), 16 * from_1_to(3), 16 * from_1_to(3), any_route(), coin()});
  }
}

TEST_P(GramTest, HalvingCoversADiagonalBlock) {
  int turn = 0;
  for (const Index m : {128, 129, 256, 300, 530}) {
    for (const Index side : {m, Index{272}}) {
      const auto [type, out_type] = type_pairs.at(turn++);
      SCOPED_TRACE(turn);
      check({job_of({.type = type, .out_type = out_type}, true), m, m, 20, side, coin() ? 16 : 20,
             any_route()});
    }
  }
}

TEST_P(GramTest, EveryWayToNormalizeOnAnyPlan) {
  for (int i = 0; i < 180 && !HasFailure(); ++i) {
    const auto [type, out_type] = type_pairs.at(i % 11);
    const bool gram = i / 11 % 3 != 0;
    Job job = job_of(
        {.alpha = coin() ? 1 : 0.5, .beta = i % 7 == 0 ? 2 : 0, .type = type, .out_type = out_type},
        gram);
    job.normalize = static_cast<Normalize>(random_() % 4);
    job.standardize_features = gram && coin();
    if (gram && coin()) job.missing = 6;
    if (job.pairwise()) job.missing.reset();
    const Index m = from_1_to(40) + 4;
    SCOPED_TRACE(i);
    check({job, m, gram ? m : from_1_to(40), from_1_to(40) + 8, 16 * from_1_to(3),
           16 * from_1_to(3), job.gram ? any_route() : static_cast<Route>(coin())});
  }
}

// On a GPU, their products are scaled afterwards.
TEST_P(GramTest, CosinesOfNarrowTypesOnAnyPlan) {
  for (int i = 0; i < 30 && !HasFailure(); ++i) {
    const auto [type, out_type] = type_pairs.at(std::array{2, 3, 4, 5, 10}.at(i % 5));
    const bool gram = coin();
    const Job job = job_of({.alpha = i % 4 == 0 ? 0.5 : 1,
                            .beta = i % 7 == 0 ? 2 : 0,
                            .type = type,
                            .out_type = i % 3 == 0 ? Type::f32 : out_type},
                           gram, Normalize::cosine);
    const Index m = from_1_to(i < 5 ? 400 : 60);
    SCOPED_TRACE(i);
    check({job, m, gram ? m : from_1_to(60), from_1_to(60) + 64, i < 5 ? 400 : 16 * from_1_to(3),
           16 * from_1_to(9), any_route()});
  }
}

TEST_P(GramTest, LongLinesAreMeasuredByManyThreads) {
  for (int i = 0; i < 8; ++i) {
    const bool features = i % 2 == 0;
    const Index m = features ? 600 : 3;
    SCOPED_TRACE(i);
    check({job_of({}, true, features ? Normalize::none : Normalize::correlation, features), m, m,
           features ? 2 : 20011, 608, 20016, Route::on_device});
  }
}

TEST_P(GramTest, TallFeaturesAreMeasuredInParts) {
  for (int i = 0; i < 4; ++i) {
    Job job = job_of({.type = i < 2 ? Type::f32 : Type::i8}, true, Normalize::none, true);
    if (i % 2 == 0) job.missing = 6;
    check({job, 1100, 1100, 3, 1104, 16, Route::on_device});
  }
}

TEST_P(GramTest, VectorsOfZeroNormAreNamedOnceOnAnyPlan) {
  Rows a = drawn(40, 30, Type::f32);
  std::ranges::fill(a[17], 0);
  std::ranges::fill(a[33], 5);
  for (const Index depth : {16, 32}) {
    Case spec{job_of({}, true, Normalize::cosine), 40, 40, 30, 16, depth};
    EXPECT_EQ(check(spec, a), "row 17 of A is zero, so its cosines are NaN\n");
    spec.job.normalize = Normalize::correlation;
    EXPECT_EQ(check(spec, a), "rows 17, 33 of A are constant, so their correlations are NaN\n");
  }
}

// Each type's subnormals, its largest values, whose differences overflow, and some between.
TEST_P(GramTest, NormsHoldAtAnyScale) {
  const std::vector<std::pair<Type, std::vector<int>>> scales{
      {Type::f64, {-1074, -1030, -664, -402, 398, 664, 1021}},
      {Type::c128, {-1074, -664, 664, 1021}},
      {Type::f32, {-149, 125}},
      {Type::c64, {-149, 125}},
      {Type::bf16, {-133, 125}}};
  for (const auto& [type, exponents] : scales) {
    for (int i = 0; i < 6 * std::ssize(exponents) && !HasFailure(); ++i) {
      const bool features = i % 3 == 2;
      const bool mixed = i % 6 >= 3;
      Rows a = drawn(20, 70, type);
      for (std::size_t row = 0; row < a.size(); ++row) {
        for (std::size_t col = 0; col < a[row].size(); ++col) {
          // If mixed, the scale changes from line to line, and along the first.
          const std::size_t line = features ? col : row;
          const std::size_t turn = line > 0 ? line : (row + col) / 16;
          a[row][col] *=
              std::ldexp(1.0L, exponents[(i / 6 + (mixed ? turn : 0)) % exponents.size()]);
        }
      }
      const bool gram = features || coin();
      SCOPED_TRACE(fmt::format("{} {}", name(type), i));
      check({job_of({.type = type, .out_type = rescaled_type(type)}, gram,
                    features     ? Normalize::none
                    : i % 3 == 0 ? Normalize::cosine
                                 : Normalize::correlation,
                    features),
             20, 20, 70, 16 * from_1_to(2), coin() ? 16 : 80, any_route()},
            a);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, GramTest, testing::Values("cpu", "simulated", "gpu"),
                         [](const auto& test) { return test.param; });

Job generated_gram(Index m, Index k) {
  const SourcePtr a = generated_source({}, m, k);
  return {{.a = a, .b = transposed_source(a)}, true};
}

Plan planned(const Job& job, const DeviceInfo& device, Index budget) {
  Workload work = workload_of(job, {}, device);
  if (device.gpu >= 0) work.a.route = work.b.route = work.c.route = Route::in_place;
  return make_plan(work, speeds_of(device, job.product_type()), budget,
                   [](const Plan&) { return 0; });
}

TEST(GramPlan, TakesLittleMoreThanHalfOfTheWork) {
  for (const auto& [capability, m] :
       {std::pair<int, Index>{80, 16384}, {80, 20001}, {80, 100000}, {90, 16384}, {90, 100000}}) {
    const DeviceInfo gpu{.name = {}, .gpu = 0, .capability = capability, .processors = 132};
    const Job job = generated_gram(m, 32768);
    const Plan plan = planned(job, gpu, Index{20} << 30);
    double flops = 0;
    char nowhere = 0;
    const auto view = [&](const Window& window) {
      return View{&nowhere, Type::f32, window.rows, window.cols};
    };
    for (auto step = plan.first_step(); step; step = plan.after(*step)) {
      for (const Problem& problem :
           products_of(plan, *step, {view(step->a), view(step->b), view(step->c), view(step->c)})) {
        // Only Hopper's kernels can be counted on to skip what is not needed.
        const bool halved = capability == 90 && problem.needed.triangle != Triangle::both;
        flops += problem.flops() / (halved ? 2 : 1);
      }
    }
    const double share = flops / (2.0 * m * m * 32768);
    EXPECT_GE(share, 0.5) << m << " on " << capability;
    EXPECT_LE(share, 0.54) << m << " on " << capability;
  }
}

TEST(GramPlan, FewRowsAreReadOnceInLittleMemoryEvenIfStandardized) {
  Job job = generated_gram(200, 50'000'000);
  job.standardize_features = true;
  const Plan plan = planned(job, {.name = {}, .processors = 4}, 2'000'000);
  EXPECT_EQ(plan.passes_over_a() + plan.passes_over_b(), 1);
  EXPECT_LE(plan.device_bytes(), 2'000'000);
}

}  // namespace
}  // namespace mm::test
