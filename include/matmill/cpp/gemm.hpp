// C = alpha * A * B + beta * C on memory that one device can read. Include <matmill/matmill.hpp>.
#pragma once

#include <matmill/cpp/context.hpp>
#include <matmill/cpp/view.hpp>

#include <optional>

namespace matmill {

using Stream = CUstream_st*;  // The same type as cudaStream_t.

enum class Activation : matmill_activation {
  none = MATMILL_ACTIVATION_NONE,
  relu = MATMILL_ACTIVATION_RELU,
  gelu = MATMILL_ACTIVATION_GELU,
  gelu_tanh = MATMILL_ACTIVATION_GELU_TANH,
  silu = MATMILL_ACTIVATION_SILU,
};

// A triangle includes the diagonal.
enum class Triangle : matmill_triangle {
  both = MATMILL_TRIANGLE_BOTH,
  lower = MATMILL_TRIANGLE_LOWER,
  upper = MATMILL_TRIANGLE_UPPER,
};

// The side of a grouped product that its offsets divide. B, A or C is then the batch.
enum class GroupAxis : matmill_group_axis {
  m = MATMILL_GROUP_AXIS_M,
  n = MATMILL_GROUP_AXIS_N,
  k = MATMILL_GROUP_AXIS_K,
};

// With every option, C = activation(alpha * scale_a * scale_b * (A * B) + beta * C + bias), entry
// by entry. The bias and the scales are in the device's memory, and may be batches.
//
// For fp8, scale_a may also have a column for each 128 terms, and a row for each 128 rows. scale_b
// is then like its transpose.
struct GemmOptions {
  Scalar alpha = 1;
  Scalar beta = 0;
  Stream stream = nullptr;
  Precision precision = Precision::automatic;
  const char* kernel = nullptr;  // Forces a kernel by name.
  void* workspace = nullptr;     // The caller's own, in place of the context's pool.
  std::size_t workspace_bytes = 0;
  std::optional<std::size_t> workspace_limit = std::nullopt;
  std::optional<ConstView> bias = std::nullopt;  // m x 1, 1 x n or 1 x 1.
  Activation activation = Activation::none;
  std::optional<ConstView> scale_a = std::nullopt;  // m x 1 or 1 x 1, f32. For 8-bit inputs.
  std::optional<ConstView> scale_b = std::nullopt;  // 1 x n or 1 x 1, likewise.
  Triangle triangle = Triangle::both;               // The rest of C is neither read nor written.
  matmill_workspace_callback allocate = nullptr;    // The caller's allocator, in place of the pool.
  void* allocate_user = nullptr;
  std::optional<ConstView> addend = std::nullopt;  // What beta multiplies, in place of C.
  // In place of alpha: one value of the sums' type, in the device's memory.
  const void* device_alpha = nullptr;
  const void* device_beta = nullptr;  // Likewise for beta.
  bool pointer_arrays = false;        // Whether each matrix's `data` is an array of pointers there.
  std::optional<double> time_limit =
      std::nullopt;  // Refuses what is modelled to take more seconds.
  std::optional<ConstView> offsets = std::nullopt;  // The end of each group, as i32 or i64.
  GroupAxis group_axis = GroupAxis::m;
  bool batch_invariant = false;  // Whether a row's bits are not to depend on the other rows.
};

struct GemmChoice {
  std::string kernel;
  std::size_t workspace_bytes = 0;
};

namespace detail {

// It points into `options`, and into itself.
class CGemmOptions : public matmill_gemm_options {
 public:
  explicit CGemmOptions(const GemmOptions& options) noexcept
      : matmill_gemm_options(sized<matmill_gemm_options>()) {
    alpha = &options.alpha;
    beta = &options.beta;
    stream = options.stream;
    kernel = options.kernel;
    workspace = options.workspace;
    workspace_bytes = options.workspace_bytes;
    workspace_limit = options.workspace_limit ? &*options.workspace_limit : nullptr;
    precision = static_cast<matmill_precision>(options.precision);
    if (options.bias) bias = &(bias_ = to_c(*options.bias));
    if (options.scale_a) scale_a = &(scale_a_ = to_c(*options.scale_a));
    if (options.scale_b) scale_b = &(scale_b_ = to_c(*options.scale_b));
    activation = static_cast<matmill_activation>(options.activation);
    triangle = static_cast<matmill_triangle>(options.triangle);
    allocate = options.allocate;
    allocate_user = options.allocate_user;
    if (options.addend) addend = &(addend_ = to_c(*options.addend));
    device_alpha = options.device_alpha;
    device_beta = options.device_beta;
    pointer_arrays = options.pointer_arrays ? 1 : 0;
    time_limit = options.time_limit ? &*options.time_limit : nullptr;
    if (options.offsets) offsets = &(offsets_ = to_c(*options.offsets));
    group_axis = static_cast<matmill_group_axis>(options.group_axis);
    batch_invariant = options.batch_invariant ? 1 : 0;
  }
  CGemmOptions(const CGemmOptions&) = delete;
  CGemmOptions& operator=(const CGemmOptions&) = delete;

 private:
  matmill_view bias_{};
  matmill_view scale_a_{};
  matmill_view scale_b_{};
  matmill_view addend_{};
  matmill_view offsets_{};
};

template <class Function, class... Rest>
matmill_status call_on_views(Function function, const Context& context, const ConstView& a,
                             const ConstView& b, const ConstView& c, const GemmOptions& options,
                             Rest... rest) noexcept {
  const matmill_view ca = to_c(a);
  const matmill_view cb = to_c(b);
  const matmill_view cc = to_c(c);
  const CGemmOptions c_options(options);
  return function(context.handle(), &ca, &cb, &cc, &c_options, rest...);
}

}  // namespace detail

// Each form of gemm throws Error, and has a try_gemm that returns the status instead. On a GPU they
// only enqueue work, and can be captured in a CUDA graph. On the CPU they block.

[[nodiscard]] inline Status try_gemm(const Context& context, const ConstView& a, const ConstView& b,
                                     const View& c, const GemmOptions& options = {}) noexcept {
  return static_cast<Status>(detail::call_on_views(matmill_gemm, context, a, b, c, options));
}

inline void gemm(const Context& context, const ConstView& a, const ConstView& b, const View& c,
                 const GemmOptions& options = {}) {
  detail::check(static_cast<matmill_status>(try_gemm(context, a, b, c, options)));
}

// BLAS order, on column-major matrices. The alpha and beta in `options` are not used.
template <Element In, Element Out>
[[nodiscard]] Status try_gemm(const Context& context, char transa, char transb, std::int64_t m,
                              std::int64_t n, std::int64_t k, Scalar alpha, const In* a,
                              std::int64_t lda, const In* b, std::int64_t ldb, Scalar beta, Out* c,
                              std::int64_t ldc, const GemmOptions& options = {}) noexcept {
  const detail::CGemmOptions c_options(options);
  return static_cast<Status>(matmill_gemm_blas(
      context.handle(), transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc,
      static_cast<matmill_type>(type_of<In>), static_cast<matmill_type>(type_of<Out>), &c_options));
}

template <Element In, Element Out>
void gemm(const Context& context, char transa, char transb, std::int64_t m, std::int64_t n,
          std::int64_t k, Scalar alpha, const In* a, std::int64_t lda, const In* b,
          std::int64_t ldb, Scalar beta, Out* c, std::int64_t ldc,
          const GemmOptions& options = {}) {
  detail::check(static_cast<matmill_status>(
      try_gemm(context, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, options)));
}

// BLAS order, on the calling thread's current GPU.
template <Element In, Element Out>
[[nodiscard]] Status try_gemm(char transa, char transb, std::int64_t m, std::int64_t n,
                              std::int64_t k, Scalar alpha, const In* a, std::int64_t lda,
                              const In* b, std::int64_t ldb, Scalar beta, Out* c, std::int64_t ldc,
                              Stream stream = nullptr) noexcept {
  auto options = detail::sized<matmill_gemm_options>();
  options.stream = stream;
  return static_cast<Status>(matmill_gemm_blas(
      nullptr, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc,
      static_cast<matmill_type>(type_of<In>), static_cast<matmill_type>(type_of<Out>), &options));
}

template <Element In, Element Out>
void gemm(char transa, char transb, std::int64_t m, std::int64_t n, std::int64_t k, Scalar alpha,
          const In* a, std::int64_t lda, const In* b, std::int64_t ldb, Scalar beta, Out* c,
          std::int64_t ldc, Stream stream = nullptr) {
  detail::check(static_cast<matmill_status>(
      try_gemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, stream)));
}

// What gemm would do with these arguments. It runs nothing and reads no matrix.
inline GemmChoice choose(const Context& context, const ConstView& a, const ConstView& b,
                         const View& c, const GemmOptions& options = {}) {
  auto choice = detail::sized<matmill_gemm_choice>();
  detail::check(detail::call_on_views(matmill_gemm_choose, context, a, b, c, options, &choice));
  return {choice.kernel, choice.workspace_bytes};
}

// The bytes of workspace that gemm would like for these arguments.
inline std::size_t workspace_size(const Context& context, const ConstView& a, const ConstView& b,
                                  const View& c, const GemmOptions& options = {}) {
  return choose(context, a, b, c, options).workspace_bytes;
}

}  // namespace matmill
