// Runs a plan on any Device. Reading, uploads, products, downloads and writing all overlap.
#pragma once

#include <cstdint>

#include "stream/execute/supply.hpp"
#include "stream/plan/staging.hpp"
#include "stream/progress.hpp"

namespace mm {

struct Execution {
  const char* kernel = no_kernel;  // The one that did most of the work.
  std::int64_t uploaded_bytes = 0;
  Findings findings{};
};

// Allocates plan.device_bytes() on the device and the staging and the plan's cache on the host,
// and nothing else of any size. It gives the writer every block from `first_block` on, but does not
// commit. A block's faces are finished one after another, once all are written. However it ends, no
// thread or queue is still at work afterwards.
Execution execute(const Plan& plan, const Staging& staging, Device& device, const SinkInfo& sink,
                  Writer& writer, const Progress& progress, std::int64_t first_block = 0);

// The same for the blocks that `supply` hands out. It reports their share of the whole job as its
// progress, and keeps no cache: executors that share one are given a plan that reads through it.
Execution execute(const Plan& plan, const Staging& staging, Device& device, const SinkInfo& sink,
                  Writer& writer, const Progress& progress, Supply& supply);

// What executors may not find if `blocks_resumed` were finished by earlier runs. It allocates as
// execute() does, and writes nothing.
Findings recall(const Plan& plan, const Staging& staging, Device& device, const SinkInfo& sink,
                Writer& writer, const Poll& poll, std::int64_t blocks_resumed);

// The part of an executor's progress that is its prepasses, which each one makes for itself.
double prepass_share(const Plan& plan);

}  // namespace mm
