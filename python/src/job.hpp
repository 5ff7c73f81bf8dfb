// matmill_multiply and matmill_gram on a GPU's matrices, as the short cut calls them.
#pragma once

#include "workspace.hpp"

namespace mm::python {

struct Job {
  std::optional<int> gpu;
  matmill_view a;
  std::optional<matmill_view> b{};  // A Gram matrix has none.
  matmill_view c{};                 // For top-k, the values.
  std::optional<matmill_view> indices{};
  void* stream = nullptr;
  Allocate allocate = nullptr;
};

// False if the arguments are refused, which the general path has better words for. `options` has
// what `job` lacks.
inline bool enqueue_job(const Job& job, matmill_multiply_options options) {
  options.enqueue = 1;
  options.stream = static_cast<CUstream_st*>(job.stream);
  Workspace workspace{job.allocate};
  workspace.attach_to(options);
  const matmill_status status = released([&] {
    matmill_source* a = nullptr;
    matmill_source* b = nullptr;
    matmill_sink* c = nullptr;
    matmill_status so_far = matmill_source_memory(&job.a, &a);
    if (so_far == MATMILL_OK && job.b) so_far = matmill_source_memory(&*job.b, &b);
    if (so_far == MATMILL_OK) {
      so_far = job.indices ? matmill_sink_top_k(&job.c, &*job.indices, &c)
                           : matmill_sink_memory(&job.c, &c);
    }
    if (so_far == MATMILL_OK) {
      so_far = job.b ? matmill_multiply(a, b, c, &options, nullptr)
                     : matmill_gram(a, c, &options, nullptr);
    }
    matmill_sink_destroy(c);
    matmill_source_destroy(b);
    matmill_source_destroy(a);
    return so_far;
  });
  workspace.callback.rethrow();
  if (status == MATMILL_INVALID_ARGUMENT || status == MATMILL_UNSUPPORTED) return false;
  check(status);
  return true;
}

}  // namespace mm::python
