// What is shown for given reports. No clock is involved.
#include "cli/progress.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "cli/output.hpp"

namespace mm::cli {
namespace {

TEST(ProgressText, ATerminalGetsABarThatFitsAndIsErased) {
  ProgressText text;
  EXPECT_EQ(text.update({0, 0, 0}, 52), "");
  EXPECT_EQ(text.erase(), "");
  EXPECT_EQ(text.update({0.25, 2, 4e14}, 52), "\r\033[K[##........] 25%, 200 TFLOP/s, 6 s left");
  EXPECT_EQ(text.update({0.26, 2.01, 4e14}, 52), "");
  EXPECT_EQ(text.update({0.5, 4, 4e14}, 9), "\r\033[K50%, 200");
  EXPECT_EQ(text.erase(), "\r\033[K");
  EXPECT_EQ(text.erase(), "");
}

TEST(ProgressText, ALogGetsFewPlainLines) {
  ProgressText text(1e12);
  std::string log;
  for (int second = 0; second < 3600; ++second)
    log += text.update({second / 3600.0, 1.0 * second}, 0);
  EXPECT_TRUE(log.starts_with("after 10 s: 0%, 278 MB/s, 59 min 50 s left\nafter 20 s")) << log;
  EXPECT_LT(std::ranges::count(log, '\n'), 30);
  EXPECT_EQ(log.find_first_of("\r\033"), std::string::npos);
  EXPECT_EQ(text.erase(), "");
}

TEST(ProgressText, ResumedWorkDoesNotCountAsSpeed) {
  ProgressText text;
  text.update({0.5, 0, 0}, 0);
  EXPECT_EQ(text.update({0.5, 10, 0}, 0), "after 10 s: 50%\n");
  EXPECT_EQ(text.update({0.75, 20, 2e13}, 0), "after 20 s: 75%, 1 TFLOP/s, 20 s left\n");
}

TEST(ProgressText, TimesAreInTheUnitsThatSuitThem) {
  EXPECT_EQ(time_text(0.0123), "0.012 s");
  EXPECT_EQ(time_text(59.7), "1 min 0 s");
  EXPECT_EQ(time_text(7260), "2 h 1 min");
  EXPECT_EQ(time_text(864000), "10 days");
}

}  // namespace
}  // namespace mm::cli
