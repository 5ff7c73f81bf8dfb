// Jobs with missing entries. The command's tests compare them, and their verifier, with pandas and
// PLINK.
#include <fstream>

#include "core/convert.hpp"
#include "core/pair.hpp"
#include "ops/any_plan_test.hpp"
#include "stream/scratch.hpp"

namespace mm::test {
namespace {

class MissingTest : public AnyPlanTest {
 protected:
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
