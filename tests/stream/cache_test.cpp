// RAM as a cache over disk: the same entries, and no more reading than was planned.
#include "stream/transfer/cache.hpp"

#include <unistd.h>

#include <random>

#include "io/scratch.hpp"
#include "ops/multiply.hpp"
#include "stream/counted_file.hpp"
#include "stream/simulated_device.hpp"
#include "stream/sized.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

TEST(Cache, RandomPlansGetTheSameEntriesWithinTheBudget) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto from_1_to = [&](Index most) { return static_cast<Index>(random() % most) + 1; };
  for (int i = 0; i < 400; ++i) {
    Workload work = sized(from_1_to(40), from_1_to(40), from_1_to(40));
    work.a = {.column_major = random() % 2 == 0, .from_disk = true};
    work.b = {.column_major = random() % 2 == 0, .from_disk = true};
    const bool ample = i % 2 == 0;
    work.cache_bytes = ample ? 4 * work.k * (work.m + work.n) : from_1_to(4000);
    if (i % 4 == 0) work.cache_bytes += 20'000'000;  // Enough to read ahead.
    const Plan plan{work, from_1_to(16), from_1_to(16), from_1_to(work.k), random() % 2 == 0};
    const Caching caching = caching_of(plan);
    ASSERT_LE(caching.bytes(), work.cache_bytes);

    const auto check = [&](Window Step::*panel, Index rows, Index cols, const Kept& kept) {
      const auto file = std::make_shared<CountedFile>(rows, cols, kept.column_major);
      const CountedFile plain(rows, cols, false);
      const SourcePtr cached = cached_source(file, Type::f32, kept);
      Window held;  // The device keeps the latest panel.
      for (auto step = plan.first_step(); step; step = plan.after(*step)) {
        const Window& window = (*step).*panel;
        if (std::exchange(held, window) == window) continue;
        ASSERT_EQ(read_window(*cached, window), read_window(plain, window)) << "case " << i;
      }
      ASSERT_LE(file->bytes_read, ample ? file->about.file_bytes : plain.bytes_read.load())
          << "case " << i;
      ASSERT_EQ(read_window(*cached, {0, 0, rows, cols}), read_window(plain, {0, 0, rows, cols}));
    };
    check(&Step::a, work.m, work.k, caching.a);
    check(&Step::b, work.k, work.n, caching.b);
  }
}

TEST(Cache, ARegionOfSeveralBandsIsReadOnce) {
  const auto file = std::make_shared<CountedFile>(1300, 1000, false);
  const SourcePtr cached = cached_source(file, Type::f32, {1300, 1000, false, 1200, 4'800'000});
  for (const Index col : {0, 990}) {
    const Window window{3, col, 1297, 10};
    EXPECT_EQ(read_window(*cached, window), read_window(CountedFile(1300, 1000, false), window));
  }
  EXPECT_EQ(file->bytes_read, 4'800'000 + 2 * 100 * 10 * 4);
}

TEST(Cache, TheNextStripIsReadUnasked) {
  Workload work = sized(30, 8, 20);
  work.a.from_disk = true;
  work.cache_bytes = 20'000'000;
  const Kept kept = caching_of({work, 10, 8, 5}).a;
  ASSERT_TRUE(kept.ahead);
  const auto file = std::make_shared<CountedFile>(30, 20, false);
  const SourcePtr cached = cached_source(file, Type::f32, kept);
  read_window(*cached, {0, 5, 10, 5});
  for (int i = 0; i < 10'000 && file->bytes_read < 1600; ++i) usleep(1000);
  EXPECT_EQ(file->bytes_read, 1600);
  EXPECT_EQ(read_window(*cached, {10, 0, 10, 5}),
            read_window(CountedFile(30, 20, false), {10, 0, 10, 5}));
  EXPECT_EQ(file->bytes_read, 1600);
}

TEST(Cache, AJobLargerThanItsHostBudgetReadsLessAndVerifies) {
  const auto a = std::make_shared<CountedFile>(1500, 600, false);
  const auto b = std::make_shared<CountedFile>(600, 500, false);
  const Job job{{.a = a, .b = b}};
  const SinkPtr sink = checksum_sink([](const Window&, auto) {});
  SimulatedDevice device;
  Settings settings{.gpu_memory = 600'000, .host_memory = 4'000'000};
  const Forecast expected = dry_run(job, *sink, device, settings).forecast;
  const Outcome outcome = multiply(job, *sink, device, settings, Progress());
  EXPECT_LE(outcome.host_bytes_peak, settings.host_memory);
  EXPECT_GT(outcome.host_bytes_peak, device.staging.peak + b->about.file_bytes);
  EXPECT_EQ(expected.read_bytes, a->about.file_bytes + b->about.file_bytes);
  EXPECT_LT(a->bytes_read + b->bytes_read, outcome.uploaded_bytes / 2);

  settings.verify = true;
  EXPECT_LE(multiply(job, *sink, device, settings, Progress()).host_bytes_peak,
            settings.host_memory);
}

}  // namespace
}  // namespace mm::test
