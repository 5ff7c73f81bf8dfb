// The pairs of vectors that share too few places to have an entry.
#pragma once

#include <string>

#include "ops/job.hpp"
#include "ops/missing/passes.hpp"
#include "stream/execute/tally.hpp"
#include "stream/plan/plan.hpp"

namespace mm {

// An epilogue that turns sums into entries, and reports those pairs.
class PairEpilogue : public BlockEpilogue {
 public:
  PairEpilogue(const Job& job, const Site& site)
      : gram_(job.gram), work_(site.plan.work), undefined_(site.device, site.products) {}

  void report(Findings& findings) final;

 protected:
  [[nodiscard]] PairBlock pair_block(const Window& block, const View& sums) const {
    return {sums,
            {block.row, block.col, work_.n},
            gram_,
            work_.upper() && block.row == block.col,
            undefined_.get()};
  }

 private:
  bool gram_;
  const Workload& work_;
  DeviceTally<Spotted> undefined_;
};

// A line, or nothing.
std::string undefined_warning(const Job& job, const Findings& findings);

}  // namespace mm
