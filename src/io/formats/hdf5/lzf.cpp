#include "io/formats/hdf5/lzf.hpp"

#if MATMILL_HAS_LZF
extern "C" {
#include <lzf.h>
}

#include <climits>

#include "io/formats/hdf5/library.hpp"

namespace mm::hdf5 {
namespace {

constexpr H5Z_filter_t lzf_filter = 32000;

// h5py's third parameter is the size of a chunk. A filter before this one may have added a header.
std::size_t decompress(unsigned /*flags*/, std::size_t count, const unsigned* parameters,
                       std::size_t bytes, std::size_t* capacity, void** buffer) {
  constexpr unsigned header_bytes = 4096;
  if (count < 3 || parameters[2] > INT_MAX || bytes > INT_MAX) return 0;
  const unsigned room = parameters[2] + header_bytes;
  void* plain = H5allocate_memory(room, true);
  if (plain == nullptr) return 0;
  const unsigned size = lzf_decompress(*buffer, static_cast<unsigned>(bytes), plain, room);
  if (size > 0) {
    std::swap(*buffer, plain);
    *capacity = room;
  }
  H5free_memory(plain);
  return size;
}

}  // namespace

// An h5py that shares the library keeps its own, which can also compress.
void register_lzf() {
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, lzf_filter, 0,         1, "lzf",
                            nullptr,          nullptr,    decompress};
  if (H5Zfilter_avail(lzf_filter) <= 0) H5Zregister(&filter);
}

}  // namespace mm::hdf5
#else
void mm::hdf5::register_lzf() {}
#endif
