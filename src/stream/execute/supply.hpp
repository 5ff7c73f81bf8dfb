// Where an executor gets its blocks. Several executors, in threads or processes, can share a job
// through supplies that hand out each block once.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

namespace mm {

// Consecutive blocks, counted in the plan's order. There is at least one.
struct BlockRun {
  std::int64_t first = 0;
  std::int64_t end = 0;
  bool operator==(const BlockRun&) const = default;
};

// Only its executor's thread calls it.
class Supply {
 public:
  virtual ~Supply() = default;

  // The next run, or nothing if there will be no more. It is asked for one step early, so that its
  // first panels can be loaded, and so must not wait for any block to be finished.
  virtual std::optional<BlockRun> take() = 0;

  // Follows the writer's finish_block(). Blocks are finished in the order that they were taken.
  virtual void finished(std::int64_t block) = 0;

  // For a device that other processes use too: before each step, and when the executor has no work
  // for it.
  virtual void take_turn(const std::function<void()>& /*meanwhile*/) {}
  virtual void give_up_turn() {}
};

// One run, for an executor that works alone.
class SingleRun final : public Supply {
 public:
  explicit SingleRun(BlockRun run) : run_(run) {}

  std::optional<BlockRun> take() override { return std::exchange(run_, std::nullopt); }
  void finished(std::int64_t /*block*/) override {}

 private:
  std::optional<BlockRun> run_;
};

}  // namespace mm
