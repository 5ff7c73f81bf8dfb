#include "stream/distribute/turn.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace mm::test {
namespace {

using namespace std::chrono_literals;

const auto key = static_cast<std::uint64_t>(getpid());

// A cancel reaches a rank that waits in the same way.
bool gets(Turn& turn) {
  try {
    turn.take([] { throw std::runtime_error("it has to wait"); });
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

TEST(Turns, OnlyOneHasItForAJobAndDevice) {
  Turn first(key, "gpu", 1h);
  Turn second(key, "gpu", 1h);
  EXPECT_TRUE(gets(first));
  EXPECT_FALSE(gets(second));
  EXPECT_TRUE(gets(first));
  Turn of_another_device(key, "another");
  Turn of_another_job(key << 32U, "gpu");
  EXPECT_TRUE(gets(of_another_device) && gets(of_another_job));
  first.give_up();
  EXPECT_TRUE(gets(second));
  EXPECT_FALSE(gets(first));
}

TEST(Turns, NobodyWaitsWithoutAKey) {
  Turn first(0, "gpu");
  Turn second(0, "gpu");
  EXPECT_TRUE(gets(first) && gets(second));
}

TEST(Turns, ABusyHolderLetsAnotherIn) {
  Turn busy(key, "gpu", 5ms);
  ASSERT_TRUE(gets(busy));
  std::atomic<bool> served = false;
  const std::jthread waiter([&] {
    Turn(key, "gpu").take([] {});
    served = true;
  });
  for (int step = 0; step < 30'000 && !served; ++step) {
    busy.take([] {});
    std::this_thread::sleep_for(1ms);
  }
  EXPECT_TRUE(served);
  busy.give_up();
}

}  // namespace
}  // namespace mm::test
