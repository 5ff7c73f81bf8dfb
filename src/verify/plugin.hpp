// Verification's part in a streamed job. It consumes each block where the block ends up, so that
// the way there is checked too: on the leader's host, or in the sink on the GPU.
#pragma once

#include "stream/plan/schedule.hpp"
#include "verify/verify.hpp"

namespace mm {

// Throws if the job cannot be verified.
PluginPtr verify_plugin(const Job& job, const SinkInfo& sink);

// As Verifier::finish. It first reads the blocks that did not pass through the host in this run.
double finish_check(Verifier& verifier, const Schedule& schedule, const SinkInfo& sink,
                    Device& device, const VerifyProgress& progress);

}  // namespace mm
