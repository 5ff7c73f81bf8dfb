// Whole matrices of distances. Python's tests compare them with SciPy's.
#include "core/convert.hpp"
#include "ops/any_plan_test.hpp"

namespace mm::test {
namespace {

class DistanceTest : public AnyPlanTest {
 protected:
  // Each row is one of three points, or very near one, or is anywhere.
  std::vector<double> points(Index rows, Index k, double origin) {
    std::vector<double> values(rows * k);
    std::normal_distribution<double> normal;
    for (Index i = 0; i < rows; ++i) {
      const double spread = std::array{0.0, 1e-3, 5.0}.at(random_() % 3);
      for (Index l = 0; l < k; ++l) {
        values[i * k + l] =
            origin + static_cast<double>((i % 3 + 1) * l % 17) + spread * normal(random_);
      }
    }
    return values;
  }

  // The values become those that the source holds.
  SourcePtr source_of(std::vector<double>& values, Type type, Index k) {
    const View given = View::row_major(values.data(), Type::f64, std::ssize(values) / k, k, k);
    const View held = matrix(type, given.rows, k);
    if (type == Type::i8) std::ranges::for_each(values, [](double& x) { x = std::round(x); });
    convert(held, given);
    convert(given, held);
    return memory_source(held);
  }

  void check_drawn(Type type, bool gram, Metric metric, Index most) {
    const Index k = from_1_to(70);
    const double origin = size_of(type) >= 4 && coin() ? 1e4 : 0;
    std::vector<double> a = points(from_1_to(most), k, origin);
    Job job = gram_of(source_of(a, type, k), rescaled_type(type));
    std::vector<double> b = gram ? a : points(from_1_to(most), k, origin);
    if (!gram) job.b = transposed_source(source_of(b, type, k));
    job.gram = gram;
    job.metric = metric;
    check(job, most > 50 ? 640 : 16 * from_1_to(4), 16 * from_1_to(5));

    std::vector<double> found(job.m() * job.n());
    convert(View::row_major(found.data(), Type::f64, job.m(), job.n(), job.n()), result_);
    for (Index at = 0; at < std::ssize(found); ++at) {
      long double square = 0;
      for (Index l = 0; l < k; ++l) {
        const long double difference = a[at / job.n() * k + l] - b[at % job.n() * k + l];
        square += difference * difference;
      }
      const auto exact =
          static_cast<double>(metric == Metric::euclidean ? std::sqrt(square) : square);
      ASSERT_NEAR(found[at], exact, exact * (type == Type::f64 ? 1e-14 : 1e-5)) << at;
    }
  }
};

TEST_P(DistanceTest, InAnyTypeOrderAndPlan) {
  for (const Type type : {Type::f64, Type::f32, Type::f16, Type::bf16, Type::i8}) {
    for (int i = 0; i < 8 && !HasFailure(); ++i) {
      SCOPED_TRACE(fmt::format("{} {}", name(type), i));
      check_drawn(type, i % 2 == 0, i % 4 < 2 ? Metric::euclidean : Metric::sqeuclidean, 50);
    }
  }
}

TEST_P(DistanceTest, InWideBlocks) {
  for (int i = 0; i < 6 && !HasFailure(); ++i) check_drawn(Type::f32, true, Metric::euclidean, 900);
}

INSTANTIATE_TEST_SUITE_P(, DistanceTest, testing::Values("cpu", "simulated", "gpu"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace mm::test
