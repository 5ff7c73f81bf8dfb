// Each workload has the structure that it is named for.
#include "bench/data/workloads.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "bench/data/dense.hpp"
#include "bench/gemm/case.hpp"
#include "core/error.hpp"

namespace mm::bench {
namespace {

using Index = std::int64_t;

struct Made {
  Made(std::string_view name, Index m, Index n, Index k)
      : a(m, k, [](Index, Index) { return -7.0; }), b(k, n, [](Index, Index) { return -7.0; }) {
    data_named(name)(View::row_major(&a(0, 0), Type::f64, m, k, k),
                     View::row_major(&b(0, 0), Type::f64, k, n, n));
  }

  [[nodiscard]] double product(Index row, Index col) const {
    double sum = 0;
    for (Index p = 0; p < a.cols; ++p) sum += a(row, p) * b(p, col);
    return sum;
  }

  [[nodiscard]] double row_sum(Index row) const {
    double sum = 0;
    for (Index p = 0; p < a.cols; ++p) sum += a(row, p);
    return sum;
  }

  Dense a;
  Dense b;
};

TEST(Workloads, GiveTheSameEntriesInAnyLayoutAndShape) {
  for (const auto& [m, n, k] : {std::array<Index, 3>{1, 1, 1}, {40, 7, 19}, {5, 33, 70}}) {
    for (const Workload& workload : workloads().subspan(1)) {
      const Made rows(workload.name, m, n, k);
      std::vector<float> a(m * k);
      std::vector<float> b(k * n);
      workload.fill(View::row_major(a.data(), Type::f32, k, m, m).transposed(),
                    View::row_major(b.data(), Type::f32, n, k, k).transposed());
      Index not_finite = 0;
      const auto expect = [&](float found, double wide) {
        not_finite += std::isfinite(found) ? 0 : 1;
        EXPECT_TRUE(std::isnan(wide) || found == static_cast<float>(wide)) << workload.name;
      };
      for (Index i = 0; i < m * k; ++i) expect(a[i], rows.a(i % m, i / m));
      for (Index i = 0; i < k * n; ++i) expect(b[i], rows.b(i % k, i / k));
      EXPECT_EQ(not_finite, workload.name == "one-nan" || workload.name == "one-inf")
          << workload.name;
    }
  }
}

TEST(Workloads, OrthogonalGivesTheIdentityFromDenseFactors) {
  constexpr Index side = 201;
  const Made made("orthogonal", side, side, side);
  double fourth_moment = 0;
  for (Index i = 0; i < side * side; ++i) {
    ASSERT_NEAR(made.product(i / side, i % side), i / side == i % side, 1e-14);
    fourth_moment += std::pow(made.a(i / side, i % side), 4);
  }
  EXPECT_NEAR(fourth_moment, 3, 0.2);  // As for normal entries.
}

TEST(Workloads, CholeskyFactorsItsMatrix) {
  constexpr Index side = 75;
  const auto entry = [](Index i, Index j) {
    return std::exp(-static_cast<double>(std::abs(i - j)) / 9);
  };
  const Dense factor = cholesky(Dense(side, side, entry));
  for (Index i = 0; i < side * side; ++i) {
    double sum = 0;
    for (Index p = 0; p < side; ++p) sum += factor(i / side, p) * factor(i % side, p);
    ASSERT_NEAR(sum, entry(i / side, i % side), 1e-14);
  }
}

TEST(Workloads, RowsHaveTheirSums) {
  constexpr Index side = 1500;
  const Made softmax("softmax", 20, 1, side);
  const Made markov("markov", 20, 1, side);
  const Made centred("centred-log-counts", 20, 300, side);
  const Made one_hot("one-hot", 20, 1, side);
  double labels = 0;
  for (Index row = 0; row < 20; ++row) {
    EXPECT_NEAR(softmax.row_sum(row), 1, 1e-13);
    EXPECT_NEAR(markov.row_sum(row), 1, 1e-13);
    EXPECT_NEAR(centred.row_sum(row), 0, 1e-9);
    labels += one_hot.row_sum(row);
  }
  EXPECT_EQ(labels, side);
}

TEST(Workloads, ThoseFromSquareMatricesRefuseHugeSizes) {
  EXPECT_THROW(Made("orthogonal", 1, 1, 16385), Error);
  EXPECT_THROW(Made("markovv", 1, 1, 1), Error);
}

}  // namespace
}  // namespace mm::bench
