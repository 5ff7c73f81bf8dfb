// A job on matrices in one GPU's memory that only enqueues, as gemm does.
#pragma once

#include "ops/multiply.hpp"

namespace mm {

// The usual executor runs it, with one stream for all its queues and with workspace for all its
// memory. So it starts no thread, waits for nothing, and finds nothing to warn of.
Outcome enqueue_job(const Job& job, const Sink& sink, Device& device, const Request& request);

}  // namespace mm
