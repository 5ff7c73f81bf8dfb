// The library's rules for types and sizes, with types by name.
#include "module.hpp"

namespace mm::python {

void bind_rules(nb::module_& module) {
  using Name = std::string_view;
  using nb::arg;
  module.attr("max_i32_k") = int{MATMILL_MAX_I32_K};
  module.attr("max_top_k") = int{MATMILL_MAX_TOP_K};
  module.def("common_type", [](Name a, Name b) {
    return matmill_type_name(matmill_common_type(type_named(a), type_named(b)));
  });
  module.def(
      "result_type",
      [](Name type, std::int64_t k, Number alpha, Number beta, std::optional<Name> addend) {
        return matmill_type_name(matmill_result_type(type_named(type), k, to_scalar(alpha),
                                                     to_scalar(beta), type_named(addend)));
      },
      arg(), arg(), arg(), arg(), arg().none());
  module.def("compute_type", [](Name type, Name result) {
    return matmill_type_name(matmill_compute_type(type_named(type), type_named(result)));
  });
  module.def("gemm_supports", [](Name type, Name result) {
    return matmill_gemm_supports(type_named(type), type_named(result)) != 0;
  });
  module.def("parse_size", [](const nb::bytes& text, const char* name) {
    std::uint64_t bytes = 0;
    check(matmill_parse_size(text.c_str(), name, &bytes));
    return bytes;
  });
}

}  // namespace mm::python
