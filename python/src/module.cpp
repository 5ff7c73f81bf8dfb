// The module's entry point, and the conversions of errors, types and views.
#include "module.hpp"

#include <cerrno>
#include <map>
#include <system_error>

namespace mm::python {
namespace {

PyObject* verification_error = nullptr;

PyObject* exception_for(matmill_status status, std::string_view message) {
  const auto caused_by = [&](int code) {
    return message.ends_with(std::generic_category().message(code));
  };
  if (caused_by(ENOENT) || message.starts_with("no file matches")) return PyExc_FileNotFoundError;
  if (caused_by(EACCES)) return PyExc_PermissionError;
  switch (status) {
    case MATMILL_INVALID_ARGUMENT:
    case MATMILL_BUDGET_TOO_SMALL: return PyExc_ValueError;
    case MATMILL_UNSUPPORTED: return PyExc_NotImplementedError;
    case MATMILL_OUT_OF_MEMORY: return PyExc_MemoryError;
    case MATMILL_IO_ERROR: return PyExc_OSError;
    case MATMILL_VERIFICATION_FAILED: return verification_error;
    default: return PyExc_RuntimeError;
  }
}

}  // namespace

void check(matmill_status status) {
  if (status == MATMILL_OK) return;
  const char* message = matmill_last_error();
  PyErr_SetObject(exception_for(status, message), text(message).ptr());
  throw nb::python_error();
}

nb::object text(const char* bytes) {
  PyObject* decoded = PyUnicode_DecodeFSDefault(bytes);
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

matmill_type type_named(std::optional<std::string_view> name) {
  if (!name) return MATMILL_TYPE_DEFAULT;
  for (matmill_type type = MATMILL_F64; matmill_type_name(type) != nullptr; ++type) {
    if (matmill_type_name(type) == *name) return type;
  }
  throw nb::value_error("that is not the name of a type");
}

matmill_view to_view(const nb::tuple& view) {
  const matmill_type type = type_named(nb::cast<std::string_view>(view[1]));
  const auto size = static_cast<std::int64_t>(matmill_type_size(type));
  const auto field = [&](std::size_t index) { return nb::cast<std::int64_t>(view[index]); };
  return {.struct_size = sizeof(matmill_view),
          .data = PyLong_AsVoidPtr(nb::object(view[0]).ptr()),
          .type = type,
          .conjugate = nb::cast<bool>(view[2]) ? 1 : 0,
          .rows = field(3),
          .cols = field(4),
          .row_stride = field(5) / size,
          .col_stride = field(6) / size,
          .batch = field(7),
          .batch_stride = field(8) / size};
}

matmill_context* context_for(std::optional<int> gpu) {
  // The contexts are never destroyed: CUDA may have shut down before static destructors run.
  static auto& contexts = *new std::map<std::optional<int>, matmill_context*>;
  matmill_context*& context = contexts[gpu];
  if (context == nullptr) {
    check(gpu ? matmill_context_create_gpu(*gpu, &context) : matmill_context_create_cpu(&context));
  }
  return context;
}

}  // namespace mm::python

NB_MODULE(_core, module) {
  using namespace mm::python;
  verification_error = PyErr_NewExceptionWithDoc(
      "matmill.VerificationError", "The result failed its check.", PyExc_ArithmeticError, nullptr);
  module.attr("VerificationError") = nb::handle(verification_error);
  module.attr("version") = matmill_version();
  bind_calls(module);
  bind_dlpack(module);
  bind_gemm(module);
  bind_multiply(module);
  bind_rules(module);
  bind_torch(module);
}
