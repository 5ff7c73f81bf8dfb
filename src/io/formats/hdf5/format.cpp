// What libmatmill itself knows of HDF5. The rest of this folder is in libmatmill_io.
#include "io/formats/module.hpp"

namespace mm {
namespace {

// The signature follows a user block, if there is one, whose size is a power of two.
bool is_hdf5(const File& file) {
  for (std::int64_t at = 0; at < file.size(); at = std::max<std::int64_t>(512, 2 * at)) {
    if (file.text(8, at) == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

std::unique_ptr<Writer> create(const Destination& destination, std::int64_t rows, std::int64_t cols,
                               Type type) {
  return module_part("HDF5", destination.path).create(destination, rows, cols, type);
}

}  // namespace

extern const Format hdf5_format{
    .name = "HDF5",
    .probe =
        [](const Probe& probe) { return is_hdf5(probe.file) ? Match::signature : Match::none; },
    .open = open_in_module<hdf5_format>,
    .options = {"type", "labels"},
    .outputs = {{".h5", create}, {".hdf5", create}},
    .is_result = [](const File& file) { return module_part("HDF5", file.path()).is_result(file); }};

}  // namespace mm
