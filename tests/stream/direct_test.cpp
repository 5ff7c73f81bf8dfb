// Past the page cache: the same bytes, at any alignment, and none lost to a checkpoint.
#include "io/files/direct.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <future>
#include <random>

#include "io/files/output_file.hpp"
#include "io/scratch.hpp"
#include "ops/plugins.hpp"
#include "stream/execute/executor.hpp"
#include "stream/execute/products.hpp"
#include "stream/plan/model.hpp"
#include "stream/plan/schedule.hpp"
#include "stream/simulated_device.hpp"
#include "stream/transfer/copy.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

class Direct : public Scratch {
 protected:
  static std::string noise(Index bytes) {
    std::minstd_rand random(bytes);
    std::string text(bytes, '\0');
    for (char& byte : text) byte = static_cast<char>(1 + random() % 255);
    return text;
  }

  static File evicted(const std::string& name) {
    File file = File::open(name);
    fdatasync(file.descriptor());
    posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_DONTNEED);
    return file;
  }

  static std::string contents(const std::string& name) {
    return File::open(name).text(INT64_MAX, 0);
  }

  DirectBuffers buffers_;
};

TEST_F(Direct, ReadsAnyRunAndNoticesAFileCutShort) {
  const std::string bytes = noise(2 * direct_buffer_bytes + 77);
  const File file = evicted(store("a", bytes));
  const DirectBuffers::Loan loan(buffers_);
  for (const Index offset : {0, 1, 128, 4096, 8191}) {
    for (const Index length : {least_direct_bytes, direct_buffer_bytes, file.size() - offset}) {
      ASSERT_TRUE(file.text(length, offset) == bytes.substr(offset, length)) << offset;
    }
  }
  std::string room(least_direct_bytes, '\0');
  EXPECT_TRUE(refused([&] { file.read(room.data(), std::ssize(room), file.size() - 9); }, "cut"));
}

TEST_F(Direct, WhatThePageCacheHasIsReadFromThere) {
  std::string bytes = noise(least_direct_bytes);
  const File file = File::open(store("a", bytes));
  const DirectBuffers::Loan loan(buffers_);
  EXPECT_EQ(read_directly(file, bytes.data(), std::ssize(bytes), 0), 0);
}

TEST_F(Direct, ACheckpointCoversEveryRunWrittenBeforeIt) {
  const std::vector<Index> cuts{0,         128,       300'000,   655'360,
                                1'000'001, 1'000'100, 6'000'000, 6'400'003};
  const std::string bytes = noise(cuts.back());
  for (const bool backwards : {false, true}) {
    OutputFile file({path("c"), {.facts = {{"A", "a"}}, .plan = "p"}}, cuts.back());
    const auto write = [&](std::size_t i) {
      const DirectBuffers::Loan loan(buffers_);
      file.write(bytes.data() + cuts[i], cuts[i + 1] - cuts[i], cuts[i]);
    };
    for (std::size_t i = 0; i < 4; ++i) write(backwards ? 3 - i : i);
    auto others = std::async(std::launch::async, [&] { write(6), write(4); });
    file.checkpoint(1);
    EXPECT_TRUE(contents(path("c.partial")).starts_with(bytes.substr(0, cuts[4])));
    write(5);
    others.get();
    file.commit();
    EXPECT_TRUE(contents(path("c")) == bytes);
  }
}

TEST_F(Direct, AJobGivesTheBytesThatItDoesThroughThePageCache) {
  const Progress quiet;
  copy_matrix(*generated_source({}, 1501, 203), *file_sink(path("a.npy")), Type::f32, 0, quiet);
  evicted(path("a.npy"));
  const SourcePtr a = open_source(path("a.npy"), 0);
  const Job job{{.a = a, .b = transposed_source(a)}};
  for (const bool direct : {true, false}) {
    SimulatedDevice device;
    const SinkPtr sink = file_sink(path(direct ? "direct.npy" : "cached.npy"));
    const Plan plan{workload_of(job, sink->info(), device.info()), 700, 1501, 203};
    const auto writer = sink->begin(1501, 1501, Type::f32);
    const Slots slots{3, 2 * least_direct_bytes};
    execute(plan, {slots, slots, direct, direct}, device, sink->info(), *writer, quiet);
    writer->commit();
  }
  EXPECT_TRUE(contents(path("direct.npy")) == contents(path("cached.npy")));
}

TEST_F(Direct, IsForFilesLargerThanABudgetThatHasRoomForIt) {
  const SourcePtr side = generated_source({}, 30000, 8);
  const Job job{{.a = side, .b = transposed_source(side)}};
  const SinkPtr sink = file_sink(path("c.npy"));
  const SimulatedDevice device;
  const auto direct = [&](std::uint64_t host_memory) {
    const Schedule schedule = make_schedule(workload_of(job, sink->info(), device.info()),
                                            sink->info(), device, {.host_memory = host_memory});
    EXPECT_LE(schedule.staging.bytes() + schedule.staging.direct_bytes(), host_memory);
    return schedule.staging.direct_out;
  };
  EXPECT_TRUE(direct(700'000'000));
  EXPECT_FALSE(direct(10'000'000));
}

}  // namespace
}  // namespace mm::test
