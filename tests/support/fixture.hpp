// Runs a test on every device and kernel.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/trial.hpp"

namespace matmill::test {

// It prints as the end of a test's name: cpu, gpu_default, gpu_naive and so on.
struct Target {
  Where where;
  std::string kernel = {};  // Empty for the default choice.
  std::string unusable = {};
  bool specialised = false;  // Whether it refuses an ordinary product of f16.
};

std::ostream& operator<<(std::ostream& out, const Target& target);

// GPU 0's default choice, and then each of its kernels. Without a GPU, only the first, which skips.
std::vector<Target> gpu_targets();
std::vector<Target> all_targets();

// 0, so that a run draws the same problems, unless --gtest_random_seed is given. Each
// --gtest_repeat then takes the next seed.
inline std::uint64_t random_seed() {
  return GTEST_FLAG_GET(random_seed) == 0 ? 0 : testing::UnitTest::GetInstance()->random_seed();
}

// A forced kernel may refuse a case, but a test in which it refuses them all fails, or is
// skipped if the kernel is specialised. The default choice may refuse none.
class OnTarget : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] static Where where() { return GetParam().where; }
  [[nodiscard]] static bool on_gpu() { return where() == Where::gpu; }
  [[nodiscard]] static const Context& context();

  // For tests of what a specialised kernel need not do. If it takes nothing, the test is skipped.
  void allow_refusing_all() { may_refuse_all_ = true; }
  void forbid_refusing_all() { may_refuse_all_ = false; }

  // Makes a value once for all the kernels of a device. It is found again by its position among the
  // test's calls, so those must not depend on the kernel.
  template <class Make>
  auto& shared(const Make& make) {
    using Value = decltype(make());
    std::shared_ptr<void>& slot = next_slot();
    if (!slot) slot = std::shared_ptr<Value>(new Value(make()));
    return *static_cast<Value*>(slot.get());
  }

  // A shared trial, with C as it was at first.
  Trial& prepare(const Case& spec);

  // Adds the target's kernel, and the case's scalars. A TF32 kernel is given its precision wherever
  // that cannot change the result.
  [[nodiscard]] static GemmOptions options_for(const Case& spec, GemmOptions options = {});

  // Whether a call with this status ran. Reports any status that is not allowed.
  bool ran(Status status);

  // Enqueues the trial's product, and returns whether it ran.
  bool launch(const Trial& trial, const GemmOptions& options = {});

  // Prepares, launches and checks. After a failure it does nothing, to keep the report short.
  // Where tensor cores may sum fp8, an inexact case is allowed their error too.
  void run(const Case& spec, const GemmOptions& options = {});

 private:
  std::shared_ptr<void>& next_slot();

  std::size_t slots_used_ = 0;
  bool any_ran_ = false;
  bool may_refuse_all_ = GetParam().specialised;
  std::string refusal_;
};

}  // namespace matmill::test

#define MATMILL_TEST_ON(suite, targets) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(targets), testing::PrintToStringParamName())
