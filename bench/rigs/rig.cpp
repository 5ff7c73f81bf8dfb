#include "bench/rigs/rig.hpp"

#include <fmt/format.h>

namespace mm::bench {

matmill::Context open_device() {
  if (matmill::gpu_count() > 0) return matmill::Context::gpu(0);
  fmt::print(stderr, "timing the CPU, since {}\n", matmill::last_error());
  return matmill::Context::cpu();
}

}  // namespace mm::bench
