// Workspace from the allocator of the library that owns a call's arrays.
#pragma once

#include <nanobind/stl/pair.h>

#include <functional>

#include "calls.hpp"

namespace mm::python {

// Gives the owner and the address of that many bytes on the call's stream, or a null address.
using Allocate = std::function<std::pair<nb::object, void*>(std::size_t bytes)>;

// From a matmill._arrays.base.Allocate.
inline Allocate allocator_of(const nb::callable& allocate) {
  return [&allocate](std::size_t bytes) {
    const nb::object found = Callback{allocate, nullptr}.call(bytes);
    if (found.is_none()) return std::pair<nb::object, void*>();
    const auto [owner, address] = nb::cast<std::pair<nb::object, nb::int_>>(found);
    return std::pair(owner, PyLong_AsVoidPtr(address.ptr()));
  };
}

// Its memory is reused only by later work on the call's stream, so it need not outlive the call.
struct Workspace {
  const Allocate& allocate;  // Without it, workspace is the library's own.
  Callback callback{};
  nb::object owner{};

  template <class Options>
  void attach_to(Options& options) {
    if (!allocate) return;
    options.allocate_user = this;
    options.allocate = [](std::size_t bytes, void* user) {
      auto& own = *static_cast<Workspace*>(user);
      void* address = nullptr;
      if (own.callback.error) return address;
      own.callback.run([&] { std::tie(own.owner, address) = own.allocate(bytes); });
      return address;
    };
  }
};

}  // namespace mm::python
