// Runs whole jobs by small plans made by hand, on each device, and has the verifier judge them.
#pragma once

#include <random>

#include "ops/plugins.hpp"
#include "stream/device_test.hpp"
#include "stream/execute/executor.hpp"
#include "stream/execute/products.hpp"
#include "verify/verify.hpp"

namespace mm::test {

class AnyPlanTest : public DeviceTest {
 protected:
  using Index = std::int64_t;

  Index from_1_to(Index most) { return static_cast<Index>(random_() % most) + 1; }
  bool coin() { return random_() % 2 == 0; }

  View matrix(Type type, Index rows, Index cols) {
    void* data = storage_.emplace_back(rows * cols * size_of(type)).data();
    return coin() ? View::row_major(data, type, rows, cols, cols)
                  : View::row_major(data, type, cols, rows, rows).transposed();
  }

  // Returns the bytes that were uploaded, and leaves the result in `result_`.
  Index check(const Job& job, Index side, Index depth) {
    const View c = result_ = matrix(job.out_type, job.m(), job.n());
    const SinkPtr sink = memory_sink(c);
    Plan plan{workload_of(job, sink->info(), device_->info()),
              side,
              job.gram ? side : 16 * from_1_to(2),
              depth,
              job.gram || coin(),
              coin() ? 1 : 2};
    plan.workspace_bytes = workspace_wanted(plan, *device_);
    const Execution execution = execute(plan, {{3, 1024}, {3, 1024}}, *device_, sink->info(),
                                        *sink->begin(job.m(), job.n(), job.out_type), Progress());
    EXPECT_NO_THROW(make_verifier(job, 1 << 23)->finish(nullptr, memory_source(c).get()));
    return execution.uploaded_bytes;
  }

  static Job gram_of(const SourcePtr& a, Type out_type) {
    return {{.a = a,
             .b = conjugated_source(transposed_source(a)),
             .type = a->info().type,
             .out_type = out_type},
            true};
  }

  View result_;
  std::vector<std::vector<char>> storage_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};

}  // namespace mm::test
