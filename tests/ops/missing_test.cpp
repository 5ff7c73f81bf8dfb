// Jobs with missing entries, by small plans made by hand, on each device. The verifier judges them;
// the command's tests compare both with pandas and PLINK.
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "core/convert.hpp"
#include "core/pair.hpp"
#include "ops/plugins.hpp"
#include "stream/device_test.hpp"
#include "stream/execute/executor.hpp"
#include "stream/execute/products.hpp"
#include "stream/scratch.hpp"
#include "verify/verify.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

class MissingTest : public DeviceTest {
 protected:
  Index from_1_to(Index most) { return static_cast<Index>(random_() % most) + 1; }
  bool coin() { return random_() % 2 == 0; }

  View matrix(Type type, Index rows, Index cols) {
    void* data = storage_.emplace_back(rows * cols * size_of(type)).data();
    return coin() ? View::row_major(data, type, rows, cols, cols)
                  : View::row_major(data, type, cols, rows, rows).transposed();
  }

  // Of 0, 1, 2, and -1 for missing.
  SourcePtr drawn(Type type, Index rows, Index cols) {
    std::vector<Pair> values(rows * cols);
    for (Pair& x : values) {
      x.real = static_cast<double>(from_1_to(4) - 2);
      x.imag = is_complex(type) && x.real >= 0 && coin() ? 1 : 0;
    }
    const View view = matrix(type, rows, cols);
    convert(view, View::row_major(values.data(), Type::c128, rows, cols, cols));
    return memory_source(view);
  }

  // Returns the bytes that were uploaded.
  Index check(const Job& job, Index side, Index depth) {
    const View c = matrix(job.out_type, job.m(), job.n());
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

  std::vector<std::vector<char>> storage_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};

TEST_P(MissingTest, PairsOnAnyPlan) {
  for (int i = 0; i < 36 && !HasFailure(); ++i) {
    const Type type = i % 2 == 0 ? Type::f64 : Type::c128;
    Job job = gram_of(drawn(type, from_1_to(50), from_1_to(60)), i % 4 == 0 ? Type::f32 : type);
    job.gram = i % 12 < 6;
    if (!job.gram) job.b = drawn(type, job.k(), from_1_to(50));
    job.normalize = static_cast<Normalize>(i % 3 + 1);
    job.missing = -1;
    SCOPED_TRACE(i);
    check(job, 16 * from_1_to(4), 16 * from_1_to(4));
  }
}

TEST_P(MissingTest, KinshipOnAnyPlan) {
  for (const Type type : {Type::i8, Type::f16, Type::f32, Type::f64}) {
    for (int i = 0; i < 5 && !HasFailure(); ++i) {
      Job job = gram_of(drawn(type, from_1_to(50), from_1_to(60)), rescaled_type(type));
      job.kinship = true;
      job.missing = -1;
      SCOPED_TRACE(fmt::format("{} {}", name(type), i));
      check(job, 16 * from_1_to(4), 16 * from_1_to(4));
    }
  }
}

TEST_P(MissingTest, CallsTravelPackedToAGpu) {
  const ScratchDirectory scratch;
  const auto bed = [&](const std::string& name, Index variants) {
    const std::string stem = scratch / name;
    std::ofstream calls(stem + ".bed"), people(stem + ".fam"), list(stem + ".bim");
    calls << "\x6c\x1b\x01";
    for (Index i = 0; i < 12 * variants; ++i) calls.put(static_cast<char>(random_()));
    for (Index i = 0; i < 45; ++i) people << "f p" << i << "\n";
    for (Index i = 0; i < variants; ++i) list << (i % 9 == 0 ? "X v" : "1 v") << i << "\n";
    for (std::ofstream* file : {&calls, &people, &list}) file->close();
    return open_source(stem + ".bed", 1);
  };
  const SourcePtr all = joined_source({bed("a", 21), bed("b", 30)}, Axis::cols, "both");
  for (const Index first : {0, 8, 3}) {
    const SourcePtr some = window_source(all, {first, 2, 45 - first, 49});
    for (const SourcePtr& a : {some, some->in_form(Form::autosomal), transposed_source(some)}) {
      Job job = gram_of(a, Type::f32);
      job.kinship = true;
      job.missing = NAN;
      SCOPED_TRACE(first);
      check(job, 16, 32);
      const bool packed = GetParam() != "cpu" && first % 4 == 0;
      EXPECT_EQ(check(job, 64, 16), 49 * (packed ? ceil_div(45 - first, 4) : 4 * (45 - first)));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, MissingTest, testing::Values("cpu", "simulated", "gpu"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace mm::test
