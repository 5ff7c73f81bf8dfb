#include "api/boundary.hpp"
#include "api/context.hpp"
#include "core/checks/overlap.hpp"
#include "core/checks/validate.hpp"

using namespace mm;

namespace {

// The caller's options, and the views that they point to, in this release's layout.
class Options : public matmill_gemm_options {
 public:
  explicit Options(const matmill_gemm_options* from)
      : matmill_gemm_options(read_struct(from, "options")) {
    check_unknown_fields(this, offsetof(matmill_gemm_options, reserved),
                         offsetof(matmill_gemm_options, bias), "options");
    if (bias != nullptr) bias = &(bias_ = read_view(bias, "the bias"));
    if (scale_a != nullptr) scale_a = &(scale_a_ = read_view(scale_a, "scale_a"));
    if (scale_b != nullptr) scale_b = &(scale_b_ = read_view(scale_b, "scale_b"));
    if (addend != nullptr) addend = &(addend_ = read_view(addend, "the addend"));
    if (offsets != nullptr) offsets = &(offsets_ = read_view(offsets, "offsets"));
  }
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;

 private:
  matmill_view bias_{};
  matmill_view scale_a_{};
  matmill_view scale_b_{};
  matmill_view addend_{};
  matmill_view offsets_{};
};

Request checked_request(const matmill_gemm_options& options, const Problem& problem) {
  Request request{.kernel = options.kernel,
                  .stream = options.stream,
                  .allocate = options.allocate,
                  .allocate_user = options.allocate_user,
                  .indirect = checked_indirect(options, problem.type())};
  if (options.time_limit != nullptr) request.time_limit = *options.time_limit;
  if (options.workspace != nullptr) {
    const auto bytes =
        static_cast<std::int64_t>(std::min(options.workspace_bytes, size_t{1} << 59U));
    const View area = View::row_major(options.workspace, Type::i8, 1, bytes, 0);
    const Epilogue& epilogue = problem.epilogue;
    const View offsets = problem.groups.view(problem.batch());
    for (const View* view : {&offsets, &problem.a, &problem.b, &problem.addend, &problem.dst,
                             &epilogue.bias, &epilogue.scale_a, &epilogue.scale_b}) {
      if (request.indirect.pointer_arrays || !overlap(area, *view)) continue;
      fail(MATMILL_INVALID_ARGUMENT, "the workspace ({} bytes at {}) overlaps a matrix",
           options.workspace_bytes, options.workspace);
    }
    // Devices want it aligned like their own allocations. What that skips is merely lost.
    void* start = options.workspace;
    std::size_t left = options.workspace_bytes;
    request.workspace = std::align(256, 0, start, left);
    request.workspace_limit = request.workspace != nullptr ? left : 0;
  } else if (options.workspace_bytes != 0) {
    fail(MATMILL_INVALID_ARGUMENT, "workspace_bytes is {}, but workspace is a null pointer",
         options.workspace_bytes);
  }
  if (options.workspace_limit != nullptr) {
    request.workspace_limit = std::min(request.workspace_limit, *options.workspace_limit);
  }
  return request;
}

Device& checked_device(const matmill_context* context, const Problem& problem,
                       const Request& request) {
  Device& device = device_of(context);
  if (device.info().gpu < 0 && !request.indirect.pointer_arrays) check_mappings(problem);
  return device;
}

void run(matmill_context* context, const matmill_view& a, const matmill_view& b,
         const matmill_view& c, const matmill_gemm_options& options) {
  const Problem problem = checked_problem(a, b, c, options);
  const Request request = checked_request(options, problem);
  checked_device(context, problem, request).product(problem, request);
}

}  // namespace

matmill_status matmill_gemm(matmill_context* context, const matmill_view* a, const matmill_view* b,
                            const matmill_view* c, const matmill_gemm_options* options) {
  return guarded([&] {
    run(context, read_view(a, "A"), read_view(b, "B"), read_view(c, "C"), Options(options));
  });
}

matmill_status matmill_gemm_blas(matmill_context* context, char transa, char transb, int64_t m,
                                 int64_t n, int64_t k, matmill_scalar alpha, const void* a,
                                 int64_t lda, const void* b, int64_t ldb, matmill_scalar beta,
                                 void* c, int64_t ldc, matmill_type input_type,
                                 matmill_type output_type, const matmill_gemm_options* options) {
  return guarded([&] {
    if (m < 0 || n < 0 || k < 0) {
      fail(MATMILL_INVALID_ARGUMENT, "m, n and k are {}, {} and {}, but none can be negative", m, n,
           k);
    }
    Options with_scalars(options);
    with_scalars.alpha = &alpha;
    with_scalars.beta = &beta;
    const matmill_view view_a = blas_view('a', transa, m, k, a, lda, input_type);
    const matmill_view view_b = blas_view('b', transb, k, n, b, ldb, input_type);
    const matmill_view view_c = blas_view('c', 'N', m, n, c, ldc, output_type);
    run(context, view_a, view_b, view_c, with_scalars);
  });
}

matmill_status matmill_gemm_choose(matmill_context* context, const matmill_view* a,
                                   const matmill_view* b, const matmill_view* c,
                                   const matmill_gemm_options* options,
                                   matmill_gemm_choice* choice) {
  return guarded([&] {
    const Options given(options);
    const Problem problem =
        checked_problem(read_view(a, "A"), read_view(b, "B"), read_view(c, "C"), given);
    const Request request = checked_request(given, problem);
    const Choice chosen = checked_device(context, problem, request).choose(problem, request);
    write_struct(choice,
                 {0, chosen.kernel, chosen.workspace_bytes, chosen.seconds, chosen.cublas_seconds},
                 "choice");
  });
}
