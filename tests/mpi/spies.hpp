// The test program stands between libmatmill_mpi and what it calls, to watch it and to make it
// fail.
#pragma once

#include <matmill/matmill.h>

#include <atomic>
#include <functional>

namespace matmill::test {

struct Spies {
  Spies();  // Watches until it is destroyed.
  Spies(const Spies&) = delete;
  Spies& operator=(const Spies&) = delete;
  ~Spies();

  // Runs before each local product, and may change its options. False skips the product.
  std::function<bool(matmill_multiply_options&)> before_product;
  std::atomic<int> products = 0;
  std::atomic<int> broadcasts = 0;
  int longest_message = 0;

  // If not 0, the machine seems to have this many GPUs, each with `gpu_bytes` free.
  int gpus = 0;
  static constexpr std::uint64_t gpu_bytes = 60'000'000'000;
};

}  // namespace matmill::test
