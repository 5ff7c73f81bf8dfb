// A directory that lasts for one test.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

namespace mm::test {

struct Scratch {
  std::filesystem::path path = testing::TempDir() + "matmill-stream-" + std::to_string(getpid());

  Scratch() { std::filesystem::create_directories(path); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path); }

  [[nodiscard]] std::string operator/(const std::string& name) const { return path / name; }
  [[nodiscard]] bool empty() const { return std::filesystem::is_empty(path); }
};

}  // namespace mm::test
