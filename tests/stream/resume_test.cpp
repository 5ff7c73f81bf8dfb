// Jobs on the CPU device that are stopped in every way, and then continued.
#include "stream/checkpoint/resume.hpp"

#include <atomic>
#include <future>

#include "cpu/cpu.hpp"
#include "io/scratch.hpp"
#include "ops/multiply.hpp"
#include "ops/plugins.hpp"
#include "stream/checkpoint/checkpoints.hpp"
#include "stream/simulated_device.hpp"
#include "stream/system_calls.hpp"
#include "stream/transfer/copy.hpp"

namespace mm::test {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

constexpr const char* partial = "c.npy.partial";
constexpr const char* journal = "c.npy.partial.journal";

class Resume : public Scratch {
 protected:
  Resume() {
    job_ = {{.a = stored("a.npy", "normal:130x70:1"),
             .b = open_source("normal:70x66", 2),
             .addend = open_source("normal:130x66", 3),
             .beta = 2}};
    blocks_ = run().blocks;
    unbroken_ = load("c.npy");
    fs::remove(path("c.npy"));
  }
  void TearDown() override { set_call_hook(nullptr); }

  SourcePtr stored(const std::string& name, const std::string& operand) {
    copy_matrix(*open_source(operand, 1), *file_sink(path(name)), Type::f32, 0, Progress());
    return open_source(path(name), 1);
  }

  [[nodiscard]] std::string load(const std::string& name) const {
    if (!fs::exists(path(name))) return {};
    std::string bytes(fs::file_size(path(name)), '\0');
    std::ifstream(path(name), std::ios::binary).read(bytes.data(), std::ssize(bytes));
    return bytes;
  }

  Outcome run(const Progress& progress = Progress()) {
    return multiply(job_, *file_sink(path("c.npy")), *device_, settings_, progress);
  }

  void cancel_at(double share) {
    const Progress progress([=](double fraction, double, double) { return fraction >= share; });
    ASSERT_TRUE(refused([&] { run(progress); }, "cancelled"));
  }

  // Returns how many blocks were resumed.
  std::int64_t finish() {
    const std::int64_t resumed = run().blocks_resumed;
    EXPECT_TRUE(load("c.npy") == unbroken_);
    EXPECT_EQ(names(), (Names{"a.npy", "c.npy"}));
    fs::remove(path("c.npy"));
    return resumed;
  }

  void expect_harmless_refusal(std::string_view part) {
    const std::string before = load(partial) + load(journal);
    EXPECT_TRUE(refused([&] { run(); }, part));
    EXPECT_TRUE(load(partial) + load(journal) == before) << part;
  }

  std::shared_ptr<Device> device_ = open_cpu();
  Settings settings_{.host_memory = 100'000, .checkpoint_seconds = 0};
  Job job_;
  std::int64_t blocks_ = 0;
  std::string unbroken_;
};

TEST_F(Resume, IntegerAndComplexJobsContinueAndAreVerified) {
  settings_.host_memory = 2'000'000;
  job_.a = open_source("normal:700x70", 1);
  job_.b = open_source("normal:70x600", 2);
  job_.addend = open_source("normal:700x600", 3);
  for (const auto& [type, out_type] : {std::pair{Type::i8, Type::i64}, {Type::c64, Type::c64}}) {
    job_.type = type;
    job_.out_type = out_type;
    job_.alpha = {3, is_complex(type) ? 0.5 : 0};
    settings_.verify = true;
    run();
    unbroken_ = load("c.npy");
    cancel_at(0.4);
    const Scalar alpha = std::exchange(job_.alpha, {3, 1});
    expect_harmless_refusal("and is now 3+1i");
    job_.alpha = alpha;
    EXPECT_GT(finish(), 0);
  }
}

TEST_F(Resume, ASmallerDeviceContinuesWithTheSameBlocksAndTheMixIsRemembered) {
  job_ = {{.a = open_source("normal:4000x256", 1), .b = open_source("normal:256x200", 2)}};
  settings_ = {.gpu_memory = 0, .host_memory = 1'000'000, .checkpoint_seconds = 0};
  cancel_at(0.3);
  const Journal first = OutputFile::unfinished(path("c.npy")).value();
  const Plan plan =
      parsed_plan(workload_of(job_, file_sink(path("c.npy"))->info(), device_->info()), first.plan);
  ASSERT_GT(plan.depth, 64);

  const auto gpu = std::make_shared<SimulatedDevice>();
  const auto cpu = std::exchange(device_, gpu);
  settings_.gpu_memory = plan.block_rows * plan.block_cols * 4;
  expect_harmless_refusal("the smallest that works");
  settings_.gpu_memory = plan.device_bytes() - 1;
  cancel_at(0.8);
  EXPECT_LE(gpu->memory.peak, settings_.gpu_memory);
  const std::int64_t saved = OutputFile::unfinished(path("c.npy")).value().blocks;
  EXPECT_GT(saved, first.blocks);

  device_ = cpu;
  settings_ = {.host_memory = 4'000'000, .verify = true};
  const Outcome outcome = run();
  EXPECT_EQ(outcome.blocks_resumed, saved);
  EXPECT_NE(outcome.warnings.find("another device or release formed some"), std::string::npos);
}

TEST_F(Resume, FinishedBlocksAreNotFormedAgain) {
  ASSERT_GE(blocks_, 6);
  settings_.checkpoint_seconds = 1e6;  // A cancel records them all the same.
  cancel_at(0);
  EXPECT_EQ(names(), Names{"a.npy"});
  cancel_at(0.7);
  const std::int64_t saved = OutputFile::unfinished(path("c.npy")).value().blocks;
  cancel_at(0);
  EXPECT_EQ(finish(), saved);

  cancel_at(0.7);
  cancel_at(1);
  set_call_hook(
      [](std::string_view call, const std::string&) { return call == "rename" ? EIO : 0; });
  EXPECT_TRUE(refused([&] { run(); }, "cannot replace"));
  set_call_hook(nullptr);
  const Outcome outcome = run();
  EXPECT_EQ(outcome.blocks_resumed, blocks_);
  EXPECT_EQ(outcome.uploaded_bytes, 0);
  EXPECT_TRUE(load("c.npy") == unbroken_);
}

TEST_F(Resume, ProgressStartsFromTheResumedBlocksAndCountsOnlyNewWork) {
  std::vector<double> fractions;
  double operations = 0;
  const auto watch = [&](double fraction, double /*seconds*/, double so_far) {
    fractions.push_back(fraction);
    operations = so_far;
    return false;
  };
  run(Progress(watch));
  EXPECT_EQ(operations, 2 * 130 * 70 * 66);
  cancel_at(0.7);
  fractions.clear();
  const auto resumed = static_cast<double>(run(Progress(watch)).blocks_resumed);
  EXPECT_EQ(fractions.front(), resumed / static_cast<double>(blocks_));
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_LT(operations, 130 * 70 * 66);
}

TEST_F(Resume, AFaultAtAnyCallIsReportedAndSurvived) {
  for (const std::string_view kind : {"write", "sync", "read", "reserve", "rename"}) {
    std::int64_t resumed = 0;
    for (int survivors = 0;; ++survivors) {
      // Reads and the rarer calls also fail in a run that is itself a continuation.
      if (kind != "write") cancel_at(0.6);
      std::atomic<int> calls = 0;
      set_call_hook([&](std::string_view call, const std::string&) {
        return call == kind && calls++ == survivors ? ENOSPC : 0;
      });
      const bool reported = refused([&] { run(); }, "No space left");
      set_call_hook(nullptr);
      ASSERT_EQ(reported, calls > survivors) << kind << ' ' << survivors;
      ASSERT_NE(reported, fs::remove(path("c.npy")));
      if (!reported) break;
      resumed += finish();
      ASSERT_FALSE(HasFailure()) << kind << ' ' << survivors;
    }
    EXPECT_GT(resumed, 0) << kind;
  }
}

// The worst power cut keeps all of the journal, and only those bytes that had been synced.
TEST_F(Resume, TheJournalNeverRunsAheadOfTheDisk) {
  std::string synced;
  std::vector<std::pair<std::string, std::string>> cuts;
  set_call_hook([&](std::string_view call, const std::string& file) {
    if (call != "sync") return 0;
    if (file.ends_with(partial)) synced = load(partial);
    if (file.ends_with(journal)) cuts.emplace_back(synced, load(journal));
    return 0;
  });
  for (const double share : {0.6, 0.8, 1.0}) cancel_at(share);
  set_call_hook(nullptr);
  ASSERT_GE(cuts.size(), 2);
  for (const auto& [data, record] : cuts) {
    store(partial, data);
    store(journal, record);
    EXPECT_GT(finish(), 0);
  }
}

TEST_F(Resume, NothingIsRecordedAfterAFailedSync) {
  settings_.checkpoint_seconds = 1e6;
  int syncs = 0;
  set_call_hook([&](std::string_view call, const std::string&) {
    return call == "sync" && syncs++ == 0 ? EIO : 0;
  });
  EXPECT_TRUE(refused([&] { run(); }, "Input/output error"));
  EXPECT_EQ(names(), Names{"a.npy"});
}

TEST_F(Resume, TheJobDoesNotWaitForACheckpoint) {
  std::promise<void> entered;
  std::promise<void> released;
  std::once_flag first;
  set_call_hook([&](std::string_view call, const std::string&) {
    if (call != "sync") return 0;
    std::call_once(first, [&] {
      entered.set_value();
      released.get_future().wait();
    });
    return 0;
  });
  OutputFile file({path("c.npy")}, 8);
  Checkpoints checkpoints(file, 0, 0);
  checkpoints.add_blocks(1);
  entered.get_future().wait();
  file.write("12345678", 8, 0);
  checkpoints.add_blocks(1);
  EXPECT_FALSE(OutputFile::unfinished(path("c.npy")));
  released.set_value();
  checkpoints.salvage();
  EXPECT_EQ(OutputFile::unfinished(path("c.npy")).value().blocks, 2);
}

TEST_F(Resume, ATornOrDamagedJournalVouchesForLess) {
  cancel_at(0.6);
  cancel_at(1);
  const std::string data = load(partial);
  const std::string record = load(journal);
  for (std::size_t at = 0; at < record.size(); at += 11) {
    std::string damaged = record;
    damaged[at] ^= 1;
    for (const std::string& text : {record.substr(0, at), damaged}) {
      store(partial, data);
      store(journal, text);
      ASSERT_LT(finish(), blocks_) << at;
    }
  }
}

TEST_F(Resume, AJournalWithoutItsBytesIsNotBelieved) {
  cancel_at(0.7);
  fs::resize_file(path(partial), 1000);
  expect_harmless_refusal("it has 1000 bytes");
  fs::remove(path(partial));
  EXPECT_EQ(finish(), 0);
}

TEST_F(Resume, AnotherVersionOrAnImpossiblePlanIsRefused) {
  cancel_at(0.7);
  Journal saved = OutputFile::unfinished(path("c.npy")).value();
  saved.length = 0;
  store(journal, journal_entry(saved, blocks_ + 1));
  expect_harmless_refusal("impossible");
  saved.plan = "0 64 64 1 1 0";
  store(journal, journal_entry(saved, 1));
  expect_harmless_refusal("impossible");
  store(journal, digest("matmill journal: 2") + " matmill journal: 2\n");
  expect_harmless_refusal("format version 2");
  settings_.from_scratch = true;
  EXPECT_EQ(finish(), 0);
}

TEST_F(Resume, EveryChangeIsNamed) {
  cancel_at(0.7);
  const Job original = job_;
  const auto expect = [&](auto member, const auto& value, std::string_view part) {
    job_.*member = value;
    expect_harmless_refusal(part);
    job_ = original;
  };
  std::vector<float> values(std::size_t{70} * 66);
  expect(&Job::alpha, 0.5, "alpha was 1 and is now 0.5");
  expect(&Job::beta, 3, "beta was 2 and is now 3");
  expect(&Job::type, Type::f16, "the type was f32 and is now f16");
  expect(&Job::out_type, Type::f64, "the output type was f32 and is now f64");
  expect(&Job::precision, Precision::strict, "the precision was auto and is now strict");
  expect(&Job::addend, open_source("normal:130x66", 4), "is now normal:130x66:4");
  expect(&Job::b, transposed_source(open_source("normal:66x70", 2)), "now the transpose of");
  expect(&Job::b, memory_source(View::row_major(values.data(), Type::f32, 70, 66, 66)),
         "cannot be recognised");
  EXPECT_TRUE(refused([&] { stored("c.npy", "random:1x1"); }, "unfinished product"));

  const fs::file_time_type modified = fs::last_write_time(path("a.npy"));
  fs::last_write_time(path("a.npy"), modified + std::chrono::seconds(2));
  expect_harmless_refusal("a.npy has changed since it was opened");
  job_.a = open_source(path("a.npy"), 1);
  expect_harmless_refusal("A was 130 x 70 f32 in \"a.npy\"");
  stored("a.npy", "normal:130x70:9");
  fs::last_write_time(path("a.npy"), modified);
  job_.a = open_source(path("a.npy"), 1);
  expect_harmless_refusal("A was");
}

TEST_F(Resume, AnInputThatIsSavedAgainMidwayLeavesNothingToContinue) {
  const std::string bytes = load("a.npy");
  const std::array<std::function<void()>, 3> changes{
      [&] { stored("a.npy", "normal:130x70:9"); }, [&] { fs::resize_file(path("a.npy"), 200); },
      [&] { store("a.npy", std::string(bytes).replace(200, 4, "zzzz")); }};
  for (const auto& change : changes) {
    for (const double share : {0.5, 1.0}) {
      for (const bool cancels : {false, true}) {
        job_.a = open_source(store("a.npy", bytes), 1);
        cancel_at(0.3);
        std::once_flag once;
        const Progress progress([&](double fraction, double, double) {
          if (fraction >= share) std::call_once(once, change);
          return fraction >= share && cancels;
        });
        EXPECT_TRUE(refused([&] { run(progress); }, "a.npy has changed since it was opened"));
        EXPECT_EQ(names(), Names{"a.npy"});
      }
    }
  }
}

TEST_F(Resume, ACopyAndACheckNoticeAChangedInputToo) {
  run();
  const SourcePtr result = open_source(path("c.npy"), 1);
  const auto saving = [&](const char* name) {
    return Progress([=, this](double, double, double) {
      std::ofstream(path(name), std::ios::app) << 'x';
      return false;
    });
  };
  EXPECT_TRUE(refused([&] { verify_result(job_, result, nullptr, {}, saving("c.npy")); },
                      "c.npy has changed"));
  EXPECT_TRUE(refused(
      [&] { copy_matrix(*job_.a, *file_sink(path("d.npy")), Type::f32, 0, saving("a.npy")); },
      "a.npy has changed"));
  EXPECT_EQ(names(), (Names{"a.npy", "c.npy"}));
}

TEST_F(Resume, NoBlockIsRecordedUnlessTheInputsAreUnchanged) {
  OutputFile file({path("c.npy")}, 8);
  Checkpoints checkpoints(file, 0, 1e6, [] { fail(MATMILL_INVALID_ARGUMENT, "changed"); });
  checkpoints.add_blocks(1);
  checkpoints.salvage();
  EXPECT_FALSE(OutputFile::unfinished(path("c.npy")));
}

TEST_F(Resume, AnOutputThatCannotBeReplacedInTheEndKeepsItsBlocks) {
  const Progress progress([&](double fraction, double, double) {
    if (fraction == 1 && !fs::exists(path("c.npy"))) {
      fs::permissions(store("c.npy", "theirs"), fs::perms::owner_read);
    }
    return false;
  });
  EXPECT_TRUE(refused([&] { run(progress); }, "read-only"));
  EXPECT_EQ(load("c.npy"), "theirs");
  fs::remove(path("c.npy"));
  EXPECT_EQ(finish(), blocks_);
}

TEST_F(Resume, TheSavedPlanOutlivesAChangeOfBudget) {
  cancel_at(0.7);
  settings_.host_memory = 50'000;
  expect_harmless_refusal("with its plan: the host memory budget is 50000 bytes");
  settings_.host_memory = 0;
  EXPECT_GT(finish(), 0);
  EXPECT_LT(run().blocks, blocks_);
}

TEST_F(Resume, ASecondRunIsRefusedEvenFromScratch) {
  cancel_at(0.7);
  run(Progress([&, own = settings_](double, double, double) {
    for (const bool from_scratch : {false, true}) {
      Settings settings = own;
      settings.from_scratch = from_scratch;
      EXPECT_TRUE(refused(
          [&] { multiply(job_, *file_sink(path("c.npy")), *device_, settings, Progress()); },
          "another run"));
    }
    return false;
  }));
  EXPECT_TRUE(load("c.npy") == unbroken_);
}

TEST_F(Resume, VerificationCoversResumedBlocksAndAFailureLeavesNothing) {
  const auto interrupt = [&](double share) {
    settings_ = {.host_memory = 100'000};
    cancel_at(share);
    settings_ = {.verify = true};
  };
  for (const double share : {0.7, 1.0}) {
    interrupt(share);
    EXPECT_GT(finish(), 0);
    interrupt(share);
    store(partial, load(partial).replace(128, 4, "zzzz"));
    EXPECT_TRUE(refused([&] { run(); }, "row 0"));
    EXPECT_EQ(names(), Names{"a.npy"});
  }
}

TEST_F(Resume, AFailedDirectWriteLosesNothingOfTheRunThatSharesItsPage) {
  const std::string first(least_direct_bytes + 100, 'a');
  const std::string second(least_direct_bytes, 'b');
  OutputFile file({path("c.npy"), {.facts = {{"A", "a"}}, .plan = "p"}},
                  std::ssize(first + second));
  DirectBuffers buffers;
  const DirectBuffers::Loan loan(buffers);
  file.write(first.data(), std::ssize(first), 0);
  set_call_hook([](std::string_view, const std::string&) { return EIO; });
  EXPECT_TRUE(refused([&] { file.write(second.data(), std::ssize(second), std::ssize(first)); },
                      "cannot write"));
  std::string synced;
  set_call_hook([&](std::string_view call, const std::string& name) {
    if (call == "sync" && name.ends_with(partial)) synced = load(partial);
    return 0;
  });
  file.checkpoint(1);
  set_call_hook(nullptr);
  EXPECT_TRUE(synced.starts_with(first));
}

TEST_F(Resume, AJobOnMemoryKeepsNothing) {
  std::vector<float> values(std::size_t{70} * 66);
  job_.b = memory_source(View::row_major(values.data(), Type::f32, 70, 66, 66));
  cancel_at(1);
  EXPECT_EQ(names(), Names{"a.npy"});
}

}  // namespace
}  // namespace mm::test
