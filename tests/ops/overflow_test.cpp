// Overflow and exact integers, for operands and results in a device's own memory.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "core/convert.hpp"
#include "io/entries.hpp"
#include "ops/integers.hpp"
#include "ops/multiply.hpp"
#include "ops/overflow/count.hpp"
#include "stream/device_test.hpp"
#include "stream/resident.hpp"
#include "stream/thrown.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;

class OverflowTest : public DeviceTest {
 protected:
  static constexpr Index side = 96;

  // All entries are `value`, but for some that are counted along the rows.
  std::shared_ptr<Resident> square(Type type, double value,
                                   const std::vector<std::pair<Index, double>>& others = {}) {
    std::vector<double> values(side * side, value);
    for (const auto& [index, other] : others) values.at(index) = other;
    return std::make_shared<Resident>(*device_, type, side, side, values);
  }

  Outcome run(const Job& job, const Sink& sink) {
    return multiply(job, sink, *device_, {}, Progress());
  }
};

TEST_P(OverflowTest, EveryTypeIsCountedWithAnyStrides) {
  for (const Type type : {Type::f64, Type::f32, Type::f16, Type::bf16, Type::c64, Type::c128}) {
    const auto matrix = square(type, 1, {{0, NAN}, {1, INFINITY}, {side * side - 1, -INFINITY}});
    View alternate = matrix->view;
    alternate.cols /= 2;
    alternate.col_stride = 2;
    const std::unique_ptr<Queue> queue = device_->make_queue();
    NonFiniteCounter counter(*device_, *queue);
    EXPECT_EQ(counter.counted().entries, 0);
    for (const View& view : {matrix->view, matrix->view.transposed(), alternate}) {
      counter.add(view);
    }
    EXPECT_EQ(counter.counted().entries, 7) << name(type);
    EXPECT_EQ(counter.counted().infinite, 4) << name(type);
  }
}

TEST_P(OverflowTest, InputsThatAreNotFiniteDoNotCountEvenIfTheyAreOverwritten) {
  const auto c = square(Type::f16, 1, {{0, NAN}, {5 * side + 5, INFINITY}});
  const Job job{{.a = square(Type::f16, 30, {{3, NAN}}),
                 .b = square(Type::f16, 30, {{7, INFINITY}}),
                 .addend = c,
                 .beta = 1,
                 .type = Type::f16,
                 .out_type = Type::f16}};
  EXPECT_EQ(run(job, *memory_sink(c->view)).overflowed, (side - 1) * (side - 1) - 1);
}

TEST_P(OverflowTest, TopKCountsTheValuesThatItRounds) {
  const auto values = square(Type::f16, 0);
  const auto indices = square(Type::i64, 0);
  Job job{
      {.a = square(Type::f16, 30, {{0, INFINITY}}), .b = square(Type::f16, 30), .type = Type::f16}};
  job.top_k = 2;
  job.value_type = Type::f16;
  const SinkPtr sink =
      top_k_sink(values->view.block(0, 0, side, 2), indices->view.block(0, 0, side, 2));
  EXPECT_EQ(run(job, *sink).overflowed, 2 * (side - 1));
}

TEST_P(OverflowTest, IntegersThatF64WouldRoundAreRefused) {
  const auto check = [&](double value) {
    const auto a = square(Type::i32, value);
    exact_job({{.a = a, .b = a, .type = Type::f64, .out_type = Type::f64}}, *device_, 0, [] {});
  };
  check(9'000'001);
  EXPECT_TRUE(throws(MATMILL_INVALID_ARGUMENT, "2^53", [&] { check(10'000'001); }));
}

INSTANTIATE_TEST_SUITE_P(, OverflowTest, testing::Values("cpu", "simulated", "gpu"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace mm::test
