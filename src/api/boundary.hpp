// What every C entry point does at the door: no exception leaves, and structs of other releases'
// sizes are read and written safely.
#pragma once

#include <matmill/matmill.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "core/error.hpp"

namespace mm {

// Records the message of the exception being handled, and returns its status.
matmill_status report_current_exception() noexcept;

// The message that this thread recorded last.
const char* last_message() noexcept;

template <class Body>
matmill_status guarded(Body&& body) noexcept {
  try {
    body();
    return MATMILL_OK;
  } catch (...) {
    return report_current_exception();
  }
}

template <class T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(MATMILL_INVALID_ARGUMENT, "{} is a null pointer", name);
  return *pointer;
}

// Stores a new handle around what `make` returns, or null if it throws.
template <class Handle, class Make>
matmill_status create(Handle** handle, std::string_view name, Make make) {
  return guarded([&] {
    required(handle, name) = nullptr;
    *handle = new Handle{make()};
  });
}

// Throws if a struct's size was never set.
void check_struct_size(std::size_t size, std::string_view name);

// Throws if a caller built against a later release has set a field that this one lacks.
void check_unknown_fields(const void* value, std::size_t known, std::size_t size,
                          std::string_view name);

// Copies a caller's struct. Fields that it lacks are unset, as are all of them if it is null.
template <class Struct>
Struct read_struct(const Struct* from, std::string_view name) {
  Struct value{};
  if (from == nullptr) return value;
  check_struct_size(from->struct_size, name);
  check_unknown_fields(from, sizeof(Struct), from->struct_size, name);
  std::memcpy(&value, from, std::min(from->struct_size, sizeof(Struct)));
  return value;
}

// Fills as much of a caller's struct as both sides know.
template <class Struct>
void write_struct(Struct* to, Struct value, std::string_view name) {
  check_struct_size(required(to, name).struct_size, name);
  value.struct_size = to->struct_size;
  std::memcpy(to, &value, std::min(value.struct_size, sizeof(Struct)));
}

inline matmill_view read_view(const matmill_view* view, std::string_view name) {
  return read_struct(&required(view, name), name);
}

}  // namespace mm
