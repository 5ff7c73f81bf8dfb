// Multiplies plain PyTorch tensors with no Python code on the way.
#include <algorithm>
#include <span>
#include <utility>

#include "dlpack.hpp"
#include "module.hpp"

namespace mm::python {
namespace {

// The parts of PyTorch that the short cut uses. Their references are never given back, since the
// interpreter has gone when static destructors run.
struct Torch {
  const DLPackExchangeAPI* exchange = nullptr;
  nb::handle tensor_type, parameter_type;
  nb::handle is_grad_enabled, increment_version;
  nb::handle is_conj, is_neg, new_empty_strided;
  // What torch.compile's code allocates with, on the current GPU, in under half the time. Since
  // they are private, they may be None.
  nb::handle empty_on_cpu, empty_on_gpu, current_gpu;
  nb::handle requires_grad, dtype;  // The attributes' names.
  double most_host_work = 0;
} torch;

void know_torch(const nb::module_& module, double most_host_work) {
  const nb::object type = module.attr("Tensor");
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return;
  const auto* exchange =
      static_cast<const DLPackExchangeAPI*>(nb::borrow<nb::capsule>(capsule).data());
  if (exchange->header.version.major != DLPACK_MAJOR_VERSION ||
      exchange->dltensor_from_py_object_no_sync == nullptr) {
    return;
  }
  const auto keep = [](nb::object value) { return value.release(); };
  const auto find = [&](std::initializer_list<const char*> path) {
    nb::object value = module;
    for (const char* name : path) value = nb::getattr(value, name, nb::none());
    return keep(value);
  };
  torch = {exchange,
           keep(type),
           keep(module.attr("nn").attr("Parameter")),
           keep(module.attr("is_grad_enabled")),
           keep(module.attr("autograd").attr("graph").attr("increment_version")),
           keep(type.attr("is_conj")),
           keep(type.attr("is_neg")),
           keep(type.attr("new_empty_strided")),
           find({"_C", "_dynamo", "guards", "_empty_strided_cpu"}),
           find({"_C", "_dynamo", "guards", "_empty_strided_cuda"}),
           find({"_C", "_cuda_getDevice"}),
           PyUnicode_InternFromString("requires_grad"),
           PyUnicode_InternFromString("dtype"),
           most_host_work};
}

bool is_true(const nb::object& value) { return value.ptr() == Py_True; }
bool is_torch(nb::handle value) {
  return value.type().is(torch.tensor_type) || value.type().is(torch.parameter_type);
}

struct Tensor {
  matmill_view view;
  int axes;
  std::optional<int> gpu;

  [[nodiscard]] bool shares_type_and_device(const Tensor& other) const {
    return view.type == other.view.type && gpu == other.gpu;
  }

  [[nodiscard]] bool is_like(const Tensor& other) const {
    return shares_type_and_device(other) && view.batch == other.view.batch && axes == other.axes;
  }
};

// Nothing, unless it is a dense matrix or batch that is not empty.
std::optional<Tensor> borrow(nb::handle value) {
  DLTensor tensor;
  if (!is_torch(value)) return std::nullopt;
  if (torch.exchange->dltensor_from_py_object_no_sync(value.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const bool on_gpu = tensor.device.device_type == kDLCUDA;
  if ((tensor.ndim != 2 && tensor.ndim != 3) || tensor.strides == nullptr ||
      (!on_gpu && tensor.device.device_type != kDLCPU) ||
      std::ranges::count(std::span(tensor.shape, tensor.ndim), 0) > 0) {
    return std::nullopt;
  }
  const int row = tensor.ndim - 2;
  return Tensor{{.struct_size = sizeof(matmill_view),
                 .data = first_entry(tensor),
                 .type = type_of(tensor.dtype),
                 .conjugate = 0,
                 .rows = tensor.shape[row],
                 .cols = tensor.shape[row + 1],
                 .row_stride = tensor.strides[row],
                 .col_stride = tensor.strides[row + 1],
                 .batch = row > 0 ? tensor.shape[0] : 1,
                 .batch_stride = tensor.strides[0]},
                tensor.ndim,
                on_gpu ? std::optional(tensor.device.device_id) : std::nullopt};
}

// The same for a caller's tensor, of a type that is its own product's. DLPack does not show a
// pending negation or conjugation, nor that a gradient is wanted.
std::optional<Tensor> borrow_plain(nb::handle value) {
  const std::optional<Tensor> tensor = borrow(value);
  if (!tensor) return std::nullopt;
  const matmill_type type = tensor->view.type;
  const bool real =
      type == MATMILL_F64 || type == MATMILL_F32 || type == MATMILL_F16 || type == MATMILL_BF16;
  const bool complex = type == MATMILL_C64 || type == MATMILL_C128;
  if (!(real || (complex && !is_true(torch.is_conj(value)))) || is_true(torch.is_neg(value)) ||
      (is_true(value.attr(torch.requires_grad)) && is_true(torch.is_grad_enabled()))) {
    return std::nullopt;
  }
  return tensor;
}

// DLPack's own allocator would wrap the memory as foreign, so that record_stream ignored it.
nb::object allocate_like(nb::handle a, const Tensor& left, std::int64_t n) {
  const std::int64_t m = left.view.rows;
  const bool batched = left.axes == 3;
  const nb::tuple shape = batched ? nb::make_tuple(left.view.batch, m, n) : nb::make_tuple(m, n);
  const nb::tuple strides = batched ? nb::make_tuple(m * n, n, 1) : nb::make_tuple(n, 1);
  const nb::handle direct = left.gpu ? torch.empty_on_gpu : torch.empty_on_cpu;
  const bool current =
      !left.gpu || (!torch.current_gpu.is_none() && nb::cast<int>(torch.current_gpu()) == left.gpu);
  if (direct.is_none() || !current) return torch.new_empty_strided(a, shape, strides);
  return direct(shape, strides, a.attr(torch.dtype));
}

// Makes one tall product of a batch that shares its B, if the strides allow it.
void fold(matmill_view& a, matmill_view& c) {
  for (const matmill_view* view : {&a, &c}) {
    if (view->batch_stride != view->rows * view->row_stride) return;
  }
  for (matmill_view* view : {&a, &c}) view->rows *= std::exchange(view->batch, 1);
}

// None leaves the call to the general path, which also words the errors.
nb::object quick_matmul(nb::handle a, nb::handle b, nb::handle out, nb::handle given_alpha,
                        nb::handle given_beta) {
  std::optional<Tensor> left = borrow_plain(a);
  const std::optional<Tensor> right = left ? borrow_plain(b) : std::nullopt;
  Number number_alpha;
  Number number_beta;
  if (!right ||
      !(right->axes == 2 ? right->shares_type_and_device(*left) : right->is_like(*left)) ||
      left->view.cols != right->view.rows || !nb::try_cast(given_alpha, number_alpha) ||
      !nb::try_cast(given_beta, number_beta) || (out.is_none() && number_beta != 0.0)) {
    return nb::none();
  }
  const std::int64_t m = left->view.rows;
  const std::int64_t n = right->view.cols;
  const double entries = static_cast<double>(left->view.batch) * m * n;
  if (entries > 0x1p62 || (!left->gpu && entries * left->view.cols > torch.most_host_work)) {
    return nb::none();
  }

  nb::object c = out.is_none() ? allocate_like(a, *left, n) : nb::borrow(out);
  std::optional<Tensor> result = out.is_none() ? borrow(c) : borrow_plain(c);
  if (!result || !result->is_like(*left) || result->view.rows != m || result->view.cols != n) {
    return nb::none();
  }

  if (left->axes > right->axes) fold(left->view, result->view);

  void* stream = nullptr;
  if (left->gpu && torch.exchange->current_work_stream(kDLCUDA, *left->gpu, &stream) != 0) {
    throw nb::python_error();
  }
  const matmill_scalar alpha = to_scalar(number_alpha);
  const matmill_scalar beta = to_scalar(number_beta);
  auto options = sized<matmill_gemm_options>();
  options.alpha = &alpha;
  options.beta = &beta;
  options.stream = static_cast<CUstream_st*>(stream);
  matmill_context* context = context_for(left->gpu);
  check(released(
      [&] { return matmill_gemm(context, &left->view, &right->view, &result->view, &options); }));
  if (!out.is_none()) torch.increment_version(out);
  return c;
}

}  // namespace

void bind_torch(nb::module_& module) {
  using nb::arg;
  module.def("know_torch", know_torch);
  module.def("quick_matmul", quick_matmul, arg().none(), arg().none(), arg().none(), arg().none(),
             arg().none());
}

}  // namespace mm::python
