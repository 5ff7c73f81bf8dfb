// The checks of a job that is only to be enqueued.
#pragma once

#include "core/device.hpp"
#include "io/sink.hpp"
#include "ops/job.hpp"

namespace mm {

// The GPU that holds its matrices. Throws if anything in it would need the host.
Device& enqueuing_device(const Job& job, const Sink& sink, const matmill_multiply_options& options);

Request request_of(const matmill_multiply_options& options);

}  // namespace mm
