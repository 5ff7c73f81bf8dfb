// How a job is shared among several devices, as plain values and pure functions.
//
// A strip is a row of blocks, or a column if the plan goes that way: all of them need the same
// strip of one operand. A lane is a range of places across the strips, and so needs only a part of
// the other operand. With Q lanes among P processes, each reads Q/P of the first and 1/Q of the
// second, while all of them work on neighbouring strips. Finished blocks are therefore nearly a
// prefix of the plan's order, which is what a journal can record.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "stream/execute/supply.hpp"
#include "stream/plan/planner.hpp"
#include "stream/transfer/cache.hpp"

namespace mm {

// All who work on a job.
struct Topology {
  std::vector<int> devices{1};  // Of each process.
  // The least that is free for any one device, and for any one process. Unset, it is measured.
  std::optional<std::uint64_t> gpu_free{};
  std::optional<std::uint64_t> host_free{};
  std::uint64_t turn_key = 0;  // Drawn for the job if two processes share a GPU. See turn.hpp.

  [[nodiscard]] int processes() const { return static_cast<int>(devices.size()); }
  [[nodiscard]] int workers() const;
  [[nodiscard]] int most_devices() const;
};

// The modelled time of the blocks from `first_block` on.
double shared_seconds(const Plan& plan, const Speeds& speeds, const Topology& topology,
                      std::int64_t first_block = 0);

// make_plan's, for that budget up to `budget` with which the topology should be done soonest.
Plan make_shared_plan(const Workload& work, const Speeds& speeds, std::int64_t budget,
                      const WorkspaceWanted& workspace_wanted, const Topology& topology);

struct Dealing {
  std::int64_t lanes = 1;
  std::int64_t lane_blocks = 1;  // Of a strip, in each lane but the last.
  bool runs = false;             // A device gains from taking a lane's blocks of a strip together.
};

// `a_bytes` and `b_bytes` are what one pass over each operand takes from files.
Dealing dealing_of(const Plan& plan, const Topology& topology, double a_bytes, double b_bytes);

// What the cache of each process keeps.
Caching shared_caching(const Plan& plan, const Topology& topology, const Dealing& dealing);

// Hands out each block from `first_block` on once. ThreadPool are numbered through the processes.
class Dealer {
 public:
  Dealer(const Plan& plan, const Dealing& dealing, const Topology& topology,
         std::int64_t first_block);

  std::optional<BlockRun> take(int worker);

 private:
  struct Worker {
    std::size_t lane;
    std::optional<BlockRun> reserved;  // So that the quickest to start cannot take all.
  };

  std::optional<BlockRun> deal(std::size_t lane);
  void queue_next_run();

  const Plan& plan_;
  Dealing dealing_;
  std::int64_t workers_count_;
  std::int64_t unqueued_;  // The first such block.
  std::int64_t left_;      // Blocks not yet dealt.
  std::int64_t queued_runs_ = 0;
  std::vector<std::deque<BlockRun>> lanes_;
  std::vector<Worker> workers_;
};

}  // namespace mm
