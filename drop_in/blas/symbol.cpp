#include "drop_in/blas/symbol.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "drop_in/blas/route.hpp"

namespace mm::blas {
namespace {

// A copy of the loader's record, which may be opened only once the loader's lock is released.
struct Object {
  std::array<char, PATH_MAX> path{};
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

// Finds the first loaded object with a segment of code that `wanted` accepts.
template <class Wanted>
bool find_object(Object& object, Wanted wanted) {
  auto visit = [&](const dl_phdr_info& info) {
    for (const ElfW(Phdr) & segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      const std::uintptr_t begin = info.dlpi_addr + segment.p_vaddr;
      if (!wanted(begin, begin + segment.p_memsz)) continue;
      std::snprintf(object.path.data(), object.path.size(), "%s", info.dlpi_name);
      object.begin = begin;
      object.end = begin + segment.p_memsz;
      return 1;
    }
    return 0;
  };
  const auto each = [](dl_phdr_info* info, std::size_t, void* user) {
    return (*static_cast<decltype(visit)*>(user))(*info);
  };
  return dl_iterate_phdr(each, &visit) != 0;
}

// Looks in an object and its dependencies, for a definition that is not a drop-in's.
void* find_from(const Object& object, const char* name) {
  void* handle = dlopen(object.path.data(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* function = dlsym(handle, name);
  dlclose(handle);
  const bool own = std::strstr(library_holding(function), "libmatmill_blas") != nullptr;
  return own ? nullptr : function;
}

// For callers that tell nothing: a tail call, or code made at run time.
void* find_anywhere(const char* name) {
  Object object;
  for (int index = 0;; ++index) {
    int seen = 0;
    if (!find_object(object, [&](auto, auto) { return seen++ == index; })) return nullptr;
    if (void* function = find_from(object, name)) return function;
  }
}

// A Binding's addresses must stay valid, though the program may close their libraries.
void keep_loaded(const char* path) { dlopen(path, RTLD_LAZY | RTLD_NOLOAD); }

}  // namespace

const char* library_holding(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

void* find_beside(const void* function, const char* name) {
  Object object;
  std::snprintf(object.path.data(), object.path.size(), "%s", library_holding(function));
  void* found = find_from(object, name);
  dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's message about our look-up.
  return found;
}

// The search goes in the loader's order: the global libraries, then the caller's own.
void* Symbol::bind(std::uintptr_t caller) {
  Binding found{0, UINTPTR_MAX, dlsym(RTLD_NEXT, name_), nullptr};
  if (found.function == nullptr) {
    Object object{.begin = caller, .end = caller + 1};
    if (find_object(object,
                    [&](auto begin, auto end) { return caller >= begin && caller < end; })) {
      keep_loaded(object.path.data());
      found.function = find_from(object, name_);
    }
    if (found.function == nullptr) found.function = find_anywhere(name_);
    found.begin = object.begin;
    found.end = object.end;
  }
  if (found.function != nullptr) keep_loaded(library_holding(found.function));
  dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's message about our look-ups.
  if (found.function != nullptr) {
    log("%s: the program's BLAS is %s", name_, library_holding(found.function));
  } else {
    log("%s: the program has no BLAS", name_);
  }

  if (auto* kept = static_cast<Binding*>(std::malloc(sizeof found))) {
    *kept = found;
    while (!bindings_.compare_exchange_weak(kept->older, kept)) {
    }
  }
  return found.function;
}

}  // namespace mm::blas
