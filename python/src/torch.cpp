// Multiplies plain PyTorch tensors with no Python code on the way.
#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "calls.hpp"
#include "dlpack.hpp"
#include "gemm.hpp"
#include "job.hpp"

namespace mm::python {
namespace {

// The parts of PyTorch that the short cut uses. Their references are never given back, since the
// interpreter has gone when static destructors run.
struct Torch {
  const DLPackExchangeAPI* exchange = nullptr;
  nb::handle tensor_type, parameter_type;
  nb::handle is_grad_enabled, increment_version;
  nb::handle is_conj, is_neg, storage_offset, untyped_storage, new_empty_strided;
  nb::handle byte_type, index_type, float_type, out_of_memory;
  // What shows that PyTorch wants to see each operation: a function, and two modules' globals.
  nb::handle is_tracing, forward_ad, python_dispatch;
  // The same for operators that have derivatives: in a profile, a mode or torch.func's transforms.
  std::array<nb::handle, 3> wants_operators;
  nb::handle saving_hooks;  // Gives those that autograd's saved tensors go through, or None.
  // What torch.compile's code allocates with, on the current GPU, in under half the time. Since
  // they are private, they may be None.
  nb::handle empty_on_cpu, empty_on_gpu, current_gpu;
  nb::handle requires_grad, dtype, dual_level, in_mode;  // The attributes' names.
  nb::handle warn_of_overflow;
  double most_host_work = 0;
} torch;

void know_torch(const nb::module_& module, double most_host_work,
                const nb::callable& warn_of_overflow) {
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
           keep(type.attr("storage_offset")),
           keep(type.attr("untyped_storage")),
           keep(type.attr("new_empty_strided")),
           keep(module.attr("uint8")),
           keep(module.attr("int64")),
           keep(module.attr("float32")),
           keep(module.attr("OutOfMemoryError")),
           keep(module.attr("_C").attr("_is_tracing")),
           keep(module.attr("autograd").attr("forward_ad").attr("__dict__")),
           keep(module.attr("utils").attr("_python_dispatch").attr("__dict__")),
           {find({"_C", "_autograd", "_profiler_enabled"}),
            find({"_C", "_is_torch_function_mode_enabled"}),
            find({"_C", "_are_functorch_transforms_active"})},
           find({"_C", "_autograd", "_top_saved_tensors_default_hooks"}),
           find({"_C", "_dynamo", "guards", "_empty_strided_cpu"}),
           find({"_C", "_dynamo", "guards", "_empty_strided_cuda"}),
           find({"_C", "_cuda_getDevice"}),
           PyUnicode_InternFromString("requires_grad"),
           PyUnicode_InternFromString("dtype"),
           PyUnicode_InternFromString("_current_level"),
           PyUnicode_InternFromString("_is_in_torch_dispatch_mode"),
           keep(warn_of_overflow),
           most_host_work};
}

bool is_true(const nb::object& value) { return value.ptr() == Py_True; }
bool is_torch(nb::handle value) {
  return value.type().is(torch.tensor_type) || value.type().is(torch.parameter_type);
}

// Whether a tensor may have a tangent, or operations may be being recorded or faked.
bool is_watched() {
  PyObject* level = PyDict_GetItem(torch.forward_ad.ptr(), torch.dual_level.ptr());
  return level == nullptr || PyLong_AsLong(level) >= 0 ||
         PyDict_GetItem(torch.python_dispatch.ptr(), torch.in_mode.ptr()) != Py_False ||
         is_true(torch.is_tracing());
}

bool wants_operators() {
  return is_watched() || std::ranges::any_of(torch.wants_operators, [](nb::handle asks) {
           return asks.is_none() || is_true(asks());
         });
}

// A tensor as alpha or beta may carry a gradient.
bool to_number(nb::handle value, Number& number) {
  const bool tensor = !PyLong_CheckExact(value.ptr()) && !PyFloat_CheckExact(value.ptr()) &&
                      nb::isinstance(value, torch.tensor_type);
  return !tensor && nb::try_cast(value, number);
}

// A zero tensor, a functional one and one whose storage was freed have a null pointer, to which a
// slice adds its offset. No offset is as large as a usual address, which so needs no call.
bool has_memory(nb::handle value, const matmill_view& view) {
  const auto address = reinterpret_cast<std::uintptr_t>(view.data);
  return address >= std::uintptr_t{1} << 44U ||
         address !=
             nb::cast<std::size_t>(torch.storage_offset(value)) * matmill_type_size(view.type);
}

// Memory that PyTorch did not allocate may be a file's, which another address maps too.
bool may_map_a_file(nb::handle value) {
  return !is_true(torch.untyped_storage(value).attr("resizable")());
}

struct Tensor {
  matmill_view view;
  int axes;
  std::optional<int> gpu;
  const std::int64_t* shape;

  [[nodiscard]] bool shares_type_and_device(const Tensor& other) const {
    return view.type == other.view.type && gpu == other.gpu;
  }

  [[nodiscard]] bool is_like(const Tensor& other) const {
    return shares_type_and_device(other) && view.batch == other.view.batch && axes == other.axes;
  }
};

// Nothing, unless it is dense and not empty, and one stride steps through its matrices. A vector is
// a row.
std::optional<Tensor> borrow(nb::handle value) {
  DLTensor tensor;
  if (!is_torch(value)) return std::nullopt;
  if (torch.exchange->dltensor_from_py_object_no_sync(value.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const bool on_gpu = tensor.device.device_type == kDLCUDA;
  if (tensor.ndim == 0 || tensor.strides == nullptr ||
      (!on_gpu && tensor.device.device_type != kDLCPU) ||
      std::ranges::count(std::span(tensor.shape, tensor.ndim), 0) > 0) {
    return std::nullopt;
  }
  const int col = tensor.ndim - 1;
  const int row = col - 1;
  matmill_view view{.struct_size = sizeof(matmill_view),
                    .data = first_entry(tensor),
                    .type = type_of(tensor.dtype),
                    .conjugate = 0,
                    .rows = row >= 0 ? tensor.shape[row] : 1,
                    .cols = tensor.shape[col],
                    .row_stride = row >= 0 ? tensor.strides[row] : tensor.shape[col],
                    .col_stride = tensor.strides[col],
                    .batch = 1,
                    .batch_stride = 0};
  for (int axis = row - 1; axis >= 0; --axis) {
    if (view.batch == 1) view.batch_stride = tensor.strides[axis];
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != view.batch * view.batch_stride) {
      return std::nullopt;
    }
    view.batch *= tensor.shape[axis];
  }
  return Tensor{view, tensor.ndim, on_gpu ? std::optional(tensor.device.device_id) : std::nullopt,
                tensor.shape};
}

// The same for a caller's tensor, of a type that is its own product's. DLPack does not show a
// pending negation or conjugation.
std::optional<Tensor> borrow_plain(nb::handle value) {
  const std::optional<Tensor> tensor = borrow(value);
  if (!tensor) return std::nullopt;
  const matmill_type type = tensor->view.type;
  const bool real =
      type == MATMILL_F64 || type == MATMILL_F32 || type == MATMILL_F16 || type == MATMILL_BF16;
  const bool complex = type == MATMILL_C64 || type == MATMILL_C128;
  if (!(real || (complex && !is_true(torch.is_conj(value)))) || is_true(torch.is_neg(value)) ||
      !has_memory(value, tensor->view)) {
    return std::nullopt;
  }
  return tensor;
}

bool wants_gradient(nb::handle value) {
  return is_true(value.attr(torch.requires_grad)) && is_true(torch.is_grad_enabled());
}

// Likewise, of a matrix or a batch that needs no gradient.
std::optional<Tensor> borrow_matrices(nb::handle value) {
  const std::optional<Tensor> tensor = borrow_plain(value);
  const bool suits = tensor && (tensor->axes == 2 || tensor->axes == 3) && !wants_gradient(value);
  return suits ? tensor : std::nullopt;
}

// DLPack's own allocator would wrap the memory as foreign, so that record_stream ignored it.
nb::object allocate_beside(nb::handle a, std::optional<int> gpu, const nb::tuple& shape,
                           const nb::tuple& strides, nb::handle dtype) {
  const nb::handle direct = gpu ? torch.empty_on_gpu : torch.empty_on_cpu;
  const bool current =
      !gpu || (!torch.current_gpu.is_none() && nb::cast<int>(torch.current_gpu()) == gpu);
  if (!direct.is_none() && current) return direct(shape, strides, dtype);
  return torch.new_empty_strided(a, shape, strides, nb::arg("dtype") = dtype);
}

// In A's shape, but with n columns, and by default of its type.
nb::object allocate_result(nb::handle a, const Tensor& left, std::int64_t n,
                           nb::handle dtype = {}) {
  const auto shape = nb::steal<nb::tuple>(PyTuple_New(left.axes));
  const auto strides = nb::steal<nb::tuple>(PyTuple_New(left.axes));
  if (!shape.is_valid() || !strides.is_valid()) throw nb::python_error();
  std::int64_t stride = 1;
  for (int axis = left.axes - 1; axis >= 0; --axis) {
    const std::int64_t length = axis == left.axes - 1 ? n : left.shape[axis];
    PyTuple_SetItem(shape.ptr(), axis, nb::int_(length).release().ptr());
    PyTuple_SetItem(strides.ptr(), axis, nb::int_(stride).release().ptr());
    stride *= length;
  }
  return allocate_beside(a, left.gpu, shape, strides,
                         dtype.is_valid() ? nb::borrow(dtype) : nb::object(a.attr(torch.dtype)));
}

std::pair<nb::object, void*> allocate_workspace(nb::handle a, int gpu, std::size_t bytes) {
  try {
    const nb::object row = allocate_beside(a, gpu, nb::make_tuple(1, bytes),
                                           nb::make_tuple(bytes, 1), torch.byte_type);
    const std::optional<Tensor> tensor = borrow(row);
    return {row, tensor ? const_cast<void*>(tensor->view.data) : nullptr};
  } catch (const nb::python_error& error) {
    if (!error.matches(torch.out_of_memory)) throw;
    return {};
  }
}

// Makes one tall matrix of a batch, if its strides allow it.
bool fold(matmill_view& view) {
  if (view.batch == 1) return true;
  if (view.rows == 1) view.row_stride = view.batch_stride;
  if (view.batch_stride != view.rows * view.row_stride) return false;
  view.rows *= std::exchange(view.batch, 1);
  return true;
}

// Gives a product or a job the stream and the allocator of the GPU that holds `a`.
template <class Work>
void follow_pytorch(Work& product, nb::handle a) {
  if (!product.gpu) return;
  if (torch.exchange->current_work_stream(kDLCUDA, *product.gpu, &product.stream) != 0) {
    throw nb::python_error();
  }
  product.allocate = [a, gpu = *product.gpu](std::size_t bytes) {
    return allocate_workspace(a, gpu, bytes);
  };
}

double entries_of(const matmill_view& a, std::int64_t n) {
  return static_cast<double>(a.batch) * static_cast<double>(a.rows) * static_cast<double>(n);
}

// None leaves the call to the general path, which also words the errors.
nb::object quick_matmul(nb::handle a, nb::handle b, nb::handle out, nb::handle given_alpha,
                        nb::handle given_beta) {
  if (!is_torch(a)) return nb::none();
  const Call call;  // PyTorch's methods release the GIL too.
  if (is_watched()) return nb::none();
  std::optional<Tensor> left = borrow_matrices(a);
  const std::optional<Tensor> right = left ? borrow_matrices(b) : std::nullopt;
  Number number_alpha;
  Number number_beta;
  if (!right ||
      !(right->axes == 2 ? right->shares_type_and_device(*left) : right->is_like(*left)) ||
      left->view.cols != right->view.rows || !to_number(given_alpha, number_alpha) ||
      !to_number(given_beta, number_beta) || (out.is_none() && number_beta != 0.0)) {
    return nb::none();
  }
  const std::int64_t m = left->view.rows;
  const std::int64_t n = right->view.cols;
  const double entries = entries_of(left->view, n);
  if (entries > 0x1p62 || (!left->gpu && entries * left->view.cols > torch.most_host_work)) {
    return nb::none();
  }

  nb::object c = out.is_none() ? allocate_result(a, *left, n) : nb::borrow(out);
  std::optional<Tensor> result = out.is_none() ? borrow(c) : borrow_matrices(c);
  if (!result || !result->is_like(*left) || result->view.rows != m || result->view.cols != n) {
    return nb::none();
  }
  if (!out.is_none() && !left->gpu && may_map_a_file(out) &&
      (may_map_a_file(a) || may_map_a_file(b))) {
    return nb::none();
  }

  if (matmill_view tall_a = left->view, tall_c = result->view;
      left->axes > right->axes && fold(tall_a) && fold(tall_c)) {
    left->view = tall_a;
    result->view = tall_c;
  }

  Gemm product{left->gpu, left->view, right->view, result->view, number_alpha, number_beta};
  follow_pytorch(product, a);
  const std::int64_t overflowed = run_gemm(product);
  if (!out.is_none()) torch.increment_version(out);
  if (overflowed > 0) torch.warn_of_overflow(overflowed, matmill_type_name(product.c.type));
  return c;
}

// The operator's product with one matrix, or its transpose, outside PyTorch's dispatcher. If a
// gradient is wanted, it returns what `attach` makes of the arguments and of a result that has no
// smooth activation yet. None leaves the call to the operator.
nb::object quick_product(nb::handle a, nb::handle b, bool transposes, nb::handle bias,
                         matmill_activation activation, nb::handle attach) {
  if (!is_torch(a)) return nb::none();
  const Call call;
  if (wants_operators()) return nb::none();
  std::optional<Tensor> left = borrow_plain(a);
  std::optional<Tensor> right = left ? borrow_plain(b) : std::nullopt;
  if (!right || right->axes != 2 || !right->shares_type_and_device(*left)) return nb::none();
  if (transposes) {
    std::swap(right->view.rows, right->view.cols);
    std::swap(right->view.row_stride, right->view.col_stride);
  }
  const std::int64_t n = right->view.cols;
  const std::optional<Tensor> row = borrow_plain(bias);
  const bool adds =
      row && row->axes == 1 && row->view.cols == n && row->shares_type_and_device(*left);
  if (left->view.cols != right->view.rows || entries_of(left->view, n) > 0x1p62 ||
      !(adds || bias.is_none()) || !fold(left->view)) {
    return nb::none();
  }
  const bool tracked = wants_gradient(a) || wants_gradient(b) || (adds && wants_gradient(bias));
  // A checkpoint must save the same tensors in both its runs, though only one may be watched.
  if (tracked && (torch.saving_hooks.is_none() || !torch.saving_hooks(true).is_none())) {
    return nb::none();
  }
  nb::object c = allocate_result(a, *left, n);
  std::optional<Tensor> result = borrow(c);
  if (!result || !fold(result->view)) return nb::none();

  auto options = sized<matmill_gemm_options>();
  if (adds) options.bias = &row->view;
  if (!tracked || activation == MATMILL_ACTIVATION_RELU) options.activation = activation;
  Gemm product{left->gpu, left->view, right->view, result->view, 1, 0};
  product.counts_overflows = false;
  follow_pytorch(product, a);
  run_gemm(product, options);
  return tracked ? attach(a, b, transposes, bias, activation, c) : c;
}

// A Gram matrix if `b` is None, or a product with these options, of matrices on a GPU. None leaves
// the call to the general path.
nb::object quick_job(nb::handle a, nb::handle b, std::int64_t top_k, matmill_normalize normalize,
                     matmill_metric metric) {
  if (!is_torch(a)) return nb::none();
  const Call call;
  if (is_watched()) return nb::none();
  const std::optional<Tensor> left = borrow_matrices(a);
  if (!left || !left->gpu || left->axes != 2) return nb::none();
  Job job{.gpu = left->gpu, .a = left->view};
  if (!b.is_none()) {
    const std::optional<Tensor> right = borrow_matrices(b);
    if (!right || !right->is_like(*left) || left->view.cols != right->view.rows) return nb::none();
    job.b = right->view;
  }
  const std::int64_t n = job.b ? job.b->cols : job.a.rows;
  if (entries_of(job.a, n) > 0x1p56) return nb::none();
  const bool widens = top_k > 0 && (job.a.type == MATMILL_F16 || job.a.type == MATMILL_BF16);
  const nb::object c =
      allocate_result(a, *left, top_k > 0 ? top_k : n, widens ? torch.float_type : nb::handle());
  const nb::object indices =
      top_k > 0 ? allocate_result(a, *left, top_k, torch.index_type) : nb::none();
  const std::optional<Tensor> result = borrow(c);
  if (!result) return nb::none();
  job.c = result->view;
  if (top_k > 0) job.indices = borrow(indices).value().view;

  auto options = sized<matmill_multiply_options>();
  options.top_k = top_k;
  options.normalize = normalize;
  options.metric = metric;
  follow_pytorch(job, a);
  if (!enqueue_job(job, options)) return nb::none();
  return top_k > 0 ? nb::make_tuple(c, indices) : c;
}

}  // namespace

void bind_torch(nb::module_& module) {
  using nb::arg;
  module.def("know_torch", know_torch);
  module.def("quick_matmul", quick_matmul, arg().none(), arg().none(), arg().none(), arg().none(),
             arg().none());
  module.def("quick_job", quick_job, arg().none(), arg().none(), arg(), arg(), arg());
  module.def("quick_product", quick_product, arg().none(), arg().none(), arg(), arg().none(), arg(),
             arg());
}

}  // namespace mm::python
