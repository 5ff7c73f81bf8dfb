// Processes that share a GPU take long turns on it. Left alone, the driver would switch between
// them every few milliseconds, and save and restore all that a running product holds each time.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "io/files/file.hpp"

namespace mm {

// A lock among the processes of one machine that have the same key and device. It affects speed
// alone, and ends with the process that holds it.
class Turn {
 public:
  // With a key of 0, there is nobody to wait for.
  Turn(std::uint64_t key, std::string_view device_id,
       std::chrono::milliseconds length = std::chrono::milliseconds(400));

  // Returns once this has the turn. One that has lasted its length is first offered to the others.
  void take(const std::function<void()>& meanwhile);

  void give_up() { held_.reset(); }

 private:
  std::string name_;
  std::chrono::milliseconds length_;
  std::optional<File> held_;
  std::chrono::steady_clock::time_point taken_;
};

}  // namespace mm
