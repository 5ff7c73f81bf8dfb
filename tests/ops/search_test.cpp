// A search keeps what a sort of exact scores would, on data that its screen finds hard.
#include <random>

#include "core/convert.hpp"
#include "ops/plugins.hpp"
#include "ops/select/collector.hpp"
#include "stream/device_test.hpp"
#include "stream/execute/executor.hpp"
#include "stream/plan/staging.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

enum class Data { normal, far, clusters, tight, ties, ascending, mixed_sizes, strays };
constexpr std::array all_data{Data::normal, Data::far,       Data::clusters,    Data::tight,
                              Data::ties,   Data::ascending, Data::mixed_sizes, Data::strays};

struct Case {
  Type type;
  Data data;
  int measure;  // A product, a cosine, a distance, or its square.
  Index m;      // If 0, it is a Gram matrix.
  Index n;
  Index length;
  Index top_k;
  Index block_rows = 0;  // If 0, all.
  Index block_cols = 0;
};

struct Vectors {
  std::vector<double> values;
  std::vector<char> bytes;
  View view;
};

class SearchTest : public DeviceTest {
 protected:
  Index from_1_to(Index most) { return static_cast<Index>(random_() % most) + 1; }

  double entry(const Case& of, Index i, Index l) {
    const double noise = normal_(random_);
    const bool wide = of.type == Type::f32 || of.type == Type::bf16;
    switch (of.data) {
      case Data::far: return noise + (of.type == Type::f32 ? 1e4 : 10);
      case Data::clusters: return static_cast<double>((i % 3 + 1) * l % 7) + 1e-2 * noise;
      case Data::tight: return static_cast<double>(1 + l % 7) * (1 + 1e-3 * noise);
      case Data::ties: return noise > 1.5 ? 1 : 0;
      case Data::ascending: return 0.1 * noise + static_cast<double>(i % 9973) / 1000;
      case Data::mixed_sizes:
        return std::ldexp(noise, static_cast<int>(i % 11 - 8) * (wide ? 4 : 1));
      case Data::strays:
        if (i % 53 == 1) return 0;
        if (i % 53 == 2 && l == 1 && of.type != Type::i8) return NAN;
        if (i % 53 == 3 && l == 0 && (wide || of.type == Type::f16)) return INFINITY;
        if (i % 53 == 4 && wide) return noise * 1e-25;
        return i % 53 == 5 && wide && of.measure != 0 ? noise * 1e25 : noise;
      default: return noise;
    }
  }

  // The values are those that the type holds. Every seventh vector is one of `others`.
  Vectors vectors(const Case& of, Index count, const Vectors* others = nullptr) {
    const Index d = of.length;
    Vectors made{
        std::vector<double>(count * d), std::vector<char>(count * d * size_of(of.type)), {}};
    for (Index at = 0; at < count * d; ++at) {
      const double x = entry(of, at / d, at % d);
      made.values[at] = of.type == Type::i8 ? std::clamp(std::round(9 * x), -128.0, 127.0) : x;
      if (others != nullptr && at / d % 7 == 0)
        made.values[at] = others->values[at / d * 13 % others->view.rows * d + at % d];
    }
    made.view = random_() % 4 == 0
                    ? View::row_major(made.bytes.data(), of.type, d, count, count).transposed()
                    : View::row_major(made.bytes.data(), of.type, count, d, d);
    const View wide = View::row_major(made.values.data(), Type::f64, count, d, d);
    convert(made.view, wide);
    convert(wide, made.view);
    return made;
  }

  struct Exact {
    double rank;  // The larger the better.
    double tolerance;
  };

  static Exact exact(int measure, const double* x, const double* y, Index length) {
    double xy = 0, xx = 0, yy = 0, sizes = 0, apart = 0;
    for (Index l = 0; l < length; ++l) {
      xy += x[l] * y[l];
      xx += x[l] * x[l];
      yy += y[l] * y[l];
      sizes += std::abs(x[l] * y[l]);
      apart += (x[l] - y[l]) * (x[l] - y[l]);
    }
    const double unit = (static_cast<double>(length) / 16 + 8) * 0x1p-24;
    if (measure == 0) return {static_cast<float>(xy), std::isinf(xy) ? 0 : unit * sizes + 1e-40};
    if (measure == 1) return {xy / std::sqrt(xx * yy), apart == 0 ? 0 : 2 * unit};
    const double distance = static_cast<float>(measure == 2 ? std::sqrt(apart) : apart);
    return {-distance, std::isinf(distance) || apart == 0 ? 0 : unit * distance + 1e-44};
  }

  // Returns what the search found.
  std::pair<std::vector<float>, std::vector<Index>> check(const Case& of) {
    SCOPED_TRACE(fmt::format("{}, data {}, measure {}, top {} of {} x {} x {} in {} x {}",
                             name(of.type), static_cast<int>(of.data), of.measure, of.top_k, of.m,
                             of.n, of.length, of.block_rows, of.block_cols));
    const Vectors corpus = vectors(of, of.n);
    const Vectors own = vectors(of, of.m, &corpus);
    const Vectors& queries = of.m > 0 ? own : corpus;
    const Index m = queries.view.rows;
    Job job{{.a = memory_source(queries.view),
             .b = memory_source(corpus.view.transposed()),
             .type = of.type},
            of.m == 0};
    job.top_k = of.top_k;
    job.normalize = of.measure == 1 ? Normalize::cosine : Normalize::none;
    job.metric = static_cast<Metric>(std::max(of.measure - 1, 0));

    std::vector<float> values(m * of.top_k);
    std::vector<Index> indices(m * of.top_k);
    const SinkPtr sink =
        top_k_sink(View::row_major(values.data(), Type::f32, m, of.top_k, of.top_k),
                   View::row_major(indices.data(), Type::i64, m, of.top_k, of.top_k));
    const Plan plan{*workload_of(job, sink->info(), device_->info()).fused,
                    of.block_rows > 0 ? of.block_rows : m,
                    of.block_cols > 0 ? of.block_cols : of.n,
                    of.length,
                    true,
                    static_cast<int>(from_1_to(2))};
    const Schedule schedule{plan, {}, collector_memory(job, sink->info(), false).wanted};
    Collector collector(job, *sink, schedule, false, [] {});
    execute(plan, plan_staging(plan, 2, 1 << 24), *device_, sink->info(), collector, Progress());

    for (Index i = 0; i < m && !HasFailure(); i += i < 60 ? 1 : from_1_to(m / 20)) {
      std::vector<Exact> row(of.n);
      for (Index j = 0; j < of.n; ++j) {
        row[j] = exact(of.measure, &queries.values[i * of.length], &corpus.values[j * of.length],
                       of.length);
      }
      if (job.gram) row[i].rank = NAN;
      check_row(row, std::span(values).subspan(i * of.top_k, of.top_k), &indices[i * of.top_k],
                of.measure >= 2 ? -1 : 1, i);
    }
    return {values, indices};
  }

  // Each pick has its own score, they are in order, and no other entry is surely better.
  static void check_row(std::vector<Exact>& row, std::span<const float> values,
                        const Index* indices, double sign, Index i) {
    double last = INFINITY;
    Index last_index = -1;
    for (Index place = 0; place < std::ssize(values); ++place) {
      const Index j = indices[place];
      const double rank = j < 0 ? -INFINITY : sign * values[place];
      ASSERT_TRUE(j < 0 || rank < last || (rank == last && j > last_index)) << i << " " << place;
      last = rank;
      last_index = j < 0 ? INT64_MAX : j;
      if (j < 0) continue;
      ASSERT_TRUE(rank == row.at(j).rank || std::abs(rank - row[j].rank) <= row[j].tolerance)
          << i << " " << j << ": " << rank << " for " << row[j].rank;
      row[j].rank = NAN;
    }
    for (Index j = 0; j < std::ssize(row); ++j) {
      const double least = row[j].rank - row[j].tolerance;
      ASSERT_FALSE(least > last || (least == last && j < last_index))
          << i << " lacks " << j << ": " << row[j].rank << " against " << last;
    }
  }

  Case drawn(Index most_m, Index most_n, Index most_length, Index most_k) {
    constexpr std::array types{Type::f32, Type::f32, Type::f16, Type::bf16, Type::i8, Type::e4m3};
    const Type type = types.at(random_() % types.size());
    return {type,
            all_data.at(random_() % all_data.size()),
            static_cast<int>(type == Type::i8 ? from_1_to(3) : from_1_to(4) - 1),
            from_1_to(most_m),
            from_1_to(most_n),
            from_1_to(most_length) + 1,
            from_1_to(most_k)};
  }

  [[nodiscard]] bool on_gpu() const { return GetParam() == "gpu"; }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  std::normal_distribution<double> normal_;
};

// tests/gpu/sanitize.sh runs this one.
TEST_P(SearchTest, InEveryKernel) {
  for (const Type type : {Type::f32, Type::f16, Type::bf16, Type::i8}) {
    check({type, Data::strays, 2, 2, 700, 19, 5});
    check({type, Data::strays, 1, 70, 300, 72, 40});
    check({type, Data::normal, 3, 520, 150, 24, 1});
    check({type, Data::strays, 1, 520, 60, 24, 1});
    check({type, Data::normal, 2, 520, 200, 520, 2});
    for (const int measure : {1, 2}) check({type, Data::tight, measure, 5, 2500, 41, 3});
  }
  check({Type::f16, Data::ties, 0, 5, 3000, 8, 3});
}

TEST_P(SearchTest, OfAnyTypeDataAndCut) {
  for (int i = 0; i < (on_gpu() ? 250 : 25) && !HasFailure(); ++i) {
    Case of =
        drawn(i % 5 == 0               ? 4
              : i % 5 == 1 && on_gpu() ? 1500
                                       : 100,
              on_gpu() ? 6000 : 500, i % 4 == 0 ? (on_gpu() ? 700 : 200) : 40, i % 3 == 0 ? 1 : 70);
    if (i % 7 == 0) of.m = 0;
    if (i % 2 == 0) {
      of.block_rows = 16 * from_1_to(50);
      of.block_cols = 16 * from_1_to(on_gpu() ? 200 : 10);
    }
    check(of);
  }
}

// On a GPU, these queries are swept if the corpus is whole, and reranked if it comes in blocks.
TEST_P(SearchTest, HardQueriesGetTheSameBitsForAnyCut) {
  for (const Type type : {Type::f32, Type::f16, Type::bf16, Type::i8}) {
    for (int measure = type == Type::i8 ? 1 : 0; measure < 3; ++measure) {
      Case of = drawn(70, 1, on_gpu() ? 300 : 20, 40);
      of = {type, Data::tight, measure, of.m + 3, on_gpu() ? 9001 : 600, of.length, of.top_k};
      const std::pair before{random_, normal_};
      const auto whole = check(of);
      std::tie(random_, normal_) = before;
      of.block_cols = 512;
      EXPECT_EQ(check(of), whole);
    }
  }
}

TEST_P(SearchTest, InALargeCorpus) {
  if (!on_gpu()) GTEST_SKIP() << "only a GPU has bins";
  for (int i = 0; i < 40 && !HasFailure(); ++i) {
    Case of = drawn(i % 4 == 0 ? 3 : i % 4 == 1 ? 4000 : 20, 60'000, 24, i % 3 == 0 ? 4096 : 31);
    of.n += 60'000;
    if (i % 5 == 0) of.block_cols = 50'000;
    check(of);
  }
}

TEST_P(SearchTest, OfTheLongestVectors) {
  for (const Data data : {Data::normal, Data::far, Data::clusters}) {
    for (int measure = 0; measure < (on_gpu() ? 3 : 1); ++measure) {
      check({Type::f32, data, measure, 5, on_gpu() ? 400 : 20, 8192, 3});
      if (on_gpu()) check({Type::f16, data, measure, 5, 400, 8192, 3});
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, SearchTest, testing::Values("cpu", "simulated", "gpu"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace mm::test
