#include "api/enqueue.hpp"

#include "api/arithmetic.hpp"
#include "api/context.hpp"
#include "core/error.hpp"
#include "gpu/gpu.hpp"

namespace mm {

Device& enqueuing_device(const Job& job, const Sink& sink,
                         const matmill_multiply_options& options) {
  const char* waits = job.threshold                        ? "a threshold"
                      : options.verify != 0                ? "verify"
                      : options.progress != nullptr        ? "progress"
                      : job.kinship                        ? "kinship"
                      : job.missing                        ? "missing"
                      : expects_exact_result(job, options) ? "the check that integers stay exact"
                                                           : nullptr;
  if (waits != nullptr) {
    fail(MATMILL_UNSUPPORTED, "enqueue is set, but {} has to wait for the GPU", waits);
  }
  const SinkInfo& result = sink.info();
  const bool empty = job.m() == 0 || job.n() == 0;
  if (!result.gpu && !(empty && (result.memory || result.top_k))) {
    fail(MATMILL_INVALID_ARGUMENT, "enqueue is set, but the output is not in a GPU's memory");
  }
  if (empty) return shared_gpu(current_gpu());
  for (const SourcePtr& source : {job.a, job.b, job.addend}) {
    if (!source || (source->info().gpu == result.gpu && source->info().memory)) continue;
    if (source->info().rows == 0 || source->info().cols == 0) continue;
    fail(MATMILL_INVALID_ARGUMENT, "enqueue is set, but {} is not in the memory of GPU {}",
         source->info().name, *result.gpu);
  }
  const std::string_view device = options.device != nullptr ? options.device : "auto";
  if (device != "auto" && device != std::to_string(*result.gpu)) {
    fail(MATMILL_INVALID_ARGUMENT, "device is {:?}, but the job is to be enqueued on GPU {}",
         device, *result.gpu);
  }
  // This refuses an output of another shape or type.
  if (!job.selects()) sink.begin(job.m(), job.n(), job.out_type);
  return shared_gpu(*result.gpu);
}

Request request_of(const matmill_multiply_options& options) {
  return {.workspace_limit = options.gpu_memory != 0 ? options.gpu_memory : SIZE_MAX,
          .stream = options.stream,
          .allocate = options.allocate,
          .allocate_user = options.allocate_user};
}

}  // namespace mm
