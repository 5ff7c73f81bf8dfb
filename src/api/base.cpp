#include "api/boundary.hpp"
#include "core/type.hpp"

const char* matmill_version() { return MATMILL_VERSION; }

const char* matmill_last_error() { return mm::last_message(); }

const char* matmill_type_name(matmill_type type) {
  const auto known = mm::to_type(type);
  return known ? mm::name(*known) : nullptr;
}

size_t matmill_type_size(matmill_type type) {
  const auto known = mm::to_type(type);
  return known ? static_cast<size_t>(mm::size_of(*known)) : 0;
}
