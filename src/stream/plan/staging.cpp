#include "stream/plan/staging.hpp"

#include <algorithm>

namespace mm {

Staging plan_staging(const Plan& plan, int threads, std::int64_t allowance) {
  const Workload& work = plan.work;
  const auto bytes = [](const Operand& operand, std::int64_t entries, Type type) {
    return operand.route == Route::staged ? entries * size_of(type) : 0;
  };
  const std::int64_t depth = std::min(plan.depth, work.k);
  const std::int64_t block = plan.block_rows * plan.block_cols;
  const std::int64_t largest_in =
      std::max({bytes(work.a, plan.block_rows * depth, work.product.type),
                bytes(work.b, depth * plan.block_cols, work.product.type),
                work.addend ? bytes(*work.addend, block, work.product.addend_type()) : 0});
  const int writers = work.reduction ? 1 : work.to_file ? most_file_writers : most_moving_threads;
  const std::int64_t largest_out =
      std::max(work.reduction ? 0 : bytes(work.c, block, work.product.out_type),
               plan.reserved().largest_download());
  Staging staging{plan_slots(largest_in, std::min(threads, most_moving_threads), allowance / 2),
                  plan_slots(largest_out, std::min(threads, writers), allowance / 2)};
  // Second slots take time to pin, which only a long job earns back.
  const std::int64_t slots = staging.in.bytes();
  if (largest_in > slots && 3 * slots <= allowance / 2 &&
      static_cast<double>(plan.blocks()) * static_cast<double>(plan.panels()) *
              static_cast<double>(largest_in) >
          100 * static_cast<double>(slots)) {
    staging.in.turns = 2;
  }
  return staging;
}

}  // namespace mm
