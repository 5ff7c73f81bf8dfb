// matmill_gemm, with workspace from the context's pool or from the caller's allocator.
#include "gemm.hpp"

#include "calls.hpp"
#include "overflow.hpp"

namespace mm::python {
namespace {

using OptionalView = std::optional<nb::tuple>;

std::int64_t gemm(std::optional<int> gpu, const nb::tuple& a, const nb::tuple& b,
                  const nb::tuple& c, Number alpha, Number beta, matmill_precision precision,
                  const nb::int_& stream, const OptionalView& given_bias,
                  matmill_activation activation, const OptionalView& given_scale_a,
                  const OptionalView& given_scale_b, const std::optional<nb::callable>& allocate,
                  bool count_overflows, const OptionalView& given_offsets,
                  matmill_group_axis group_axis, bool batch_invariant) {
  Gemm product{gpu, to_view(a), to_view(b), to_view(c), alpha, beta};
  product.stream = PyLong_AsVoidPtr(stream.ptr());
  product.counts_overflows = count_overflows;
  if (allocate) product.allocate = allocator_of(*allocate);
  matmill_view bias{};
  matmill_view scale_a{};
  matmill_view scale_b{};
  matmill_view offsets{};
  auto options = sized<matmill_gemm_options>();
  options.precision = precision;
  options.activation = activation;
  if (given_bias) options.bias = &(bias = to_view(*given_bias));
  if (given_scale_a) options.scale_a = &(scale_a = to_view(*given_scale_a));
  if (given_scale_b) options.scale_b = &(scale_b = to_view(*given_scale_b));
  if (given_offsets) options.offsets = &(offsets = to_view(*given_offsets));
  options.group_axis = group_axis;
  options.batch_invariant = batch_invariant ? 1 : 0;
  return run_gemm(product, options);
}

}  // namespace

std::int64_t run_gemm(const Gemm& product, matmill_gemm_options options) {
  const matmill_scalar alpha = to_scalar(product.alpha);
  const matmill_scalar beta = to_scalar(product.beta);
  options.alpha = &alpha;
  options.beta = &beta;
  options.stream = static_cast<CUstream_st*>(product.stream);
  Workspace workspace{product.allocate};
  if (product.gpu) workspace.attach_to(options);
  matmill_context* context = context_for(product.gpu);
  std::optional<OverflowCount> overflows;
  if (!product.gpu && product.counts_overflows) overflows.emplace(product.c, alpha, beta);
  const matmill_status status =
      released([&] { return matmill_gemm(context, &product.a, &product.b, &product.c, &options); });
  workspace.callback.rethrow();
  check(status);
  return overflows ? overflows->count(product.a, product.b) : 0;
}

void bind_gemm(nb::module_& module) {
  using nb::arg;
  module.def("gemm", gemm, arg("gpu").none(), arg("a"), arg("b"), arg("c"), arg("alpha") = 1,
             arg("beta") = 0, arg("precision") = 0, arg("stream") = 0, arg("bias") = nb::none(),
             arg("activation") = 0, arg("scale_a") = nb::none(), arg("scale_b") = nb::none(),
             arg("allocate") = nb::none(), arg("count_overflows") = false,
             arg("offsets") = nb::none(), arg("group_axis") = 0, arg("batch_invariant") = false);
  module.def("trim", [] { check(released(matmill_trim)); });
}

}  // namespace mm::python
