// Sharing a job: the dealing as plain values, then simulated GPUs in one process and on ranks that
// are threads.
#include <gtest/gtest.h>

#include <atomic>
#include <deque>
#include <random>
#include <set>
#include <thread>

#include "core/nonfinite.hpp"
#include "ops/multiply.hpp"
#include "stream/counted_file.hpp"
#include "stream/scratch.hpp"
#include "stream/simulated_device.hpp"
#include "stream/sized.hpp"
#include "stream/thrown.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

Topology ranks_of_one_device(int count) { return {.devices = std::vector<int>(count, 1)}; }

// The blocks of each worker, if worker w takes times[w] for a block.
std::vector<std::vector<Index>> deal_out(Dealer& dealer, const std::vector<int>& times) {
  std::vector<std::vector<Index>> blocks(times.size());
  std::set<std::pair<Index, int>> free_at;
  for (int worker = 0; worker < std::ssize(times); ++worker) free_at.emplace(0, worker);
  while (!free_at.empty()) {
    const auto [now, worker] = free_at.extract(free_at.begin()).value();
    const std::optional<BlockRun> run = dealer.take(worker);
    if (!run) continue;
    for (Index block = run->first; block < run->end; ++block) blocks[worker].push_back(block);
    free_at.emplace(now + (run->end - run->first) * times[worker], worker);
  }
  return blocks;
}

TEST(Dealer, DealsEachBlockOnceAndLeavesNobodyOut) {
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto from_1_to = [&](int most) { return static_cast<int>(random() % most) + 1; };
  for (int i = 0; i < 500; ++i) {
    const Plan plan{sized(from_1_to(60), from_1_to(60), 2), 3, 4, from_1_to(2), i % 2 == 0};
    Topology topology = ranks_of_one_device(from_1_to(8));
    topology.devices.back() = from_1_to(3);
    std::vector<int> times(topology.workers());
    std::ranges::generate(times, [&] { return from_1_to(5); });
    const Index first = i % 3 == 0 ? from_1_to(static_cast<int>(plan.blocks())) : 0;
    Dealer dealer(plan, dealing_of(plan, topology, from_1_to(9) - 1, from_1_to(9) - 1), topology,
                  first);

    std::vector<Index> all;
    for (const std::vector<Index>& own : deal_out(dealer, times)) {
      ASSERT_TRUE(!own.empty() || plan.blocks() - first < topology.workers()) << "case " << i;
      all.insert(all.end(), own.begin(), own.end());
    }
    std::ranges::sort(all);
    ASSERT_EQ(std::ssize(all), plan.blocks() - first) << "case " << i;
    for (Index j = 0; j < std::ssize(all); ++j) ASSERT_EQ(all[j], first + j) << "case " << i;
  }
}

TEST(Dealer, AFasterDeviceTakesMore) {
  const Plan plan{sized(40, 40, 2), 1, 1, 2};
  const Topology topology{.devices = {2}};
  Dealer dealer(plan, dealing_of(plan, topology, 1, 1), topology, 0);
  EXPECT_NEAR(static_cast<double>(deal_out(dealer, {1, 3})[0].size()), 1200, 40);
}

TEST(Dealer, SixteenRanksEachNeedAQuarterOfBothOperands) {
  const Plan plan{sized(64, 64, 2), 1, 1, 1};
  const Topology topology = ranks_of_one_device(16);
  Dealer dealer(plan, dealing_of(plan, topology, 1e9, 1e9), topology, 0);
  for (const std::vector<Index>& own : deal_out(dealer, std::vector<int>(16, 1))) {
    std::set<Index> rows;
    std::set<Index> cols;
    for (const Index block : own) {
      rows.insert(block / 64);
      cols.insert(block % 64);
    }
    EXPECT_LE(rows.size() + cols.size(), 32 + 8);  // A few more at the end, to finish together.
  }
  EXPECT_EQ(dealing_of(plan, topology, 1e9, 0).lanes, 1);
  EXPECT_EQ(dealing_of(plan, topology, 0, 1e9).lanes, 16);
}

// Ranks that are threads, each on a machine of its own unless they are `together`.
class ThreadRanks final : public Ranks {
 public:
  struct Post {
    std::mutex mutex;
    std::map<int, std::deque<Message>> boxes;
  };

  ThreadRanks(Post& post, int rank, int count, bool together)
      : post_(post),
        seat_(together ? Seat{rank, count, rank, count, 0} : Seat{rank, count, 0, 1, rank}) {}

  [[nodiscard]] const Seat& seat() const override { return seat_; }
  void send(int to, std::string bytes) override { post(to, {seat_.rank, std::move(bytes)}); }
  bool delivered() override { return true; }

  std::optional<Message> receive() override {
    const std::scoped_lock lock(post_.mutex);
    std::deque<Message>& box = post_.boxes[seat_.rank];
    if (box.empty()) return std::nullopt;
    Message message = std::move(box.front());
    box.pop_front();
    return message;
  }

  void post(int to, Message message) {
    const std::scoped_lock lock(post_.mutex);
    post_.boxes[to].push_back(std::move(message));
  }

 private:
  Post& post_;
  Seat seat_;
};

class SharedJob : public testing::Test {
 protected:
  Outcome run(const Team& team, const Progress& progress = Progress()) {
    sums_.clear();
    return multiply(job_, *sink_, team, settings_, progress);
  }

  Team local(int count) {
    std::vector<Device*> devices(count);
    for (int i = 0; i < count; ++i) devices[i] = &gpus_.at(i);
    return {devices, nullptr};
  }

  // As the command does it: a rank that fails leaves with its error.
  Outcome run_on_ranks(int count, bool together) {
    ThreadRanks::Post post;
    const auto as_rank = [&](int rank) {
      ThreadRanks ranks(post, rank, count, together);
      try {
        return multiply(job_, *sink_, {{&gpus_.at(rank)}, &ranks}, settings_, Progress());
      } catch (const Error& error) {
        for (int to = 0; to < (rank == 0 ? count : 1); ++to) {
          ranks.post(to, {rank, error.what(), error.status()});
        }
        if (rank == 0) throw;
        return Outcome{};
      }
    };
    sums_.clear();
    std::vector<std::jthread> followers;
    for (int rank = 1; rank < count; ++rank) followers.emplace_back(as_rank, rank);
    return as_rank(0);
  }

  [[nodiscard]] std::uint64_t bytes_held() const {
    std::uint64_t bytes = 0;
    for (const SimulatedDevice& gpu : gpus_) bytes += gpu.memory.bytes + gpu.staging.bytes;
    return bytes;
  }

  std::shared_ptr<CountedFile> a_ = std::make_shared<CountedFile>(1500, 600, false);
  std::shared_ptr<CountedFile> b_ = std::make_shared<CountedFile>(600, 500, false);
  Job job_{{.a = a_, .b = b_}};
  std::vector<std::pair<Window, double>> sums_;
  SinkPtr sink_ = checksum_sink([this](const Window& block, auto sum) {
    sums_.emplace_back(block, static_cast<float>(sum.real()));
  });
  Settings settings_{.gpu_memory = 300'000};
  std::array<SimulatedDevice, 3> gpus_;
};

TEST_F(SharedJob, DevicesFinishBlocksInOrderWithinTheirBudgets) {
  const Outcome alone = run(gpus_[0]);
  const auto expected = sums_;
  gpus_[0].staging.peak = 0;
  double latest = 0;
  double counted = 0;
  const Outcome shared = run(local(3), Progress([&](double fraction, double, double operations) {
                               EXPECT_GE(fraction, std::exchange(latest, fraction));
                               counted = operations;
                               return false;
                             }));
  EXPECT_EQ(sums_, expected);
  EXPECT_EQ(counted, 2.0 * 1500 * 600 * 500);
  EXPECT_EQ(shared.uploaded_bytes, alone.uploaded_bytes);
  EXPECT_STREQ(shared.kernel, alone.kernel);
  for (const SimulatedDevice& gpu : gpus_) {
    EXPECT_FALSE(gpu.products.empty());
    EXPECT_EQ(gpu.memory.peak, shared.gpu_bytes_peak + sizeof(NonFinite));
    EXPECT_EQ(3 * gpu.staging.peak, shared.host_bytes_peak);
  }
  EXPECT_LE(shared.gpu_bytes_peak, settings_.gpu_memory);
}

TEST_F(SharedJob, ProgressAllowsForEachDevicesSurvey) {
  job_.normalize = Normalize::cosine;
  run(local(3), Progress([&](double fraction, double, double operations) {
        EXPECT_TRUE(fraction < 0.95 || operations > 0.8 * 2 * 1500 * 600 * 500) << fraction;
        return false;
      }));
}

TEST_F(SharedJob, DevicesShareWhatTheyReadFromDisk) {
  settings_.host_memory = 4'700'000;  // Less than the two files.
  const Outcome outcome = run(local(3));
  EXPECT_LE(outcome.host_bytes_peak, settings_.host_memory);
  EXPECT_EQ(b_->bytes_read, b_->about.file_bytes);
  EXPECT_LT(a_->bytes_read + b_->bytes_read, outcome.uploaded_bytes / 2);
  settings_.verify = true;
  EXPECT_GT(run(local(3)).detectable_error, 0);
}

TEST(SharedCache, AnyOrderGetsTheSameEntriesAndNeighbouringStripsAreReadOnce) {
  for (int i = 0; i < 8; ++i) {
    Workload work = sized(40, 40, 12);
    work.a = work.b = {.column_major = i % 2 == 0, .from_disk = true};
    work.cache_bytes = 100'000;
    Plan plan{work, 5, 5, 4, i / 2 % 2 == 0};
    const Caching caching = caching_of(plan, SharedOrder{.strips = 2, .lane = i < 4 ? 40 : 20});
    const auto a = std::make_shared<CountedFile>(40, 12, work.a.column_major);
    const auto b = std::make_shared<CountedFile>(12, 40, work.b.column_major);
    plan.work.product = {a, b};
    const Product cached = cached_plan(plan, caching).work.product;
    const auto check = [&](Index block) {
      for (Index panel = 0; panel < 3; ++panel) {
        const Step step = plan.step(block, panel);
        EXPECT_EQ(read_window(*cached.a, step.a), read_window(CountedFile(40, 12, false), step.a));
        EXPECT_EQ(read_window(*cached.b, step.b), read_window(CountedFile(12, 40, false), step.b));
      }
    };
    for (Index block = 0; block + 8 < 64; ++block) {
      check(block + 8);
      check(block);
    }
    EXPECT_EQ((plan.row_by_row ? a : b)->bytes_read, a->about.file_bytes) << "case " << i;
    for (Index block = 0; block < 64; ++block) check(block * 37 % 64);
  }
}

TEST(SharedCache, AStripInUseStaysAndOneThatIsNotGivesWay) {
  const auto file = std::make_shared<CountedFile>(40, 12, false);
  const SourcePtr cached = cached_source(
      file, Type::f32,
      {.rows = 5, .cols = 12, .lines = 5, .bytes = 240, .eviction = Eviction::forwards});
  const auto cost_of_passes = [&](const std::vector<Index>& strips) {
    for (Index panel = 0; panel < 30; ++panel) {
      for (const Index strip : strips) read_window(*cached, {5 * strip, panel % 3 * 4, 5, 4});
    }
    return file->bytes_read.exchange(0) / 240;
  };
  EXPECT_EQ(cost_of_passes({7, 6}), 1 + 10);
  EXPECT_LE(cost_of_passes({0}), 2);
}

TEST_F(SharedJob, AFailureOrACancelStopsEveryDevice) {
  const Progress cancels([](double fraction, double, double) { return fraction > 0.2; });
  EXPECT_TRUE(throws(MATMILL_CANCELLED, "cancelled", [&] { run(local(3), cancels); }));
  EXPECT_EQ(bytes_held(), 0);
  gpus_[2].products.clear();
  gpus_[2].products_before_failure = 1;
  EXPECT_TRUE(throws(MATMILL_DEVICE_ERROR, "the device failed", [&] { run(local(3)); }));
  EXPECT_EQ(bytes_held(), 0);
  for (const bool verify : {false, true}) {
    settings_.verify = verify;
    EXPECT_TRUE(throws(MATMILL_DEVICE_ERROR, "the device failed", [&] { run_on_ranks(3, false); }));
    EXPECT_EQ(bytes_held(), 0);
  }
}

TEST_F(SharedJob, ThoseThatShareAGpuDivideWhatIsFree) {
  settings_.gpu_memory = 50'000'000;
  for (SimulatedDevice& gpu : gpus_) gpu.free = 900'000;
  EXPECT_GT(run_on_ranks(3, false).gpu_bytes_peak, 300'000);
  EXPECT_LE(run_on_ranks(3, true).gpu_bytes_peak, 300'000);
  EXPECT_LE(run(local(3)).gpu_bytes_peak, 300'000);
}

TEST_F(SharedJob, RanksOnOtherMachinesSendSumsOrPieces) {
  run(gpus_[0]);
  const auto expected = sums_;
  for (const bool verify : {false, true}) {
    settings_.verify = verify;
    gpus_[2].products.clear();
    run_on_ranks(3, false);
    EXPECT_EQ(sums_, expected);
    EXPECT_FALSE(gpus_[2].products.empty());
  }
}

TEST(Guests, AreThoseThatReachTheFileAndKeepOtherRunsOut) {
  const ScratchDirectory scratch;
  const std::string path = scratch / "c.npy";
  auto owner = std::make_unique<OutputFile>(Destination{path}, 100);
  const Invitation invitation = owner->invitation();
  EXPECT_TRUE(OutputFile::reaches(path, invitation, true));
  EXPECT_FALSE(OutputFile::reaches(path, {invitation.id, 101, 2}, true));
  EXPECT_FALSE(OutputFile::reaches(scratch / "d.npy", invitation, true));
  owner->checkpoint(1);
  auto guest = std::make_unique<OutputFile>(Destination{.path = path, .guest = true}, 100);
  guest->checkpoint(7);
  EXPECT_EQ(OutputFile::unfinished(path).value().blocks, 1);
  owner.reset();
  const auto start = [&] { const OutputFile file({.path = path, .from_scratch = true}, 100); };
  EXPECT_TRUE(throws(MATMILL_IO_ERROR, "another run is writing", start));
  guest.reset();
  start();
}

}  // namespace
}  // namespace mm::test
