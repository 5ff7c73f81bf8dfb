// What the parts of matmill._core share. The module is a thin layer over the C interface; the
// package's Python code decides what to call. matmill/_core.pyi describes each function.
#pragma once

#include <matmill/matmill.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <complex>
#include <optional>
#include <string_view>

namespace mm::python {

namespace nb = nanobind;
using matmill::detail::sized;
using Number = std::complex<double>;

// Raises the Python exception for a failed call.
void check(matmill_status status);

// A message or a name from the library, which may hold a path that is not UTF-8.
nb::object text(const char* bytes);

// None is the default type.
matmill_type type_named(std::optional<std::string_view> name);

// From a matmill._arrays.layout.View, whose strides are in bytes.
matmill_view to_view(const nb::tuple& view);

inline matmill_scalar to_scalar(Number value) { return {value.real(), value.imag()}; }

// The process's context for a GPU, or for the CPU. The GIL must be held.
matmill_context* context_for(std::optional<int> gpu);

void bind_calls(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_gemm(nb::module_& module);
void bind_multiply(nb::module_& module);
void bind_rules(nb::module_& module);
void bind_torch(nb::module_& module);

}  // namespace mm::python
