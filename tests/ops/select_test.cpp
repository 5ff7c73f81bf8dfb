// Whole top-k and threshold jobs on each device, in budgets that cut them up, and their check.
#include <fstream>
#include <random>
#include <sstream>
#include <tuple>

#include "core/convert.hpp"
#include "ops/multiply.hpp"
#include "ops/plugins.hpp"
#include "ops/select/collector.hpp"
#include "stream/device_test.hpp"
#include "stream/execute/products.hpp"
#include "stream/scratch.hpp"
#include "stream/sized.hpp"
#include "stream/thrown.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

struct Entry {
  Index row;
  Index col;
  double value;
  bool operator==(const Entry&) const = default;
};
using List = std::vector<Entry>;

// Small integers, so that every sum is exact and many are equal.
struct Example {
  Example(Index m, Index n, Index k, bool gram = false) : a(m * k), b(n * k) {
    std::mt19937 random(m);
    for (auto* matrix : {&a, &b}) {
      for (float& x : *matrix) x = static_cast<float>(random() % 7) - 3;
    }
    if (gram) b = a;
    job.a = memory_source(View::row_major(a.data(), Type::f32, m, k, k));
    job.b = memory_source(View::row_major((gram ? a : b).data(), Type::f32, n, k, k).transposed());
    job.gram = gram;
  }

  [[nodiscard]] List expected() const {
    const Index k = job.k();
    const double sign = job.measures_distances() ? -1 : 1;
    const auto rank = [&](const Entry& x) {
      return job.absolute ? std::abs(x.value) : sign * x.value;
    };
    const auto term = [&](double x, double y) { return sign < 0 ? (x - y) * (x - y) : x * y; };
    List all;
    for (Index i = 0; i < job.m(); ++i) {
      List row;
      for (Index j = job.gram && job.threshold ? i : 0; j < job.n(); ++j) {
        Entry entry{i, j, 0};
        for (Index l = 0; l < k; ++l) entry.value += term(a[i * k + l], b[j * k + l]);
        if ((job.gram && i == j) || (job.threshold && rank(entry) < sign * *job.threshold))
          continue;
        row.push_back(entry);
      }
      if (job.top_k > 0) {
        std::ranges::stable_sort(row, std::greater(), rank);
        row.resize(std::min(std::ssize(row), job.top_k));
      }
      all.insert(all.end(), row.begin(), row.end());
    }
    return all;
  }

  std::vector<float> a;
  std::vector<float> b;
  Job job;
};

SinkPtr into(List& list) {
  return callback_sink([&list](const Entries& entries) {
    for (Index i = 0; i < entries.count; ++i) {
      list.push_back(
          {entries.rows[i], entries.cols[i], static_cast<const float*>(entries.values)[i]});
    }
  });
}

std::string load(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

// The workload of a plan that run() is to complete.
const Workload unset = sized(0, 0, 0);

class SelectTest : public DeviceTest {
 protected:
  // With a plan of its own, and by default slots of 16 picks. The collector has `spare` beyond its
  // least.
  void run(const Job& job, const Sink& sink, Plan plan, std::uint64_t spare = 0,
           std::int64_t slot_bytes = 256) {
    plan.work = workload_of(job, sink.info(), device_->info());
    if (sink.info().top_k) plan.work.c.route = Route::on_device;
    if (plan.work.upper()) plan.block_cols = plan.block_rows;
    plan.workspace_bytes = workspace_wanted(plan, *device_);
    const HostDemand memory = collector_memory(job, sink.info(), false);
    const Schedule schedule{plan, {}, std::min(memory.least + spare, memory.wanted)};
    Collector collector(job, sink, schedule, false, [] {});
    execute(plan, {{2, slot_bytes}, {1, slot_bytes}}, *device_, sink.info(), collector, Progress());
  }

  // Budgets that leave this much for the device's buffers.
  [[nodiscard]] Settings tight(std::uint64_t bytes) const {
    if (GetParam() != "cpu") return {.gpu_memory = bytes, .checkpoint_seconds = 0};
    return {.host_memory = bytes + 400'000, .checkpoint_seconds = 0};
  }
};

TEST_P(SelectTest, EveryCutGivesTheSameEntriesInTheSameOrder) {
  for (const bool gram : {false, true}) {
    Example product(45, gram ? 45 : 70, 9, gram);
    Job& job = product.job;
    for (const Index top_k : {0, 1, 7, 100}) {
      for (const bool absolute : {false, true}) {
        job.top_k = top_k;
        job.absolute = absolute;
        job.threshold = top_k == 0 ? std::optional(absolute ? 1 : 11.5) : std::nullopt;
        const List expected = product.expected();
        for (const Plan& plan : {Plan{unset, 45, 70, 9}, Plan{unset, 8, 13, 9, true, 2},
                                 Plan{unset, 20, 33, 4, true, 1}, Plan{unset, 7, 70, 5, true, 2}}) {
          List got;
          run(job, *into(got), plan, absolute ? 3000 : 1 << 30);
          EXPECT_TRUE(got == expected) << "top " << top_k << " in rows of " << plan.block_rows;
        }
      }
    }
  }
}

TEST_P(SelectTest, EveryCutGivesTheSameNearestNeighbours) {
  for (const bool gram : {false, true}) {
    Example product(45, gram ? 45 : 70, 9, gram);
    Job& job = product.job;
    job.metric = Metric::sqeuclidean;
    for (const Index top_k : {0, 1, 7, 100}) {
      job.top_k = top_k;
      job.threshold = top_k == 0 ? std::optional(40) : std::nullopt;
      const List expected = product.expected();
      EXPECT_GE(expected.size(), 45);
      for (const Plan& plan : {Plan{unset, 45, 70, 9}, Plan{unset, 8, 13, 9, true, 2},
                               Plan{unset, 20, 33, 4, true, 1}}) {
        List got;
        run(job, *into(got), plan);
        EXPECT_TRUE(got == expected) << "top " << top_k << " in rows of " << plan.block_rows;
      }
    }
  }
}

// Strict products ignore filters. Late columns that ascend overflow the lists, and one with a
// single entry is mended.
TEST_P(SelectTest, AFilterHidesNoEntry) {
  if (GetParam() != "gpu") GTEST_SKIP() << "only a GPU has filters";
  for (const auto& [type, k] : {std::pair{Type::f32, 200}, {Type::f16, 200}, {Type::bf16, 100}}) {
    for (const bool gram : {false, true}) {
      Example product(gram ? 6202 : 2100, 6202, k, gram);
      float* const columns = (gram ? product.a : product.b).data();
      for (Index j = 0; j < 600; ++j) columns[(5000 + j) * k] = static_cast<float>(j) / 4;
      std::fill_n(columns + Index{4000} * k, k, 0.0F);
      columns[Index{4000} * k + 1] = 256;
      Job& job = product.job;
      job.type = type;
      job.alpha = gram ? 1 : -2;
      for (const Index top_k : {0, 3, 20}) {
        job.top_k = top_k;
        job.absolute = (top_k == 0) == gram;
        job.threshold = top_k == 0 ? std::optional(gram ? 700.0 : 1400.0) : std::nullopt;
        List lists[2];
        for (List& list : lists) {
          job.precision = &list == lists ? Precision::strict : Precision::automatic;
          run(job, *into(list), {unset, 3072, 3072, k, true, 2}, 1 << 30, 1 << 20);
        }
        EXPECT_GT(lists[0].size(), 100U);
        EXPECT_TRUE(lists[0] == lists[1]) << name(type) << ", top " << top_k << ", gram " << gram;
      }
    }
  }
}

// An H100 gives each type's block to a different kernel with a filter. It is little work, so that
// compute-sanitizer can follow it.
TEST_P(SelectTest, AFewFilteredBlocksMatchAPlainLoop) {
  if (GetParam() != "gpu") GTEST_SKIP() << "only a GPU has filters";
  for (const auto& [type, k, top_k] :
       {std::tuple{Type::f32, 200, 0}, {Type::f16, 136, 0}, {Type::bf16, 40, 3}}) {
    // A row's best k have no cutoff until its second block.
    Example product(1400, top_k == 0 ? 3072 : 6144, k);
    Job& job = product.job;
    job.type = type;
    job.top_k = top_k;
    job.threshold = top_k == 0 ? std::optional(160.0) : std::nullopt;
    List got;
    run(job, *into(got), {unset, 1400, 3072, k, true, 2}, 1 << 30, 1 << 20);
    EXPECT_GT(got.size(), 100U);
    EXPECT_TRUE(got == product.expected()) << name(type);
  }
}

TEST_P(SelectTest, TheDeviceFillsMatricesInItsOwnMemory) {
  Example product(45, 3, 9);
  product.job.top_k = 4;
  product.job.value_type = Type::f16;
  const Buffer memory = device_->allocate(4096);
  const Buffer host = device_->allocate_staging(4096);
  const auto views = [](void* base) {
    return SinkInfo::TopK{View::row_major(base, Type::f16, 4, 45, 45).transposed(),
                          View::row_major(static_cast<char*>(base) + 1024, Type::i64, 45, 4, 5)};
  };
  const auto [values, indices] = views(memory.get());
  for (const Metric metric : {Metric::none, Metric::sqeuclidean}) {
    product.job.metric = metric;
    run(product.job, *top_k_sink(values, indices), {unset, 8, 2, 9, true, 2});
    const auto queue = device_->make_queue();
    queue->copy(View::row_major(host.get(), Type::i8, 1, 4096, 4096),
                View::row_major(memory.get(), Type::i8, 1, 4096, 4096));
    queue->record()->synchronize();

    List got;
    for (Index i = 0; i < 45 * 4; ++i) {
      Entry entry{i / 4, 0, 0};
      const SinkInfo::TopK held = views(host.get());
      convert({&entry.col, Type::i64, 1, 1}, held.indices.block(i / 4, i % 4, 1, 1));
      convert({&entry.value, Type::f64, 1, 1}, held.values.block(i / 4, i % 4, 1, 1));
      if (i % 4 < 3) got.push_back(entry);
      EXPECT_EQ(entry.col == -1 && std::isnan(entry.value), i % 4 == 3);
    }
    EXPECT_TRUE(got == product.expected());
  }
}

TEST_P(SelectTest, NearlyEverythingMatchesInsideTheBudgets) {
  Example product(300, 400, 5);
  product.job.threshold = -20;
  List got;
  Settings settings = tight(150'000);
  settings.host_memory = 550'000;
  const Outcome outcome = multiply(product.job, *into(got), *device_, settings, Progress());
  EXPECT_TRUE(got == product.expected());
  EXPECT_EQ(outcome.selected, std::ssize(got));
  EXPECT_GT(got.size() * sizeof(Pick), 3 * settings.host_memory);
  EXPECT_LE(outcome.host_bytes_peak, settings.host_memory);
  EXPECT_LE(outcome.gpu_bytes_peak, settings.gpu_memory);
}

TEST_P(SelectTest, ACancelledJobContinuesToTheSameBytes) {
  const ScratchDirectory directory;
  for (const bool gram : {false, true}) {
    for (const Index top_k : {0, 3}) {
      Job job{{.a = open_source("normal:700x20", 1)}, gram};
      job.top_k = top_k;
      job.b = gram ? transposed_source(job.a) : open_source("normal:20x500", 2);
      if (top_k == 0) job.threshold = 3;
      Settings settings = tight(150'000);
      const auto go = [&](const std::string& name, double until) {
        return multiply(
            job, *file_sink(directory / name), *device_, settings,
            Progress([=](double fraction, double, double) { return fraction >= until; }));
      };
      const Outcome unbroken = go("unbroken.npz", 2);
      for (const double until : {0.4, 0.75}) {
        EXPECT_TRUE(throws(MATMILL_CANCELLED, "cancelled", [&] { go("c.npz", until); }));
      }
      job.absolute = true;
      EXPECT_TRUE(throws(MATMILL_INVALID_ARGUMENT, "by magnitude", [&] { go("c.npz", 2); }));
      job.absolute = false;

      settings.verify = true;
      settings.host_memory = 0;
      const Outcome continued = go("c.npz", 2);
      EXPECT_GT(continued.blocks_resumed, unbroken.blocks / 2);
      EXPECT_LT(continued.blocks_resumed, unbroken.blocks);
      EXPECT_EQ(continued.selected, unbroken.selected);
      EXPECT_TRUE(load(directory / "c.npz") == load(directory / "unbroken.npz"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, SelectTest, testing::Values("cpu", "simulated", "gpu"),
                         [](const auto& test) { return test.param; });

TEST(Select, DamageToAnUnfinishedResultIsFound) {
  const ScratchDirectory directory;
  const std::string partial = directory / "c.csv.partial";
  Job job{{open_source("normal:300x20", 1), open_source("normal:20x300", 2)}};
  job.top_k = 2;
  const auto go = [&](bool verify, double until) {
    multiply(job, *file_sink(directory / "c.csv"), *open_cpu(),
             {.host_memory = verify ? 0U : 500'000, .verify = verify},
             Progress([=](double fraction, double, double) { return fraction >= until; }));
  };
  const auto stop = [&] { EXPECT_TRUE(throws(MATMILL_CANCELLED, "", [&] { go(false, 0.8); })); };
  // Overwrites a word of the first pick, which lies where the first strip's one extent says.
  const auto spoil = [&](Index word, Index bits) {
    std::fstream file(partial, std::ios::in | std::ios::out | std::ios::binary);
    Index offset = 0;
    for (int hop = 0; hop < 2; ++hop) file.seekg(offset).read(reinterpret_cast<char*>(&offset), 8);
    file.seekp(offset + 8 * word).write(reinterpret_cast<const char*>(&bits), 8);
  };

  stop();
  spoil(1, make_pick(0, 99.0).bits);
  EXPECT_TRUE(throws(MATMILL_VERIFICATION_FAILED, "row 0 has 99 in", [&] { go(true, 2); }));
  EXPECT_TRUE(directory.empty());
  stop();
  spoil(0, 300);
  EXPECT_TRUE(throws(MATMILL_INVALID_ARGUMENT, "is damaged", [&] { go(false, 2); }));
  stop();
  std::filesystem::resize_file(partial, 200);
  EXPECT_TRUE(throws(MATMILL_INVALID_ARGUMENT, "is damaged", [&] { go(false, 2); }));
}

double check(const Job& job, const List& entries, bool ample = true, double work = 1e12) {
  const HostDemand memory = row_check_memory(job);
  RowCheck checker(
      job, static_cast<Index>(ample ? memory.wanted : memory.least), [] {}, work);
  for (const Entry& x : entries) checker.observe(x.row, x.col, make_pick(x.col, x.value));
  return checker.finish([](double) {});
}

TEST(Select, TheCheckFindsEachKindOfFault) {
  Example product(200, 200, 300, true);
  Job& job = product.job;
  const auto fails = [&](std::string_view text, const std::function<void(List&)>& spoil) {
    List entries = product.expected();
    spoil(entries);
    return throws(MATMILL_VERIFICATION_FAILED, text, [&] { check(job, entries); });
  };

  job.top_k = 6;
  const Entry sixth = product.expected().back();
  job.top_k = 5;
  const double detectable = check(job, product.expected());
  EXPECT_GT(detectable, 0);
  EXPECT_LT(detectable, 0.1);
  EXPECT_TRUE(fails("row 0 has", [&](List& x) { x[0].value += detectable; }));
  EXPECT_TRUE(fails("row 199 lacks", [&](List& x) { x.erase(x.end() - 5), x.push_back(sixth); }));
  EXPECT_TRUE(fails("row 199 lacks", [](List& x) { x.back().col = -1; }));
  EXPECT_TRUE(fails("twice", [](List& x) { x[1].col = x[0].col, x[0].value += 1; }));
  for (const Index row : {7, 95, 96, 150}) {
    EXPECT_TRUE(fails(fmt::format("row {} has", row), [&](List& x) { x[5 * row].value += 1; }));
  }
  EXPECT_TRUE(fails("row 7 has column", [](List& x) { std::swap(x[35], x[36]); }));
  EXPECT_TRUE(fails("row 7 has nan", [](List& x) { x[35].value = NAN; }));
  EXPECT_TRUE(fails("in column 7, which cannot", [](List& x) { x[35].col = 7; }));

  job.top_k = 0;
  job.threshold = 60.5;
  check(job, product.expected());
  EXPECT_TRUE(fails("row 0 lacks", [](List& x) { x.erase(x.begin()); }));
  EXPECT_TRUE(fails("cannot be selected", [](List& x) { x.back().value = 60; }));
  EXPECT_TRUE(fails("cannot be selected", [](List& x) { std::swap(x[9].row, x[9].col); }));
}

TEST(Select, APlanAsksForTheWorkspaceOfItsFilteredProducts) {
  Example product(300, 400, 128);
  Job& job = product.job;
  job.top_k = 3;
  SimulatedDevice device;
  device.filtered_workspace = 1 << 20;
  const auto wanted_on = [&](int capability) {
    const DeviceInfo gpu{.name = {}, .gpu = 0, .capability = capability, .processors = 132};
    List list;
    return workspace_wanted({workload_of(job, into(list)->info(), gpu), 300, 200, 128}, device);
  };
  EXPECT_EQ(wanted_on(90) - wanted_on(80), 1 << 20);
}

TEST(Select, InItsLeastMemoryTheCheckCoversAllOfALongRow) {
  Example product(2, 2000, 4);
  product.job.threshold = -5.5;
  const List entries = product.expected();
  EXPECT_LT(check(product.job, entries, false), 0.1);
  for (const std::size_t at : {0, 511, 512, 513, 1500, 2500}) {
    List fewer = entries;
    fewer.erase(fewer.begin() + static_cast<Index>(at));
    EXPECT_TRUE(throws(MATMILL_VERIFICATION_FAILED,
                       fmt::format("lacks column {},", entries[at].col),
                       [&] { check(product.job, fewer, false); }));
  }
}

TEST(Select, ASampleOfTheRowsGivesNoThreshold) {
  Example product(1000, 20, 4);
  product.job.top_k = 1;
  List entries = product.expected();
  EXPECT_EQ(check(product.job, entries, true, 0), INFINITY);
  entries.back().value += 1;
  EXPECT_TRUE(throws(MATMILL_VERIFICATION_FAILED, "row 999 has",
                     [&] { check(product.job, entries, true, 0); }));
}

TEST(Select, TheCheckCoversEntriesThatAreOrMayBeInfinite) {
  Example product(1, 3, 1);
  product.job.top_k = 2;
  product.a[0] = 2;
  std::ranges::copy(std::array{INFINITY, 3e38F, 1.0F}, product.b.begin());
  EXPECT_LT(check(product.job, {{0, 0, INFINITY}, {0, 1, INFINITY}}), 0.1);
  const auto fails = [&](std::string_view text, const List& entries) {
    return throws(MATMILL_VERIFICATION_FAILED, text, [&] { check(product.job, entries); });
  };
  EXPECT_TRUE(fails("lacks column 0", {{0, 1, INFINITY}, {0, 2, 2}}));
  EXPECT_TRUE(fails("lacks column 1", {{0, 0, INFINITY}, {0, 2, 2}}));
  EXPECT_TRUE(fails("has 5 in column 1", {{0, 0, INFINITY}, {0, 1, 5}}));
  EXPECT_TRUE(fails("has -inf in column 1", {{0, 0, INFINITY}, {0, 1, -INFINITY}}));
}

}  // namespace
}  // namespace mm::test
