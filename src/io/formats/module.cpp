#include "io/formats/module.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "core/error.hpp"

namespace mm {
namespace {

constexpr const char* library_name = "libmatmill_io.so";

std::string path_beside_this_library() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<const void*>(&module_part), &self) == 0) return library_name;
  std::error_code ignored;
  return std::filesystem::absolute(self.dli_fname, ignored).replace_filename(library_name);
}

// Found at start-up, since a relative name means something else once the program changes directory.
const std::string library_path = path_beside_this_library();

struct Loaded {
  const Module* module = nullptr;
  std::string failure;
};

// It is never closed: its code serves sources and exceptions for as long as they live.
Loaded load() {
  void* library = dlopen(library_path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* symbol = library != nullptr ? dlsym(library, "matmill_io_module") : nullptr;
  if (symbol == nullptr) return {nullptr, dlerror()};  // NOLINT(concurrency-mt-unsafe)
  const auto* module = static_cast<const Module*>(symbol);
  if (std::string_view(module->release) == MATMILL_VERSION) {
    *module->host = {dense_source, dense_writer};
    return {module, ""};
  }
  return {nullptr, fmt::format("{} is release {}, but libmatmill is {}", library_path,
                               module->release, MATMILL_VERSION)};
}

}  // namespace

const ModulePart& module_part(std::string_view format, std::string_view path) {
  static const Loaded loaded = load();
  if (loaded.module != nullptr) {
    for (const ModulePart* part = *loaded.module->parts; part != nullptr; part = part->next) {
      if (part->name == format) return *part;
    }
    fail(MATMILL_INTERNAL_ERROR, "{} has no reader of {}", library_path, format);
  }
  fail(MATMILL_UNSUPPORTED,
       "{} needs libmatmill_io, which cannot be loaded ({}); build matmill with HDF5, libzip, zlib "
       "and "
       "fast_float, or use .npy, safetensors or raw files",
       path, loaded.failure);
}

}  // namespace mm
