// An executor's part in top-k or a threshold. It takes the place of downloading each block: the
// device picks from the block, and only the picks travel.
//
// The writer is given them as pieces of two columns of i64, at the first entry of the block that
// they come from, or for top-k of its unit. Those of one block come in order, from one thread.
#pragma once

#include <atomic>
#include <memory>

#include "ops/job.hpp"
#include "ops/select/passes.hpp"
#include "stream/plan/plan.hpp"

namespace mm {

Reduction reduction_of(const Job& job);

// It has a set of picks for each of the plan's result buffers, and so the executor must have waited
// for the store of a block before it forms another in the same buffer.
class Selector final : public BlockConsumer {
 public:
  // A filter's marks, and the arrays of Best or the picks and starts of Matches.
  struct Memory {
    Buffers marks;
    Buffers picks;
    Buffers counts;
    Buffers lists;
    Buffers copies;
  };
  static Memory buffers_of(const Job& job, const Plan& plan, bool filters, Allocator& memory);

  Selector(const Job& job, const Site& site, const Memory& memory);
  Selector(const Selector&) = delete;
  Selector& operator=(const Selector&) = delete;
  ~Selector() override { stopping_ = true; }

  // Lets the product leave out what would not be picked, if it can.
  void prepare(Problem& product, const Window& block, const View& sums) override;

  // Blocks come in whole units. In a fused plan, top-k is in picks() already.
  void enqueue(const Window& block, const View& sums) override;
  Transfer start_transfer(const Window& window, const View& sums,
                          const std::shared_ptr<Event>& gate) override;

  // For the next block.
  [[nodiscard]] Pick* picks() const;

 private:
  [[nodiscard]] Matches matches() const;

  void store_matches(const Candidates& block, const Matches& matches);
  void store(const Pick* picks, std::int64_t count, std::int64_t row, std::int64_t col);
  View download(const void* words, std::int64_t count);

  const Job& job_;
  Site site_;
  Memory memory_;

  Filter filter_;     // For the next block.
  Candidates block_;  // The latest.
  int turn_ = 0;      // Its set of picks.

  std::atomic<bool> stopping_ = false;
  std::unique_ptr<Queue> queue_;  // Only the worker uses it.
  ThreadPool worker_{1};          // Last, so that it finishes first.
};

}  // namespace mm
